/*
 * The offcpu event: a sample when a thread leaves its CPU, and a short record when it is back.
 * User space keeps the waits that are open, and adds up their times.
 */
#pragma once

#include "kernel/abi/offcpu.h"
#include "kernel/events/sample.h"

/* The run queue is locked during these walks. */
#define LONGEST_SWITCH_WALK 500000

/* Rates are counted in windows of about 130 ms. */
#define RATE_WINDOW_SHIFT 27
#define RATE_SITE_BITS 10
#define RARE_WAITS_PER_SITE 8
#define EXACT_WAITS_PER_SITE 32
#define EXACT_WALKS_PER_CPU 1024
#define EXACT_LATE_WALKS_PER_CPU 256
#define MOST_HALVINGS 12

/* A thread at one instruction and stack pointer. Many callers may share it. */
struct wait_site {
	__u16 tag, waits;
};

struct wait_rates {
	__u32 window;
	/* Counted apart, so that busy sites do not crowd out the rare ones. */
	__u32 rare_walks, busy_walks, late_walks;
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

/* The long wait of the CPU's current task, if its stack is still to be walked. */
struct late_wait {
	struct resume_record resume; /* its tid is 0 if there is none */
	__u64 site;
	__u32 kernel_frames; /* that are in the walker already */
	__u32 switched_to;   /* the task that the last reported switch brought in */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct late_wait);
} late_waits SEC(".maps");

/* User space sets it to an enum resume_hook before it attaches note_switch. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} resume_hook SEC(".maps");

INLINE void *only_entry(void *map)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(map, &zero);
}

INLINE struct wait_rates *wait_rates__at(__u64 time)
{
	__u32 window = time >> RATE_WINDOW_SHIFT;
	struct wait_rates *rates = only_entry(&wait_rates);

	if (rates && rates->window != window) {
		/* A failed read is the cheapest way to clear so much. */
		bpf_probe_read_kernel(rates, sizeof(*rates), NULL);
		rates->window = window;
	}
	return rates;
}

INLINE __u32 weight__draw(__u32 weight)
{
	return weight > 1 && bpf_get_prandom_u32() % weight ? 0 : weight;
}

INLINE __u32 weight__halve(__u32 halvings)
{
	return 1 << (halvings < MOST_HALVINGS ? halvings : MOST_HALVINGS);
}

INLINE __u64 wait__site(struct task_struct *task)
{
	const struct registers *registers = task__registers(task);

	return (FIELD(registers, PC_REGISTER) * 31 + FIELD(registers, sp) + FIELD(task, pid)) *
	       GOLDEN_RATIO;
}

/* Returns how many waits this one is to stand for, or 0. The odds are fixed first, so it is fair.
 */
INLINE __u32 wait__draw(struct task_struct *task, __u64 time)
{
	struct wait_rates *rates = wait_rates__at(time);
	__u64 hash = wait__site(task);
	struct wait_site *site;
	__u32 weight, *walks;

	if (!rates)
		return 0;
	site = &rates->sites[hash >> (64 - RATE_SITE_BITS)];
	if (site->tag != (__u16)(hash >> 32))
		*site = (struct wait_site){ .tag = hash >> 32 };
	walks = site->waits < RARE_WAITS_PER_SITE ? &rates->rare_walks : &rates->busy_walks;
	weight = weight__draw(weight__halve(*walks / EXACT_WALKS_PER_CPU) *
			      (site->waits / EXACT_WAITS_PER_SITE + 1));
	site->waits += site->waits < 0xffff;
	*walks += weight > 0;
	return weight;
}

/*
 * The same for a long wait that has ended. One of length L is sampled with the odds L / T, where T
 * starts at LONG_WAIT and doubles as the CPU samples more: the longest always count as themselves.
 */
INLINE __u32 wait__draw_late(__u64 length, __u64 time)
{
	struct wait_rates *rates = wait_rates__at(time);
	__u64 threshold;
	__u32 weight;

	if (!rates)
		return 0;
	threshold = (__u64)LONG_WAIT * weight__halve(rates->late_walks / EXACT_LATE_WALKS_PER_CPU);
	weight = weight__draw((threshold + length - 1) / length);
	rates->late_walks += weight > 0;
	return weight;
}

INLINE bool resume_hook__is(enum resume_hook which)
{
	const __u32 *hook = only_entry(&resume_hook);

	return hook && *hook == which;
}

/* Whether note_resume will run before the thread goes back to its own code. */
INLINE bool wait__can_be_sampled_late(struct task_struct *task, __u32 state)
{
	const __u32 *hook = only_entry(&resume_hook);

	if (!hook || *hook == RESUME_HOOK_NONE)
		return false;
	return *hook == RESUME_HOOK_SCHEDULER ||
	       (state && task__has_user_stack(task) && task__is_in_syscall(task));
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

INLINE bool wait__open(__u32 tid, const struct wait_entry *entry)
{
	if (!bpf_map_update_elem(&waits, &tid, entry, BPF_ANY))
		return true;
	tally(TALLY_LOST_SAMPLES);
	return false;
}

INLINE void wait__describe(struct walker *walker, const struct wait_entry *entry)
{
	walker->record.time = entry->since;
	walker->record.wait_state = entry->state;
}

INLINE void wait__send(struct walker *walker)
{
	__u32 tid = walker->record.tid;

	if (!sample__send(walker))
		bpf_map_delete_elem(&waits, &tid);
}

INLINE struct resume_record wait__end(__u32 tid, const struct wait_entry *entry)
{
	return (struct resume_record){
		.type = RECORD_OF_EVENT,
		.event = EVENT_OFFCPU,
		.tid = tid,
		.time = bpf_ktime_get_ns(),
		.wait = *entry,
	};
}

/* For a wait that was sampled. In this order, user space sees either the entry or the record. */
INLINE void wait__close(struct walker *walker, __u32 tid, const struct wait_entry *entry)
{
	struct resume_record record = wait__end(tid, entry);

	ring__send(walker, &record, sizeof(record));
	bpf_map_delete_elem(&waits, &tid);
}

/* Apart, since note_switch has no stack to spare on Linux 6.1. */
static __attribute__((noinline)) __u32 wait__draw_ended(const struct wait_entry *entry, __u64 time)
{
	__u64 length = time - entry->since;

	/* The odds at its waking are too low for one that has since waited longer, for a CPU. */
	if (settings.finds_wakers && entry->is_drawn &&
	    time - entry->woken <= entry->woken - entry->since)
		return entry->drawn_weight;
	return length < LONG_WAIT ? 0 : wait__draw_late(length, time);
}

/* For one that was not. The task's memory cannot be read until the switch to it is complete. */
INLINE void wait__close_unsampled(struct late_wait *late, struct task_struct *task, __u32 tid,
				  const struct wait_entry *entry)
{
	struct resume_record record = wait__end(tid, entry);

	record.wait.long_weight = wait__draw_ended(entry, record.time);
	bpf_map_delete_elem(&waits, &tid);
	if (!record.wait.long_weight)
		return;
	late->resume = record;
	late->site = wait__site(task);
}

/* Ends the task's wait, if it has one. */
INLINE void wait__resume(struct walker *walker, struct late_wait *late, struct task_struct *task)
{
	__u32 tid = task__tid(task);
	const struct wait_entry *entry = bpf_map_lookup_elem(&waits, &tid);

	late->switched_to = FIELD(task, pid);
	if (entry && entry->long_weight)
		wait__close(walker, tid, entry);
	else if (entry)
		wait__close_unsampled(late, task, tid, entry);
}

/* At the end of a system call, the kernel's frames will be gone. */
INLINE void late_wait__keep_kernel_frames(struct late_wait *late, struct walker *walker,
					  struct task_struct *task)
{
	long bytes = 0;

	if (resume_hook__is(RESUME_HOOK_SYSCALL))
		bytes = bpf_get_task_stack(task, walker__frames(walker), MAX_KERNEL_FRAMES * 8, 0);
	late->kernel_frames = bytes > 0 ? (__u64)bytes / 8 : 0;
}

APART_IF_ABLE void wait__sample_late(struct walker *walker, struct late_wait *late, void *context,
				     struct task_struct *task)
{
	__u32 pid = task__pid(task);
	enum cgroup_state match = target__match(task, pid);

	if (match != CGROUP_STATE_OTHER) {
		sample__begin(walker, task, pid, EVENT_OFFCPU, match);
		if (late->kernel_frames)
			walker->record.kernel_frames = late->kernel_frames;
		else
			sample__add_kernel_frames(walker, context, 0);
		/* After an exec, the stack that it waited in is no more. */
		if (task__has_user_stack(task) && wait__site(task) == late->site)
			sample__add_user_frames(walker, task, LONGEST_SWITCH_WALK);
		wait__describe(walker, &late->resume.wait);
		if (sample__send(walker))
			ring__send(walker, &late->resume, sizeof(late->resume));
	}
	late->resume.tid = 0;
}

INLINE void wait__sample(struct walker *walker, void *context, struct task_struct *task,
			 __u32 state)
{
	__u32 pid = task__pid(task), tid;
	enum cgroup_state match = target__match(task, pid);
	struct wait_entry entry = {};
	bool late;

	if (match == CGROUP_STATE_OTHER || (state & TASK_DEAD))
		return;
	tid = task__tid(task);
	entry.since = bpf_ktime_get_ns();
	entry.state = wait__state(task, state);
	entry.short_weight = wait__draw(task, entry.since);
	late = entry.short_weight != 1 && wait__can_be_sampled_late(task, state);
	entry.long_weight = late ? entry.short_weight > 0 : entry.short_weight;
	if (!entry.short_weight)
		tally(TALLY_WAITS_SKIPPED);
	if (!tid || (!entry.short_weight && !late))
		return;
	if (entry.short_weight) {
		sample__begin(walker, task, pid, EVENT_OFFCPU, match);
		sample__add_kernel_frames(walker, context, 0);
		if (task__has_user_stack(task))
			sample__add_user_frames(walker, task, LONGEST_SWITCH_WALK);
		/* Our walk must not lengthen it, or it would lengthen all that it stands for. */
		entry.since = bpf_ktime_get_ns();
		wait__describe(walker, &entry);
	}
	if (wait__open(tid, &entry) && entry.short_weight)
		wait__send(walker);
}

/* That of the task which leaves. One that is preempted is runnable. */
INLINE __u32 switch__state(const __u64 *arguments)
{
	if ((bool)arguments[0])
		return 0;
	/* Until the switch is over, a waker can change this only to TASK_WAKING. */
	if (!settings.switch_has_state)
		return task__state((void *)arguments[1]);
	return arguments[3];
}

SEC("tp_btf/sched_switch")
int note_switch(__u64 *arguments)
{
	struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];
	__u32 state = switch__state(arguments);
	__u32 cpu = bpf_get_smp_processor_id();
	struct walker *walker = walkers__at(&switch_walkers, cpu);
	struct late_wait *late = only_entry(&late_waits);

	if (!walker || !late)
		return 0;
	/* It is leaving again within the same system call. */
	if (unlikely(late->resume.tid))
		wait__sample_late(walker, late, arguments, previous);
	wait__resume(walker, late, next);
	wait__sample(walker, arguments, previous, state);
	/* Last, as that sample has used the walker. */
	if (unlikely(late->resume.tid))
		late_wait__keep_kernel_frames(late, walker, next);
	return 0;
}

/*
 * It runs with preemption off, so no switch on this CPU can be using the walker. Some kernels do
 * not report every switch: the wait of a task that came in by such a one ends here, unless this is
 * the end of a system call, before which it may have run for long.
 */
SEC("raw_tp")
int note_resume(void *context)
{
	struct late_wait *late = only_entry(&late_waits);
	struct task_struct *task = task__current();
	struct walker *walker;
	__u32 cpu;

	if (likely(!late || (!late->resume.tid && late->switched_to == (__u32)FIELD(task, pid))))
		return 0;
	cpu = bpf_get_smp_processor_id();
	walker = walkers__at(&switch_walkers, cpu);
	if (!walker)
		return 0;
	if (!late->resume.tid && sampling && resume_hook__is(RESUME_HOOK_SCHEDULER)) {
		late->kernel_frames = 0;
		wait__resume(walker, late, task);
	}
	if (late->resume.tid)
		wait__sample_late(walker, late, context, task);
	/* Or each of its system calls would come this far, until the next switch. */
	if (resume_hook__is(RESUME_HOOK_SYSCALL))
		late->switched_to = FIELD(task, pid);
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
