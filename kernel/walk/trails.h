/*
 * The frames that earlier walks met, in order, and their steps.
 *
 * With the rule cache alone, each load waits for the one before it: the return address gives the
 * step, and the step gives the place of the next return address. But the outer part of a stack
 * seldom changes between samples. So a run of cached steps leaves a trail, and the next run that
 * begins at the same stack pointer reads its steps from there. Each return address is still read
 * from the stack, and a step is taken only if its whole key is the same.
 */
#pragma once

#include "kernel/maps.h"

#define TRAILS 64

struct trail_step {
	__u64 key, packed; /* as in the rule cache; the key of an empty one is 0 */
};

/* Consecutive pages have consecutive trails. A later run in a page, 9 further for each 512 bytes.
 */
INLINE __u32 trail__number(__u64 sp)
{
	return (sp / 4096 + sp % 4096 / 512 * 9) % TRAILS;
}
