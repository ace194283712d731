/* The cpu event: a sample at each tick of a CPU's clock. */
#pragma once

#include "kernel/sample.h"

#define DEPTH_WORTH_WARMING 20

WALKER_MAP(cpu_walkers);

/* The context begins with the registers that the tick interrupted. */
SEC("perf_event")
int sample_cpu(struct registers *interrupted)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 pid = task__pid(task), cpu;
	enum cgroup_state match = target__match(task, pid);
	struct walker *walker;
	bool in_kernel;

	if (match == CGROUP_STATE_OTHER)
		return 0;
	cpu = bpf_get_smp_processor_id();
	walker = bpf_map_lookup_elem(&cpu_walkers, &cpu);
	if (!walker)
		return 0;
	/* The last stack's depth is the best guess of this one's. */
	if (walker->depth >= DEPTH_WORTH_WARMING)
		rule_cache__warm(&walker->rules);
	sample__begin(walker, task, pid, EVENT_CPU, match);
	in_kernel = (__s64)registers__pc(interrupted) < 0;
	if (in_kernel)
		sample__add_kernel_frames(walker, interrupted, 0);
	if (!in_kernel || task__has_user_stack(task))
		sample__add_user_frames(walker, task, BUDGET_BURST);
	sample__send(walker);
	/* Nothing for perf's own ring. */
	return 0;
}
