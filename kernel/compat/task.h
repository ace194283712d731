/* The current task, and what kernels keep of a task in different ways. */
#pragma once

#include "kernel/compat/kernel_memory.h"

#ifdef BASELINE

/* From the start of a task's kernel stack to its user registers, as `identify` found it. */
__u32 registers_offset;

/* Only a number to the verifier, so read it with FIELD. */
INLINE struct task_struct *task__current(void)
{
	return (struct task_struct *)bpf_get_current_task();
}

/* Copy them with bpf_probe_read_kernel. */
INLINE const void *task__registers(struct task_struct *task)
{
	return (const char *)FIELD(task, stack) + registers_offset;
}

#else

#define task__current bpf_get_current_task_btf

INLINE const void *task__registers(struct task_struct *task)
{
	return (const void *)bpf_task_pt_regs(task);
}

#endif

INLINE __u32 task__state(struct task_struct *task)
{
#ifdef BASELINE
	if (bpf_core_field_exists(struct task_struct___5_10, state))
		return READ_FIELD(struct task_struct___5_10, task, state);
#endif
	return FIELD(task, __state);
}

/* The `struct rq` of the task's CPU; 0 without CONFIG_FAIR_GROUP_SCHED. */
INLINE __u64 task__run_queue(struct task_struct *task)
{
	return READ_OPTIONAL(struct cfs_rq, READ_OPTIONAL(struct task_struct, task, se.cfs_rq), rq);
}
