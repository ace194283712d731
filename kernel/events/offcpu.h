/*
 * The offcpu event: a sample when a thread leaves its CPU, and a short record when it is back.
 * User space keeps the waits that are open, and adds up their times.
 */
#pragma once

#include "kernel/events/sample.h"
#include "kernel/events/waits/draw.h"
#include "kernel/events/waits/open.h"

/* The run queue is locked during these walks. */
#define LONGEST_SWITCH_WALK 500000

WALKER_MAP(switch_walkers);

/* The long wait of the CPU's current task, if its stack is still to be walked. */
struct late_wait {
	struct resume_record resume; /* its tid is 0 if there is none */
	__u64 site;
	__u64 switch_time;         /* 0 until it is needed */
	struct wait_entry leaving; /* the wait that a switch begins; the stack has no room for it */
	__u32 kernel_frames;       /* that are in the walker already */
	__u32 switched_to;         /* the task that the last reported switch brought in */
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
	return BIT_FIELD(task, in_iowait) ? WAIT_DISK : WAIT_SLEEPING;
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

/* Neither our walk nor its record may lengthen it, or they would lengthen all that it stands for.
 */
INLINE void wait__open_sampled(struct walker *walker, struct wait_entry *entry)
{
	__u32 tid = walker->record.tid;
	__u64 spent;

	entry->since = bpf_ktime_get_ns();
	wait__describe(walker, entry);
	if (!wait__open(tid, entry))
		return;
	wait__send(walker);
	entry = bpf_map_lookup_elem(&waits, &tid);
	if (!entry)
		return;
	spent = bpf_ktime_get_ns() - entry->since;
	entry->sending_time = spent < 0xffff ? spent : 0xffff;
}

INLINE struct resume_record wait__end(__u32 tid, const struct wait_entry *entry, __u64 time)
{
	return (struct resume_record){
		.type = RECORD_OF_EVENT,
		.event = EVENT_OFFCPU,
		.tid = tid,
		.time = time,
		.wait = *entry,
	};
}

/*
 * For a wait that was sampled. In this order, user space sees either the entry or the record. This
 * and the next are apart, since note_switch has no stack to spare on Linux 6.1.
 */
VERIFIED_ONCE int wait__close(struct walker *walker, __u32 tid)
{
	const struct wait_entry *entry = bpf_map_lookup_elem(&waits, &tid);
	struct resume_record record;

	if (!walker || !entry)
		return 0;
	record = wait__end(tid, entry, bpf_ktime_get_ns());
	ring__send(walker, &record, sizeof(record));
	bpf_map_delete_elem(&waits, &tid);
	return 0;
}

/* For a long one that was not. The task's memory cannot be read until the switch is complete. */
static __attribute__((noinline)) void
wait__close_long(struct late_wait *late, struct task_struct *task, const struct wait_entry *entry)
{
	__u64 time = late->switch_time;
	__u32 weight;

	/* The odds at its waking are too low for one that has since waited longer, for a CPU. */
	if (settings.finds_wakers && entry->is_drawn &&
	    time - entry->woken <= entry->woken - entry->since)
		weight = entry->drawn_weight;
	else
		weight = wait__draw_late(time - entry->since, time);
	if (!weight)
		return;
	late->resume = wait__end(task__tid(task), entry, time);
	late->resume.wait.long_weight = weight;
	late->site = wait__site(task);
}

/* One reading of the clock serves both tasks of a switch. */
INLINE __u64 switch__time(struct late_wait *late)
{
	if (!late->switch_time)
		late->switch_time = bpf_ktime_get_ns();
	return late->switch_time;
}

INLINE void wait__close_unsampled(struct late_wait *late, struct task_struct *task,
				  const struct wait_entry *entry)
{
	if (unlikely(switch__time(late) - entry->since >= LONG_WAIT))
		wait__close_long(late, task, entry);
}

INLINE void wait__close_listed(struct walker *walker, struct late_wait *late,
			       struct task_struct *task)
{
	__u32 tid = task__tid(task);
	const struct wait_entry *entry = bpf_map_lookup_elem(&waits, &tid);

	if (entry && entry->long_weight) {
		wait__close(walker, tid);
	} else if (entry) {
		wait__close_unsampled(late, task, entry);
		bpf_map_delete_elem(&waits, &tid);
	}
}

/* Ends the task's wait, if it has one. */
INLINE void wait__resume(struct walker *walker, struct late_wait *late, struct task_struct *task)
{
	struct wait_slot *slot = wait_slot__of(task);

	late->switched_to = FIELD(task, pid);
	late->switch_time = 0;
	if (wait_slot__has_wait(slot))
		wait__close_unsampled(late, task, &slot->wait);
	else
		wait__close_listed(walker, late, task);
	if (slot)
		wait_slot__free(slot);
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

INLINE void wait__sample_late(struct walker *walker, struct late_wait *late, void *context,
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

INLINE void wait__sample(struct walker *walker, struct late_wait *late, void *context,
			 struct task_struct *task, __u32 state)
{
	__u32 pid = task__pid(task), tid, weight;
	enum cgroup_state match = target__match(task, pid);
	struct wait_entry *entry = &late->leaving;
	bool can_be_late;

	if (match == CGROUP_STATE_OTHER || (state & TASK_DEAD))
		return;
	*entry = (struct wait_entry){ switch__time(late), .state = wait__state(task, state) };
	weight = entry->short_weight = wait__draw(wait__site(task), entry->since);
	can_be_late = weight != 1 && wait__can_be_sampled_late(task, state);
	entry->long_weight = can_be_late ? weight > 0 : weight;
	tid = task__tid(task);
	if (!weight) {
		tally(TALLY_WAITS_SKIPPED);
		if (tid && can_be_late && !wait_slot__open(task, entry))
			wait__open(tid, entry);
	} else if (tid) {
		sample__begin(walker, task, pid, EVENT_OFFCPU, match);
		walker->has_interrupts_off = true;
		sample__add_kernel_frames(walker, context, 0);
		if (task__has_user_stack(task))
			sample__add_user_frames(walker, task, LONGEST_SWITCH_WALK);
		wait__open_sampled(walker, entry);
	}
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
	struct wait_slot *slot;

	if (!walker || !late)
		return 0;
	/* It is leaving again within the same system call. */
	if (unlikely(late->resume.tid))
		wait__sample_late(walker, late, arguments, previous);
	wait__resume(walker, late, next);
	/* The switch to it was not reported, so nothing says when that wait ended. */
	slot = wait_slot__of(previous);
	if (unlikely(slot))
		wait_slot__free(slot);
	wait__sample(walker, late, arguments, previous, state);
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

/* A run queue's clock drifts from ours, and may lag, so it times only what is brief. */
INLINE __u64 wait_slot__time_now(const struct wait_slot *slot, struct task_struct *task)
{
	__u64 passed = task__queue_time(task) - slot->queue_time;

	return passed && passed < LONG_WAIT / 4 ? slot->wait.since + passed : bpf_ktime_get_ns();
}

SEC("tp_btf/sched_wakeup")
int note_wakeup(__u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	struct wait_slot *slot = wait_slot__of(task);
	struct wait_entry *entry;

	if (wait_slot__has_wait(slot)) {
		if (!slot->wait.woken)
			slot->wait.woken = wait_slot__time_now(slot, task);
		return 0;
	}
	entry = waits__find(task);
	if (entry && !entry->woken)
		entry->woken = bpf_ktime_get_ns();
	return 0;
}
