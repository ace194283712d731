/* Chooses the instruction at which a function's calls are seen. */
#pragma once

#include "user/events/alloc/places/places.h"

/*
 * Adds the probe for code->found[index]: on the first instruction that the kernel emulates, if
 * each call passes that exactly once and with its arguments in registers; else on the very first.
 * Returns its address.
 */
uint64_t entries__place(struct allocator_code *code, size_t index, struct ways_out ways,
			place_list *places);
