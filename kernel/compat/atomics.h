/* Before Linux 5.12, or 5.18 on arm64, the only atomic operation is an add that returns nothing. */
#pragma once

#include "kernel/maps.h"

#ifdef BASELINE

#define ATOMIC_ATTEMPTS 4

/* Counts up. Returns false if it has lost a race; if not, no other call gets the same `*before`. */
INLINE bool counter__take(__u32 *counter, __u32 *before)
{
	for (int attempt = 0; attempt < ATOMIC_ATTEMPTS; attempt++) {
		*before = *(volatile __u32 *)counter;
		counter__add(counter, 1);
		if (*(volatile __u32 *)counter == *before + 1)
			return true;
	}
	return false;
}

/* For a flag of this CPU's. Two that race may both be refused. */
INLINE bool flag__claim(__u32 *flag)
{
	counter__add(flag, 1);
	if (*(volatile __u32 *)flag == 1)
		return true;
	counter__add(flag, -1);
	return false;
}

INLINE void flag__release(__u32 *flag)
{
	counter__add(flag, -1);
}

/* If two make the same change at once, the sum carries and the bit is as before. That is undone. */
INLINE void bit__put(__u64 *word, __u64 bit, bool value)
{
	__u64 wanted = value ? bit : 0, change = value ? bit : -bit;

	for (int attempt = 0; attempt < ATOMIC_ATTEMPTS; attempt++) {
		if ((*(volatile __u64 *)word & bit) == wanted)
			return;
		counter__add(word, change);
		if ((*(volatile __u64 *)word & bit) == wanted)
			return;
		counter__add(word, -change);
	}
}

#else

INLINE bool counter__take(__u32 *counter, __u32 *before)
{
	*before = __sync_fetch_and_add(counter, 1);
	return true;
}

INLINE bool flag__claim(__u32 *flag)
{
	return !__sync_val_compare_and_swap(flag, 0, 1);
}

INLINE void flag__release(__u32 *flag)
{
	__sync_lock_test_and_set(flag, 0);
}

INLINE void bit__put(__u64 *word, __u64 bit, bool value)
{
	if (value)
		__sync_fetch_and_or(word, bit);
	else
		__sync_fetch_and_and(word, ~bit);
}

#endif
