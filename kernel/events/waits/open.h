/*
 * The waits that have not ended. Those that were sampled are in a hash map, which user space reads.
 * To add and delete an entry costs more than all else at a switch, so the others are kept in slots
 * where they can be.
 */
#pragma once

#include "kernel/abi/offcpu.h"
#include "kernel/targets/targets.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u32); /* tid */
	__type(value, struct wait_entry);
} waits SEC(".maps");

/* Only its thread's own switches take and free it. Each has a cache line to itself. */
struct wait_slot {
	__u32 busy;
	__u32 thread;       /* in the first PID namespace; 0 if it is free */
	__u64 listed_since; /* if that is the wait's, it has been moved to the hash map */
	__u64 queue_time;   /* the run queue's clock at the wait's start */
	struct wait_entry wait;
	__u64 padding;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct wait_slot);
} wait_slots SEC(".maps");

INLINE struct wait_slot *wait_slot__at(__u32 thread)
{
	__u32 index = thread % WAIT_SLOTS;

	return bpf_map_lookup_elem(&wait_slots, &index);
}

/* NULL unless the task holds one. */
INLINE struct wait_slot *wait_slot__of(struct task_struct *task)
{
	__u32 thread = FIELD(task, pid);
	struct wait_slot *slot = wait_slot__at(thread);

	return slot && thread && slot->thread == thread ? slot : NULL;
}

INLINE bool wait_slot__has_wait(const struct wait_slot *slot)
{
	return slot && slot->listed_since != slot->wait.since;
}

INLINE void wait_slot__free(struct wait_slot *slot)
{
	slot->thread = 0;
	flag__release(&slot->busy);
}

/* 0 if it cannot be found. The scheduler has just updated it, so it saves reading the clock. */
INLINE __u64 task__queue_time(struct task_struct *task)
{
	return READ_FIELD(struct rq, task__run_queue(task), clock);
}

/* Returns false if another thread has the slot. */
INLINE bool wait_slot__open(struct task_struct *task, const struct wait_entry *entry)
{
	__u32 thread = FIELD(task, pid);
	struct wait_slot *slot = wait_slot__at(thread);

	if (!slot || !flag__claim(&slot->busy))
		return false;
	slot->wait = *entry;
	slot->queue_time = task__queue_time(task);
	slot->thread = thread;
	return true;
}

INLINE struct wait_entry *waits__find(struct task_struct *task)
{
	__u32 tid = task__tid(task);

	return bpf_map_lookup_elem(&waits, &tid);
}

/* The task's wait, wherever it is kept, or NULL. */
INLINE struct wait_entry *wait__of(struct task_struct *task)
{
	struct wait_slot *slot = wait_slot__of(task);

	return wait_slot__has_wait(slot) ? &slot->wait : waits__find(task);
}

INLINE bool wait__open(__u32 tid, const struct wait_entry *entry)
{
	if (!bpf_map_update_elem(&waits, &tid, entry, BPF_ANY))
		return true;
	tally(TALLY_LOST_SAMPLES);
	return false;
}
