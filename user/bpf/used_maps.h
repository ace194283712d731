/* Which maps a load needs. libbpf would create them all, and each takes a descriptor. */
#pragma once

#include <bpf/libbpf.h>

/*
 * Visits the name of each map and variable that is named by a program that is to be loaded, or by a
 * function that one may call. `bytes` is the object's ELF file. Returns 0 or a negative errno.
 */
int used_maps__visit(const struct bpf_object *object, const void *bytes,
		     void (*visit)(const char *name, void *context), void *context);
