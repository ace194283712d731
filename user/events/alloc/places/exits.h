/* Chooses the instructions at which the ends of a function's calls are seen. */
#pragma once

#include "user/events/alloc/places/places.h"

/*
 * Adds a probe on each jump from code->found[index] to another allocator function, and with
 * `results` one on each way to a return. It follows jumps to cold parts and to other functions of
 * the file.
 */
struct ways_out exits__place(struct allocator_code *code, size_t index, bool results,
			     place_list *places);
