/* The cpu event: a sample at each tick of a CPU's clock. */
#pragma once

#include "kernel/events/sample.h"

WALKER_MAP(cpu_walkers);

/* The clocks tick a little too fast: see user/events/cpu/source.c. This is Knuth's 64-bit LCG. */
INLINE bool tick__is_drawn(struct walker *walker)
{
	if (unlikely(!walker->dice))
		walker->dice = (__u64)bpf_get_prandom_u32() << 32 | bpf_get_prandom_u32();
	walker->dice = walker->dice * 6364136223846793005ULL + 1442695040888963407ULL;
	if (likely(walker->dice >> 32 < settings.tick_odds))
		return true;
	walker->deep_tick.counted_until += settings.tick_period;
	return false;
}

/*
 * The clock skips the ticks that fall due while we work, and they would have seen this same stack.
 * The length of the walk gives their number, but for those that the rest of the interrupt costs. If
 * the thread stays on its CPU, the gap before its next sample gives those too.
 */
INLINE void tick__add_skipped(struct walker *walker, struct task_struct *task)
{
	struct sample_record *record = &walker->record;
	struct deep_tick *last = &walker->deep_tick;
	__u64 stay = (__u64)record->tid << 32 | (__u32)task__switches(task), skipped = 0;
	__u64 period = settings.tick_period;

	if (last->stay == stay && record->time > last->counted_until)
		skipped = (record->time - last->counted_until) / period;
	last->stay = 0;
	if (sample__is_deep(walker)) {
		__u64 in_walk = (bpf_ktime_get_ns() - record->time) / period;

		last->stay = stay;
		last->counted_until = record->time + in_walk * period + period / 2;
		skipped += in_walk;
	}
	record->weight += skipped * settings.periods[EVENT_CPU];
}

/* A function of its own, so that turning a task away runs only a line or two of code. */
APART_IF_ABLE void cpu__sample(struct registers *interrupted, struct task_struct *task, __u32 pid,
			       enum cgroup_state match)
{
	__u32 cpu = bpf_get_smp_processor_id();
	struct walker *walker = walkers__at(&cpu_walkers, cpu);
	bool in_kernel;

	if (!walker || !tick__is_drawn(walker))
		return;
	walk__warm_rules(walker);
	sample__begin(walker, task, pid, EVENT_CPU, match);
	walker->has_interrupts_off = true;
	walker->record.flags |= SAMPLE_INTERRUPTED;
	walker->record.weight = settings.periods[EVENT_CPU];
	in_kernel = (__s64)registers__pc(interrupted) < 0;
	if (in_kernel)
		sample__add_kernel_frames(walker, interrupted, 0);
	if (!in_kernel || task__has_user_stack(task)) {
		if (in_kernel)
			walker__read_registers(walker, task);
		else
			registers__copy_interrupted(&walker->registers, interrupted);
		walk__begin_at_registers(walker, task);
		sample__walk(walker, task, BUDGET_BURST);
	}
	if (sample__is_deep(walker) || walker->deep_tick.stay)
		tick__add_skipped(walker, task);
	sample__send(walker);
}

/* The context begins with the interrupted registers. Returning 0 keeps perf's own ring empty. */
SEC("perf_event")
int sample_cpu(struct registers *interrupted)
{
	struct task_struct *task = task__current();
	__u32 pid = task__pid(task);
	enum cgroup_state match = target__match(task, pid);

	if (match != CGROUP_STATE_OTHER)
		cpu__sample(interrupted, task, pid, match);
	return 0;
}

/* The same for the commonest filter. Even a setting that is constant costs a cache miss to read. */
SEC("perf_event")
int sample_followed(struct registers *interrupted)
{
	struct task_struct *task = task__current();
	const struct pid_sets *sets = pid_sets__get();
	__u32 pid = FIELD(task, tgid);

	if (unlikely(sets && pid_set__has(sets->followed, pid)))
		cpu__sample(interrupted, task, pid, CGROUP_STATE_TARGET);
	return 0;
}
