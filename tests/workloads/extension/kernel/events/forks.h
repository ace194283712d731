/* An example of an event: a sample for each new process or thread. */
#pragma once

#include "kernel/events/sample.h"

WALKER_MAP(fork_walkers);

/* A tracepoint runs with preemption off, so one walker a CPU is enough. */
SEC("tp_btf/sched_process_fork")
int sample_fork(void *context)
{
	struct task_struct *task = task__current();
	__u32 cpu = bpf_get_smp_processor_id(), pid = task__pid(task);
	struct walker *walker = walkers__at(&fork_walkers, cpu);
	enum cgroup_state match = target__match(task, pid);

	if (!sampling || !walker || match == CGROUP_STATE_OTHER)
		return 0;
	sample__begin(walker, task, pid, EVENT_FORKS, match);
	walker->record.weight = 1;
	sample__add_kernel_frames(walker, context, 0);
	if (task__has_user_stack(task))
		sample__add_user_frames(walker, task, BUDGET_BURST);
	sample__send(walker);
	return 0;
}
