/* The faults event: a sample for each page fault that has been served, or a share of them. */
#pragma once

#include "kernel/abi/faults.h"
#include "kernel/events/memory/fault.h"

#define PERF_COUNT_SW_PAGE_FAULTS_MAJ 6

/* A walk costs more than a minor fault. In each round of 134 ms, the odds fall as a CPU walks. */
#define PACE_ROUND_SHIFT 27
#define WALKS_PER_HALVING 128

struct pace {
	__u32 round, walks;
};

WALKER_MAP(fault_walkers);

/* How many minor faults this one stands for, or 0. Its odds are 1 in that many. */
INLINE __u64 minor_fault__draw(struct walker *walker)
{
	__u32 round = bpf_ktime_get_ns() >> PACE_ROUND_SHIFT;
	struct pace *pace = (struct pace *)walker->event_state;
	__u64 weight;

	if (pace->round != round)
		*pace = (struct pace){ round, 0 };
	weight = 1ULL << pace->walks / WALKS_PER_HALVING % 32;
	if (bpf_get_prandom_u32() & (weight - 1))
		return 0;
	pace->walks++;
	return weight;
}

/* The context is really a bpf_perf_event_data_kern. */
INLINE bool fault__is_major(struct fault *fault)
{
	__u64 event = 0;

	bpf_probe_read_kernel(
		&event, sizeof(event),
		(char *)fault + bpf_core_field_offset(struct bpf_perf_event_data_kern, event));
	return READ_FIELD(struct perf_event, event, attr.config) == PERF_COUNT_SW_PAGE_FAULTS_MAJ;
}

/* At PERF_COUNT_SW_PAGE_FAULTS_MIN and _MAJ, which count a fault once however often it is tried. */
SEC("perf_event")
int sample_fault(struct fault *fault)
{
	struct task_struct *task = task__current();
	__u32 cpu = bpf_get_smp_processor_id(), pid = task__pid(task);
	enum cgroup_state match = target__match(task, pid);
	struct walker *walker = walkers__at(&fault_walkers, cpu);
	enum fault_kind kind;
	__u64 weight;

	if (match == CGROUP_STATE_OTHER || !walker || !sampling)
		return 0;
	kind = fault__is_major(fault) ? FAULT_MAJOR : FAULT_MINOR;
	weight = kind == FAULT_MAJOR ? 1 : minor_fault__draw(walker);
	if (!weight)
		return 0;
	sample__begin(walker, task, pid, EVENT_FAULTS, match);
	walker->record.weight = weight;
	walker->record.wait_state = kind;
	fault__add_frames(fault, walker, task, 0);
	sample__send(walker);
	return 0;
}
