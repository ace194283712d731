/*
 * --wakers: a sample of whatever ends a wait. Only sched_waking is sure to run in the waker's
 * context: sched_wakeup may run later, in an interrupt on the CPU that the thread is queued on.
 */
#pragma once

#include "kernel/events/offcpu.h"

/* Of preempt_count. The bits above it also count sections that only keep software interrupts off.
 */
#define SERVING_SOFTIRQ 0x100

WALKER_MAP(waker_walkers);

/* Returns false if it cannot be read. */
INLINE bool task__preempt_count(struct task_struct *task, __u32 *out)
{
#ifdef __TARGET_ARCH_arm64
	*out = READ_FIELD(struct task_struct, task, thread_info.preempt_count);
	return true;
#else
	/* Without CONFIG_KALLSYMS_ALL, a per-CPU variable can be found only from another. */
	__u64 queue = task__run_queue(task);
	__u64 address = queue + settings.preempt_count_offset;

	if (bpf_core_type_exists(struct pcpu_hot))
		address += bpf_core_field_offset(struct pcpu_hot, preempt_count);
	*out = kernel__word(address);
	return READ_FIELD(struct rq, queue, curr) == (__u64)task;
#endif
}

INLINE enum waker_kind waker__kind(struct task_struct *task)
{
	__u32 count;

	if (!task__preempt_count(task, &count))
		return WAKER_UNKNOWN;
	if (count & settings.interrupt_bits)
		return WAKER_INTERRUPT;
	/* PREEMPT_RT counts these in the task. */
	if (bpf_core_field_exists(struct task_struct, softirq_disable_cnt))
		count |= FIELD(task, softirq_disable_cnt);
	if (count & SERVING_SOFTIRQ)
		return WAKER_SOFTIRQ;
	/* A CPU that polls while it is idle does the work of an IPI without being sent one. */
	if (!FIELD(task, pid))
		return WAKER_INTERRUPT;
	/* At the end of its exit, a task has no number left in any namespace. */
	if (settings.nested && !FIELD(task, thread_pid))
		return WAKER_UNKNOWN;
	return task__tid(task) ? WAKER_TASK : WAKER_OUTSIDE;
}

/* A wait that was skipped is drawn now and not at its end, so that a drawn one has its waker. */
INLINE bool waker__is_wanted(struct wait_entry *entry)
{
	__u64 now, length;

	if (entry->long_weight)
		return true;
	now = bpf_ktime_get_ns();
	length = now - entry->since;
	if (length < LONG_WAIT)
		return false;
	entry->is_drawn = true;
	entry->drawn_weight = wait__draw_late(length, now);
	return entry->drawn_weight;
}

/* A task that has a wait is not the current one, so its pi_lock is held and interrupts are off. */
SEC("tp_btf/sched_waking")
int note_waker(__u64 *arguments)
{
	__u32 tid = task__tid((void *)arguments[0]), cpu = bpf_get_smp_processor_id();
	struct wait_entry *entry = wait__of((void *)arguments[0]);
	struct task_struct *task = task__current();
	struct walker *walker;
	enum waker_kind kind;
	__u64 id;

	if (!entry || entry->state == WAIT_RUNNABLE || entry->woken || !waker__is_wanted(entry))
		return 0;
	id = WAIT_ID(tid, entry->since);
	walker = walkers__at(&waker_walkers, cpu);
	kind = waker__kind(task);
	/* The waits themselves have the first claim on the ring. */
	if (!walker || kind == WAKER_UNKNOWN || ring__is_half_full())
		return 0;
	if (kind == WAKER_TASK)
		sample__begin(walker, task, task__pid(task), EVENT_OFFCPU, CGROUP_STATE_TARGET);
	else
		walker->record =
			(struct sample_record){ .type = RECORD_SAMPLE, .event = EVENT_OFFCPU };
	walker->record.wait_state = kind;
	walker->record.weight = id;
	if (kind != WAKER_OUTSIDE)
		sample__add_kernel_frames(walker, arguments, 0);
	if (kind == WAKER_TASK && task__has_user_stack(task))
		sample__add_user_frames(walker, task, LONGEST_SWITCH_WALK);
	sample__send(walker);
	return 0;
}
