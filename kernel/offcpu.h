/*
 * The offcpu event: a sample when a thread leaves its CPU, and a short record when it is back.
 * User space keeps the waits that are open, and adds up their times.
 */
#pragma once

#include "kernel/sample.h"

/* The run queue is locked during these walks. */
#define LONGEST_SWITCH_WALK 200000

/* Rates are counted in windows of about 130 ms. */
#define RATE_WINDOW_SHIFT 27
#define RATE_SITE_BITS 10
#define RARE_WAITS_PER_SITE 8
#define EXACT_WAITS_PER_SITE 64
#define EXACT_WAITS_PER_CPU 512

struct wait_site {
	__u16 tag, waits;
};

struct wait_rates {
	__u32 window;
	__u32 sampled[2]; /* at rare sites and at busy ones, so that these do not crowd those out */
	struct wait_site sites[1 << RATE_SITE_BITS];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct wait_rates);
} wait_rates SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u32); /* tid */
	__type(value, struct wait_entry);
} waits SEC(".maps");

WALKER_MAP(switch_walkers);

INLINE struct wait_rates *wait_rates__now(void)
{
	__u32 zero = 0, window = bpf_ktime_get_ns() >> RATE_WINDOW_SHIFT;
	struct wait_rates *rates = bpf_map_lookup_elem(&wait_rates, &zero);

	if (rates && rates->window != window) {
		/* A failed read is the cheapest way to clear so much. */
		bpf_probe_read_kernel(rates, sizeof(*rates), NULL);
		rates->window = window;
	}
	return rates;
}

/*
 * Returns how many waits this one stands for, or 0 to skip it. The odds are fixed before the draw,
 * so totals are unbiased. They go by thread, pc and sp, so that a call that waits seldom and long
 * stays exact beside one that waits a million times a second.
 */
INLINE __u32 wait__draw(struct task_struct *task)
{
	const struct registers *registers = (void *)bpf_task_pt_regs(task);
	__u64 hash = (registers__pc(registers) * 31 + registers->sp + task->pid) * GOLDEN_RATIO;
	struct wait_rates *rates = wait_rates__now();
	__u32 weight, halvings, *sampled;
	struct wait_site *site;

	if (!rates)
		return 0;
	site = &rates->sites[hash >> (64 - RATE_SITE_BITS)];
	if (site->tag != (__u16)(hash >> 32))
		*site = (struct wait_site){ .tag = hash >> 32 };
	sampled = site->waits < RARE_WAITS_PER_SITE ? &rates->sampled[0] : &rates->sampled[1];
	halvings = *sampled / EXACT_WAITS_PER_CPU;
	weight = (site->waits / EXACT_WAITS_PER_SITE + 1) << (halvings < 12 ? halvings : 12);
	site->waits += site->waits < 0xffff;
	if (weight > 1 && bpf_get_prandom_u32() % weight) {
		tally(TALLY_WAITS_SKIPPED);
		return 0;
	}
	++*sampled;
	return weight;
}

INLINE enum wait_state wait__state(struct task_struct *task, __u32 state)
{
	if (!state)
		return WAIT_RUNNABLE;
	/* What ps shows as D. */
	if ((state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE)
		return WAIT_DISK;
	return BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) ? WAIT_DISK : WAIT_SLEEPING;
}

INLINE bool wait__open(struct walker *walker, __u32 weight, enum wait_state state)
{
	struct wait_entry entry = { .since = walker->record.time, .weight = weight };
	__u32 tid = walker->record.tid;

	walker->record.amount = weight;
	walker->record.wait_state = state;
	if (!bpf_map_update_elem(&waits, &tid, &entry, BPF_ANY))
		return true;
	tally(TALLY_LOST_SAMPLES);
	return false;
}

INLINE void wait__send(struct walker *walker)
{
	__u32 tid = walker->record.tid;

	if (!sample__send(walker))
		bpf_map_delete_elem(&waits, &tid);
}

INLINE void wait__close(struct walker *walker, __u32 tid, const struct wait_entry *entry)
{
	struct resume_record record = { .type = RECORD_RESUME, .tid = tid, .wait = *entry };

	record.time = bpf_ktime_get_ns();
	/* In this order, user space sees either the entry or the record. */
	ring__send(walker, &record, sizeof(record));
	bpf_map_delete_elem(&waits, &tid);
}

INLINE void wait__sample(struct walker *walker, void *context, struct task_struct *task,
			 __u32 state)
{
	__u32 pid = task__pid(task), weight;
	enum cgroup_state match = target__match(task, pid);

	if (match == CGROUP_STATE_OTHER || (state & TASK_DEAD))
		return;
	weight = wait__draw(task);
	if (!weight)
		return;
	sample__begin(walker, task, pid, EVENT_OFFCPU, match);
	if (!walker->record.tid || !wait__open(walker, weight, wait__state(task, state)))
		return;
	sample__add_kernel_frames(walker, context, 0);
	if (task__has_user_stack(task))
		sample__add_user_frames(walker, task, LONGEST_SWITCH_WALK);
	wait__send(walker);
}

SEC("tp_btf/sched_switch")
int note_switch(__u64 *arguments)
{
	struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];
	__u32 state = (bool)arguments[0] ? 0 : arguments[3]; /* a preempted task is runnable */
	__u32 cpu = bpf_get_smp_processor_id(), tid = task__tid(next);
	struct walker *walker = bpf_map_lookup_elem(&switch_walkers, &cpu);
	const struct wait_entry *entry = bpf_map_lookup_elem(&waits, &tid);

	if (!walker)
		return 0;
	if (entry)
		wait__close(walker, tid, entry);
	wait__sample(walker, arguments, previous, state);
	return 0;
}

SEC("tp_btf/sched_wakeup")
int note_wakeup(__u64 *arguments)
{
	__u32 tid = task__tid((void *)arguments[0]);
	struct wait_entry *entry = bpf_map_lookup_elem(&waits, &tid);

	if (entry && !entry->woken)
		entry->woken = bpf_ktime_get_ns();
	return 0;
}
