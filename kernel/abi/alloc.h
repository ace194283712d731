/* What the alloc event's programs share with user space. */
#pragma once

#ifndef __bpf__
#include <stdbool.h>
#endif

#include "kernel/abi/records.h"

#define TALLY_EMULATED_TRAPS EVENT_TALLY(EVENT_ALLOC, 0)
#define TALLY_BLOCKS_REFUSED EVENT_TALLY(EVENT_ALLOC, 1) /* the map of blocks in use was full */
#define TALLY_STEPPED_TRAPS EVENT_TALLY(EVENT_ALLOC, 2)
/* Spans from one of a thread's traps to a later one, and the CPU time that it used in them. */
#define TALLY_TIMED_SPANS EVENT_TALLY(EVENT_ALLOC, 3)
#define TALLY_TIMED_CPU EVENT_TALLY(EVENT_ALLOC, 4)
#define TRAPS_PER_TIMED_SPAN 64 /* on average */
/* Sampled calls whose result was awaited, and those whose result was read. */
#define TALLY_CALLS_OPENED EVENT_TALLY(EVENT_INUSE, 0)
#define TALLY_CALLS_CLOSED EVENT_TALLY(EVENT_INUSE, 1)
#define TALLY_HEAPS_FREED EVENT_TALLY(EVENT_INUSE, 2)

/* How an allocator's function takes its arguments. */
enum allocator_call {
	CALL_NONE,
	CALL_MALLOC,         /* size */
	CALL_CALLOC,         /* count, size */
	CALL_REALLOC,        /* pointer, size */
	CALL_REALLOCARRAY,   /* pointer, count, size */
	CALL_MEMALIGN,       /* alignment, size */
	CALL_POSIX_MEMALIGN, /* where the result goes, alignment, size */
	CALL_FREE,           /* pointer */
	CALL_WORDS,          /* size in words */
	CALL_JULIA_POOL,     /* the pool's size, as an int */
	CALL_JULIA_OBJECT,   /* size without the tag */
	CALL_FREE_HEAP,      /* none that is read: it frees all the blocks of one heap */
};

static inline bool allocator_call__only_frees(enum allocator_call call)
{
	return call == CALL_FREE || call == CALL_FREE_HEAP;
}

/* A collector frees such a block without a call, so --inuse cannot follow it. */
static inline bool allocator_call__is_collected(enum allocator_call call)
{
	return call == CALL_JULIA_POOL || call == CALL_JULIA_OBJECT;
}

#define PROBE_ARGUMENTS 3

/* Whether that argument, counted from 0, is needed. */
static inline bool allocator_call__reads(enum allocator_call call, unsigned int argument)
{
	switch (call) {
	case CALL_FREE_HEAP:
		return false;
	case CALL_MALLOC:
	case CALL_FREE:
	case CALL_WORDS:
	case CALL_JULIA_POOL:
	case CALL_JULIA_OBJECT:
		return argument == 0;
	case CALL_CALLOC:
	case CALL_REALLOC:
		return argument <= 1;
	case CALL_MEMALIGN:
		return argument == 1;
	default:
		return true;
	}
}

/* How a call ends, if it passes a probe whose condition holds. */
enum probe_exit {
	EXIT_NONE,
	EXIT_RETURN,        /* at this very instruction */
	EXIT_RESULT_AHEAD,  /* straight code leads to the return, and the result is known already */
	EXIT_FAILURE_AHEAD, /* the same, with a result of NULL */
	EXIT_HANDOVER, /* it jumps to another allocator function, whose call is not a new one */
	/* The same in code that others run too, so it holds only for a call that was noted. */
	EXIT_SHARED_HANDOVER,
};

#define PROBE_CONDITIONAL 16
#define PROBE_DEPTH_BITS 7
#define PROBE_OFFSET_BITS 7
#define PROBE_FRAME_BITS 10

/*
 * All that a probe needs to know. One instruction can both begin a call and end it. A register is
 * an index among the words of struct pt_regs, and distances are in words too. A call is known by
 * the sp of its first instruction, which is also that of its last.
 */
union probe_cookie {
	__u64 bits;
	struct {
		__u64 is_stepped : 1; /* the kernel does not emulate the instruction */
		__u64 is_trial : 1;   /* in the profiler itself, which measures what a trap costs */

		__u64 call : 5;                         /* enum allocator_call */
		__u64 rank : 3;                         /* 0 unless it may jump through a pointer */
		__u64 is_noted : 1;                     /* it may reach an EXIT_SHARED_HANDOVER */
		__u64 first : 5, second : 5, third : 5; /* the registers with its arguments */
		__u64 depth : PROBE_DEPTH_BITS;         /* the call's sp is sp + depth */

		__u64 exit : 3;      /* enum probe_exit */
		__u64 condition : 5; /* 0, or an x86 condition code with PROBE_CONDITIONAL */
		__u64 result : 5, result_offset : PROBE_OFFSET_BITS; /* it is the sum of the two */
		__u64 frame_from_fp : 1, frame : PROBE_FRAME_BITS; /* its sp is sp or fp + frame */
	};
};

_Static_assert(sizeof(union probe_cookie) == 8, "the kernel keeps one word for a probe");

/* Whether a distance in bytes can be a field of so many bits. */
static inline bool probe_cookie__fits(__s64 bytes, unsigned int bits)
{
	return bytes >= 0 && bytes % 8 == 0 && bytes < 8LL << bits;
}

/* A uprobe's program can be preempted by another on its CPU. */
#define ALLOC_WALKERS_PER_CPU 4

/* The memory of one program in one process. */
struct heap_key {
	__u32 pid;
	__u32 generation; /* the process's start time plus its count of execs */
};

struct block_key {
	struct heap_key heap;
	__u64 address;
};

/* A fiber may go on in another thread, but keeps its stack. */
struct open_call_key {
	__u64 pid, sp;
};

/* A sampled call whose result is awaited. */
struct open_call {
	__u64 tid, time; /* of its sample */
	__u64 result_at; /* for posix_memalign, else 0 */
};

/* Names an alloc sample. It is the value for each sampled block that has not been freed. */
struct allocation_id {
	__u64 tid, time;
};
