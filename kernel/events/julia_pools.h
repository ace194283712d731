/* What Julia's collector takes from its pools for an object: the same in 1.10 to 1.12. */
#pragma once

#include "kernel/events/sample.h"

#define JULIA_TAG_SIZE 8
#define JULIA_LARGEST_POOL 2032
#define JULIA_LARGEST_EXACT_POOL 304

/* By a size in units of 16 bytes. Below these, each such size has a pool of its own. */
static const __u16 julia_pool_sizes[128] = {
	[20 ... 21] = 336,    [22 ... 23] = 368,  [24 ... 25] = 400,   [26 ... 28] = 448,
	[29 ... 31] = 496,    [32 ... 34] = 544,  [35 ... 36] = 576,   [37 ... 39] = 624,
	[40 ... 42] = 672,    [43 ... 46] = 736,  [47 ... 51] = 816,   [52 ... 56] = 896,
	[57 ... 63] = 1008,   [64 ... 68] = 1088, [69 ... 73] = 1168,  [74 ... 78] = 1248,
	[79 ... 85] = 1360,   [86 ... 93] = 1488, [94 ... 102] = 1632, [103 ... 113] = 1808,
	[114 ... 127] = 2032,
};

/* 0 for a big object, which comes from malloc and is sampled there. */
INLINE __u64 julia__pooled_size(__u64 size)
{
	__u64 units = (size + JULIA_TAG_SIZE + 15) / 16;

	if (size > JULIA_LARGEST_POOL - JULIA_TAG_SIZE)
		return 0;
	if (units * 16 <= JULIA_LARGEST_EXACT_POOL)
		return size ? units * 16 : JULIA_TAG_SIZE;
	barrier_var(units);
	return julia_pool_sizes[units & 127];
}
