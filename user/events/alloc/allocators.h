/* Private to this folder: the functions through which programs allocate and free. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "kernel/abi/alloc.h"

struct elf_file;

struct entry_point {
	const char *symbol, *name;
	enum allocator_call call;
	/*
	 * Up to 7. A jump through a pointer to a function of lower rank continues the same call.
	 * Other jumps are found in the code, and need no rank.
	 */
	unsigned int rank;
	/* Which of its own arguments, counted from 0, stand for those that `call` lists. */
	uint8_t arguments[PROBE_ARGUMENTS];
};

#define MAX_ENTRY_POINTS 256

/* Of two names for one address, the earlier is shown. */
extern const struct entry_point entry_points[];
extern const size_t entry_point_count;

/* NULL for any other symbol. */
const struct entry_point *entry_point__find(const char *symbol);

/* Whether the file has its own copy of that allocator, of which only some calls are calls. */
bool entry_point__is_inlined_in(const struct entry_point *entry, const struct elf_file *elf);
