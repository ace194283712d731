/* Finds the allocator functions that need no probe, since another one's sees all that they do. */
#pragma once

#include "user/events/alloc/places/code.h"

/*
 * Whether the function of code->found[index] is a wrapper. One that allocates returns only NULL
 * or another allocator function's result, as libstdc++'s operator new does with malloc's. One that
 * frees always passes its pointer on to another.
 */
bool wrappers__recognise(struct allocator_code *code, size_t index);
