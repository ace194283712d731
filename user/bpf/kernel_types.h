/* The kernel's BTF as it is: what we need of it takes a fraction of the time of parsing it. */
#pragma once

#include "base/cursor.h"

#define KERNEL_TYPES_PATH "/sys/kernel/btf/vmlinux"

struct kernel_types {
	struct bytes file, types, strings; /* the strings end in a NUL */
};

/* Returns 0 or a negative errno. */
int kernel_types__open(struct kernel_types *out);
void kernel_types__close(struct kernel_types *types);
