/*
 * The part of the kernel's BTF that our object is relocated against. libbpf searches all of a BTF
 * for each type that it relocates, and this one has under a hundredth of the types.
 */
#pragma once

#include <bpf/btf.h>

#include "user/bpf/kernel_types.h"

/*
 * Writes a BTF with the types and members that have namesakes in `ours`. Pointers point to void,
 * and the ids are new. Returns 0 or a negative errno.
 */
int type_subset__write(const struct kernel_types *kernel, const struct btf *ours, int fd);
