/* Finds the allocator functions that need no probe, since another one's sees all that they do. */
#pragma once

#include "user/events/alloc/places/code.h"

/*
 * Whether the function of code->found[index] is a wrapper. One that allocates returns only NULL
 * or another allocator function's result, as libstdc++'s operator new does with malloc's. One that
 * frees always passes its pointer on to another. *has_helper says whether it is a wrapper that
 * jumps to a function which makes that call for it, and so leaves the stack.
 */
bool wrappers__recognise(struct allocator_code *code, size_t index, bool *has_helper);
