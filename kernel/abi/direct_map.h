/* The search for the kernel's map of all physical memory. */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

#include "kernel/abi/events.h"

/* Those whose walks read interpreters' objects through it: see kernel/runtimes/direct_reads.h. */
#define DIRECT_EVENTS (EVENT_BIT(EVENT_CPU) | EVENT_BIT(EVENT_OFFCPU))

/* The arguments of try_direct_map. */
struct direct_map_trial {
	__u64 address, word; /* in the caller's memory, and what it holds */
	__u64 zeros;         /* an address of the caller's that may have the huge zero page; or 0 */
	__u64 levels;        /* only on arm64 */
	__s64 distance;      /* in steps: from the root table, or on arm64 the likeliest place */
};

enum trial_result {
	TRIAL_RIGHT,
	TRIAL_WRONG,
	TRIAL_WRONG_LEVELS, /* at any distance */
	TRIAL_UNMAPPED,     /* on x86-64: the map begins higher up */
};

#define MOST_TABLE_LEVELS 5

/* Linux aligns its direct map to this or more: see ARM64_MEMSTART_ALIGN, and PUD_SIZE on x86-64. */
#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define DIRECT_MAP_STEP (1ULL << 29)
#else
#define DIRECT_MAP_STEP (1ULL << 30)
#endif
#define MOST_DIRECT_MAP_STEPS (1 << 16)
