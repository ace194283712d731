/*
 * What the rss event's programs share with user space. An address space is divided into blocks.
 * One page of each, chosen by a hash, stands for the whole block. The seed is the space's id: with
 * one seed for all, the errors of forked processes would add up instead of cancelling.
 */
#pragma once

#include "kernel/abi/keys.h"
#include "kernel/abi/records.h"

#define TALLY_SPACES_REFUSED EVENT_TALLY(EVENT_RSS, 0) /* the map of address spaces was full */

#define BLOCK_SHIFT 17
#define BLOCK_BYTES (1ULL << BLOCK_SHIFT)
/* A window's pages are in one page table, whatever the size of a page. A mask has a bit a block. */
#define WINDOW_BLOCKS 16
#define WINDOW_BYTES (WINDOW_BLOCKS * BLOCK_BYTES)
#define ALL_BLOCKS ((1U << WINDOW_BLOCKS) - 1)

/* Faults in progress, by thread id modulo this. */
#define FAULT_SLOTS 1024

enum rss_walker {
	WALKER_OF_FAULTS,
	WALKER_OF_AREAS,
	RSS_WALKERS_PER_CPU,
};

enum memory_kind {
	MEMORY_ANONYMOUS,
	MEMORY_FILE,
	MEMORY_SHARED,
	MEMORY_HUGETLB,
	MEMORY_KINDS,
};

/* A sample's wait_state selects a row of the description's `kinds`. */
#define TOUCHED_KIND(kind) (1 + (kind))
#define UNATTRIBUTED_KIND(kind) (1 + MEMORY_KINDS + (kind))

static inline __attribute__((always_inline)) __u64 window__hash(__u64 address, __u64 seed)
{
	return key__mix(key__mix(seed, address / WINDOW_BYTES), seed);
}

/* From a window's start to an address in the page that stands for one of its blocks. */
static inline __attribute__((always_inline)) __u64 window__sampled_offset(__u64 hash, __u64 block)
{
	return block << BLOCK_SHIFT | hash << 3 * block >> (64 - BLOCK_SHIFT);
}

static inline __attribute__((always_inline)) __u64 block__sampled_address(__u64 number, __u64 seed)
{
	__u64 window = number / WINDOW_BLOCKS * WINDOW_BYTES;

	return window + window__sampled_offset(window__hash(window, seed), number % WINDOW_BLOCKS);
}

/* A target's address space, by the address of its mm_struct. */
struct space {
	__u64 id;
	__u64 leader; /* its task_struct */
	__u64 start_time;
	/* Resident pages, as the kernel counts them: when it was first seen, and last. */
	__s64 first[MEMORY_KINDS], last[MEMORY_KINDS];
	__u32 pid, cgroup;
	char process[COMM_SIZE];
	bool is_undecided; /* see SAMPLE_UNDECIDED */
	bool has_touches;
	__u16 locked; /* MiB, as of `last`; it wraps */
};

/* What a sample made resident. It takes the place of the sample's first kernel frames. */
struct touch {
	__u64 space; /* its id */
	__u64 start, end;
	__u32 blocks; /* of each window in that range */
	bool is_written;
	bool is_foreseen; /* at a fault's start, so some of the blocks may never come */
	__u16 locked;     /* if so, that of its space at the time */
};

#define TOUCH_WORDS (sizeof(struct touch) / 8)

/* The state of a window: its resident blocks, and those of them that are clean and unused. */
#define WINDOW_STATE(resident, clean) ((resident) | (clean) << WINDOW_BLOCKS)
#define WINDOW_RESIDENT(state) ((state)&ALL_BLOCKS)
#define WINDOW_CLEAN(state) ((state) >> WINDOW_BLOCKS)
#define WINDOW_GONE WINDOW_STATE(0, ALL_BLOCKS) /* its address space has ended */

enum space_change {
	SPACE_MAPPED,   /* nothing that was touched in the range is left */
	SPACE_MOVED,    /* by mremap, to `detail` */
	SPACE_LAST_RUN, /* as the space ends, each window of the range has the state `detail` */
	SPACE_EXITED,   /* this and the next are a space_end_record */
	SPACE_REPLACED, /* by exec */
};

struct space_record {
	__u8 type, event;
	__u8 change;
	__u8 unused[5];
	__u64 space;
	__u64 start, end, detail;
};

struct space_end_record {
	__u8 type, event;
	__u8 change;
	__u8 unused[5];
	struct space space;
};
