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
INLINE void fault__add_frames(struct fault *fault, struct walker *walker, struct task_struct *task,
			      __u32 kept)
{
	long bytes = 0;

	if ((__s64)registers__pc((struct registers *)fault) < 0)
		bytes = bpf_get_stack(fault, walker__frames(walker) + kept,
				      (MAX_KERNEL_FRAMES - kept) * 8, 0);
	sample__set_kernel_frames(walker, bytes);
	walker->record.kernel_frames += kept;
	if (task__has_user_stack(task))
		sample__add_user_frames(walker, task, BUDGET_BURST);
	/* Only now, or the walk would take an int3 before the faulting instruction for a uprobe. */
	walker->record.flags |= SAMPLE_INTERRUPTED;
}
