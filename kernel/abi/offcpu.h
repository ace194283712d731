/* What the offcpu event's programs share with user space. */
#pragma once

#include "kernel/abi/records.h"

#define TALLY_WAITS_SKIPPED EVENT_TALLY(EVENT_OFFCPU, 0) /* not sampled: others stand for them */

/*
 * Where a thread waits very often, only some waits are sampled as they begin, and they stand for
 * the short ones. A long wait would make that estimate wild, and may be another caller's. So one
 * that was not sampled as it began is sampled when it ends, while its stack is still there.
 */
#define LONG_WAIT 100000

/* For waits that were not sampled, by thread id modulo this. */
#define WAIT_SLOTS 1024

/* The tracepoint at which a thread that has been woken is walked. */
enum resume_hook {
	RESUME_HOOK_NONE,
	RESUME_HOOK_SYSCALL,   /* sys_exit, so only for a sleep in a system call */
	RESUME_HOOK_SCHEDULER, /* sched_exit_tp, since Linux 6.15 */
};

/* A wait that has not ended. If it was sampled, its sample_record has the time `since`. */
struct wait_entry {
	__u64 since;
	__u64 woken; /* when it became runnable, or 0 */
	/* How many waits it stands for, if it turns out long or short. Both 0 if it is not sampled.
	 */
	__u32 long_weight, short_weight;
	__u16 state;        /* enum wait_state */
	__u16 sending_time; /* of its sample, after `since` */
	/* With --wakers, one that was not sampled is drawn as it is woken. */
	__u16 is_drawn, drawn_weight;
};

/* A sample_record of a waker has one of these for its wait_state, and a WAIT_ID for its weight. */
enum waker_kind {
	WAKER_TASK = WAIT_RUNNABLE + 1,
	WAKER_OUTSIDE, /* our PID namespace. Its record says no more */
	/* These two have only kernel frames, which go on into the task that was interrupted. */
	WAKER_INTERRUPT,
	WAKER_SOFTIRQ,
	/* These are never sent. */
	WAKER_UNKNOWN,
	WAKER_NONE_YET,
};

#define WAIT_ID(tid, since) ((__u64)(tid) << 40 | (since) % (1ULL << 40))
#define WAIT_ID_TID(id) ((__u32)((id) >> 40))

/* The thread is on a CPU again. */
struct resume_record {
	__u8 type; /* RECORD_OF_EVENT */
	__u8 event;
	__u8 unused[2];
	__u32 tid;
	__u64 time;
	struct wait_entry wait;
};
