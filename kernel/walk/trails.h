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

/*
 * Consecutive pages have consecutive trails. A page of small frames takes several runs, so each 512
 * bytes into it add 9, which keeps those runs off the trails of the pages nearby.
 */
INLINE __u32 trail__number(__u64 sp)
{
	return (sp / 4096 + sp % 4096 / 512 * 9) % TRAILS;
}
