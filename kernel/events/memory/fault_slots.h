/* What is kept of each thread's latest fault. */
#pragma once

#include "kernel/events/memory/touch.h"

/* A fault may sleep. Each slot has a cache line to itself. traced_hooks.h uses three fields. */
struct fault_slot {
	__u64 address, space;
	__u32 tid, resident;
	__u64 entry; /* the address of its last-level one; 0 if its neighbours tell nothing */
	__u64 before, after; /* the entries next to that */
	__u64 padding[2];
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

/* Also finds the address's entry. NULL if the task is no target, or the address is not its own. */
INLINE struct space *fault__locate(struct task_struct *task, __u64 address,
				   struct table_entry *entry)
{
	__u64 mm = READ_FIELD(struct task_struct, task, mm);
	struct space *space = sampling ? space__of(task, mm) : NULL;

	if (!space || address >= READ_FIELD(struct mm_struct, mm, task_size))
		return NULL;
	page_table__find(entry, READ_FIELD(struct mm_struct, mm, pgd), address);
	return space;
}
