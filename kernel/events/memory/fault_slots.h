/* What was resident around each fault in progress, as it began. */
#pragma once

#include "kernel/events/memory/touch.h"

/* A fault may sleep. Each slot has a cache line to itself. */
struct fault_slot {
	__u64 address, space;
	__u32 tid, resident;
	__u64 entry; /* the address of its last-level one; 0 if its neighbours tell nothing */
	__u64 before, after; /* the entries next to that */
	bool is_in_kernel;
	bool is_unsampled; /* a small page at `address` is none of those that are sampled */
	__u32 streak_tid;  /* see fault__extends_streak */
	__u64 padding;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct fault_slot);
} rss_faults SEC(".maps");

INLINE struct fault_slot *fault_slot__of(struct task_struct *task)
{
	__u32 index = (__u32)FIELD(task, pid) % FAULT_SLOTS;

	return bpf_map_lookup_elem(&rss_faults, &index);
}

INLINE bool address__is_sampled(__u64 address, __u64 seed)
{
	return !((block__sampled_address(address >> BLOCK_SHIFT, seed) ^ address) >>
		 settings.page_shift);
}

/* Returns the slot, or NULL if the task is no target. */
INLINE struct fault_slot *fault_slot__fill(__u64 address, struct table_entry *entry)
{
	struct task_struct *task = task__current();
	__u64 mm = READ_FIELD(struct task_struct, task, mm);
	const struct space *space = sampling ? space__of(task, mm) : NULL;
	struct fault_slot *slot;

	if (!space || address >= READ_FIELD(struct mm_struct, mm, task_size))
		return NULL;
	slot = fault_slot__of(task);
	if (!slot)
		return NULL;
	page_table__find(entry, READ_FIELD(struct mm_struct, mm, pgd), address);
	slot->space = space->id;
	slot->resident = window__resident(entry, address, slot->space);
	slot->address = address;
	slot->tid = FIELD(task, pid);
	return slot;
}
