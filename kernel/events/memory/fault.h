/* A program's view of a page fault, from one of perf's software events. */
#pragma once

#include "kernel/events/sample.h"

/* struct bpf_perf_event_data, which is part of the kernel's interface. */
struct fault {
#ifdef __TARGET_ARCH_arm64
	__u64 registers[34];
#else
	__u64 registers[21];
#endif
	__u64 period, address;
};

/* A fault in a system call has kernel frames, which follow the `kept` words that are there. */
INLINE void fault__walk(void *context, bool is_in_kernel, struct walker *walker,
			struct task_struct *task, __u32 kept)
{
	long bytes = 0;

	if (is_in_kernel)
		bytes = bpf_get_stack(context, walker__frames(walker) + kept,
				      (MAX_KERNEL_FRAMES - kept) * 8, 0);
	sample__set_kernel_frames(walker, bytes);
	walker->record.kernel_frames += kept;
	if (task__has_user_stack(task))
		sample__add_user_frames(walker, task, BUDGET_BURST);
}

INLINE void fault__add_frames(struct fault *fault, struct walker *walker, struct task_struct *task,
			      __u32 kept)
{
	fault__walk(fault, (__s64)registers__pc((struct registers *)fault) < 0, walker, task, kept);
	/* Only now, or the walk would take an int3 before the faulting instruction for a uprobe. */
	walker->record.flags |= SAMPLE_INTERRUPTED;
}
