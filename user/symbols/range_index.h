/* Finds the range around an address: a symbol's, a compilation unit's or a function's. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

struct range {
	uint64_t start;
	uint32_t size;
	uint32_t value;
};

/* A zeroed one is empty. */
struct range_index {
	VECTOR(struct range) ranges;
};

/* Returns 0, -ENOMEM, or -E2BIG beyond 16 million ranges. */
int range_index__add(struct range_index *index, uint64_t start, uint64_t size, uint32_t value);

/* Call once, after adding. Ranges with the same start keep their order. */
int range_index__sort(struct range_index *index);

/* The last range that starts at or before the address, or NULL. */
const struct range *range_index__before(const struct range_index *index, uint64_t address);

/* Of the ranges that hold the address, the last, which is the innermost; or NULL. */
const struct range *range_index__find(const struct range_index *index, uint64_t address);
