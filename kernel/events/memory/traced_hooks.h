/*
 * Samples a fault by tracepoints, at its start and where it counts its pages. They take the place
 * of perf_hooks.h where user/events/rss/cheap_hooks.c allows.
 */
#pragma once

#include "kernel/events/memory/fault.h"
#include "kernel/events/memory/fault_slots.h"

#define X86_PF_WRITE 2
#define X86_PF_USER 4

INLINE bool task__is_in_system_call(struct task_struct *task)
{
#ifdef __TARGET_ARCH_arm64
	return (__s32)kernel__word((__u64)task__registers(task) +
				   __builtin_offsetof(struct registers, syscall)) >= 0;
#else
	return (__s64)kernel__word((__u64)task__registers(task) +
				   __builtin_offsetof(struct registers, orig_ax)) >= 0;
#endif
}

/*
 * The commonest fault writes to the page after the thread's last anonymous one. Their window has a
 * table already, so it maps one small page, and only a sampled one matters.
 */
INLINE bool fault__extends_streak(__u64 address, __u64 error_code)
{
	struct task_struct *task = task__current();
	struct fault_slot *slot = fault_slot__of(task);

	if (!slot || slot->streak_tid != (__u32)FIELD(task, pid) || !(error_code & X86_PF_WRITE) ||
	    address >> settings.page_shift != (slot->address >> settings.page_shift) + 1 ||
	    (address ^ slot->address) >= WINDOW_BYTES || address__is_sampled(address, slot->space))
		return false;
	slot->address = address;
	return true;
}

/* At page_fault_user and page_fault_kernel. */
SEC("raw_tp")
int trace_fault_start(const __u64 *arguments)
{
	struct table_entry entry;
	struct fault_slot *slot;

	if (fault__extends_streak(arguments[0], arguments[2]))
		return 0;
	slot = fault_slot__fill(arguments[0], &entry);
	if (!slot)
		return 0;
	slot->streak_tid = 0;
	slot->is_in_kernel = !(arguments[2] & X86_PF_USER);
	slot->is_unsampled =
		!table_entry__is_huge(&entry) && !address__is_sampled(arguments[0], slot->space);
	return 0;
}

/*
 * The fault has counted its pages. A small anonymous page and a file's huge one are not in the
 * table yet. If they never come, the block is found absent, or goes to the fault that does map it.
 */
VERIFIED_ONCE int size_change__stage(__u64 mm, __u64 counter, __u64 address, __u32 were_resident)
{
	struct walker *walker = rss_walkers__get(WALKER_OF_FAULTS);
	struct space *space = bpf_map_lookup_elem(&rss_spaces, &mm);
	struct touch touch = { .start = address & -WINDOW_BYTES, .blocks = ALL_BLOCKS };
	enum memory_kind kind = counter == MM_ANONPAGES    ? MEMORY_ANONYMOUS
				: counter == MM_SHMEMPAGES ? MEMORY_SHARED
							   : MEMORY_FILE;
	struct table_entry entry;

	if (!walker || !space)
		return 0;
	page_table__find(&entry, READ_FIELD(struct mm_struct, mm, pgd), address);
	if (!table_entry__is_huge(&entry)) {
		touch.blocks =
			kind == MEMORY_ANONYMOUS ? 0 : window__resident(&entry, address, space->id);
		if (address__is_sampled(address, space->id))
			touch.blocks |= 1 << address / BLOCK_BYTES % WINDOW_BLOCKS;
		touch.blocks &= ~were_resident;
	}
	if (!touch.blocks)
		return 0;
	walker->search.mm = mm;
	if (vma__find(&walker->search, address) != REASON_NONE)
		return 0;
	touch.space = space->id;
	touch.end = touch.start + WINDOW_BYTES;
	touch.is_written = kind == MEMORY_ANONYMOUS;
	touch__keep_within(&touch, &walker->search);
	return touch__stage(&touch, walker, space, kind);
}

SEC("raw_tp/rss_stat")
int trace_size_change(__u64 *arguments)
{
	struct task_struct *task = task__current();
	__u64 mm = arguments[0], counter = (__u32)arguments[1];
	struct fault_slot *slot = fault_slot__of(task);
	struct walker *walker;

	if (unlikely(!mm__has_users(mm))) {
		space__end(mm);
		return 0;
	}
	if (!slot || slot->tid != (__u32)FIELD(task, pid) || counter == MM_SWAPENTS ||
	    mm != READ_FIELD(struct task_struct, task, mm))
		return 0;
	slot->tid = 0;
	/* A fault that mapped nothing has left its slot filled, and this may be a later munmap. */
	if (!slot->is_in_kernel && task__is_in_system_call(task))
		return 0;
	if (counter == MM_ANONPAGES) {
		slot->streak_tid = FIELD(task, pid);
		if (slot->is_unsampled)
			return 0;
	}
	walker = touch__begin_sample(
		WALKER_OF_FAULTS, size_change__stage(mm, counter, slot->address, slot->resident));
	if (!walker)
		return 0;
	fault__walk(arguments, slot->is_in_kernel, walker, task, TOUCH_WORDS);
	sample__send(walker);
	return 0;
}
