/* Finds the walked thread's block of its interpreter's thread-local variables. */
#pragma once

#include "kernel/abi/thread_locals.h"
#include "kernel/runtimes/interpreter.h"

/* Either way from the thread pointer. No heap lies at so low an address. */
#define LARGEST_STATIC_LOCALS (4ULL << 20)

INLINE __u64 thread_locals__block(const struct thread_locals *locals, struct walker *walker)
{
	__u64 pointer = walker->interpreted.thread_pointer, value = 0;

	if (locals->kind != THREAD_LOCALS_FIXED)
		value = interpreter__word(walker, interpreter__address(walker, locals->slot));
	if (locals->kind == THREAD_LOCALS_DESCRIPTOR &&
	    value + LARGEST_STATIC_LOCALS >= 2 * LARGEST_STATIC_LOCALS)
		value = interpreter__word(walker, value);
	else if (locals->kind != THREAD_LOCALS_MODULE)
		return pointer + locals->offset + value;
	return interpreter__word(walker, interpreter__word(walker, pointer + locals->dtv_offset) +
						 value * locals->dtv_entry_size);
}
