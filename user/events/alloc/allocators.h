/* Private to this folder: the functions through which programs allocate and free. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "kernel/abi/alloc.h"

struct entry_point {
	const char *symbol, *name;
	enum allocator_call call;
	/*
	 * Up to 15. A jump through a pointer to a function of lower rank continues the same call.
	 * Other jumps are found in the code, and need no rank.
	 */
	unsigned int rank;
	bool throws;
};

#define MAX_ENTRY_POINTS 256

/* Of two names for one address, the earlier is shown. */
extern const struct entry_point entry_points[];
extern const size_t entry_point_count;

/* NULL for any other symbol. */
const struct entry_point *entry_point__find(const char *symbol);
