/* Builds a sample in a walker and sends it. */
#pragma once

#include "kernel/interpreters/walk.h"
#include "kernel/spawns/tasks.h"
#include "kernel/targets/targets.h"

/* Walks may take one part in so many of a CPU's time, and this much more in a burst. */
#define BUDGET_SHARE 4
#define BUDGET_BURST 50000000ULL

/* For programs that can preempt each other. NULL if all of this CPU's walkers are taken. */
INLINE struct walker *walkers__claim(const volatile void *walkers, __u32 per_cpu)
{
	__u32 first = bpf_get_smp_processor_id() * per_cpu;

	for (__u32 i = 0; i < per_cpu; i++) {
		struct walker *walker = walkers__at(walkers, first + i);

		if (walker && flag__claim(&walker->busy))
			return walker;
	}
	return NULL;
}

INLINE void walker__release(struct walker *walker)
{
	flag__release(&walker->busy);
}

/* A thread that has the same css_set as a moment ago is in the same cgroups. */
INLINE __u32 sample__cgroup(struct walker *walker, struct task_struct *task)
{
	const struct sample_record *record = &walker->record;
	__u64 stamp = (record->start_time + record->tid) * GOLDEN_RATIO + (record->time >> 30) +
		      (READ_OPTIONAL(struct task_struct, task, cgroups) << 16);

	if (unlikely(stamp != walker->cgroup_stamp || !walker->cgroup_token)) {
		walker->cgroup_stamp = stamp;
		walker->cgroup_token = cgroup__of(task, record->pid).token;
	}
	return walker->cgroup_token;
}

INLINE void sample__begin(struct walker *walker, struct task_struct *task, __u32 pid,
			  enum event event, enum cgroup_state match)
{
	struct sample_record *record = &walker->record;
	struct task_struct *leader = FIELD(task, group_leader);

	/* Or clang computes each field's address anew: BPF's 16-bit offsets do not reach it. */
	barrier_var(record);
	*record = (struct sample_record){
		.type = RECORD_SAMPLE,
		.event = event,
		.flags = match == CGROUP_STATE_UNDECIDED ? SAMPLE_UNDECIDED : 0,
		.pid = pid,
	};
	if (FIELD(task, flags) & PF_KTHREAD)
		record->flags |= SAMPLE_KERNEL_THREAD;
	walker->has_interrupts_off = false;
	record->time = bpf_ktime_get_ns();
	record->tid = task__tid(task);
	record->start_time = FIELD(leader, start_boottime);
	task__copy_name(leader, record->process);
	task__copy_name(task, record->thread);
	record->cgroup = sample__cgroup(walker, task);
	if (settings.spawn_sites)
		spawn_chain__of_thread(&walker->spawns, task);
}

/* `bytes` is what bpf_get_stack returned. */
INLINE void sample__set_kernel_frames(struct walker *walker, long bytes)
{
	walker->record.kernel_frames = bytes > 0 ? (__u64)bytes / 8 : 0;
}

INLINE void sample__add_kernel_frames(struct walker *walker, void *context, __u32 skipped)
{
	sample__set_kernel_frames(walker, bpf_get_stack(context, walker__frames(walker),
							MAX_KERNEL_FRAMES * 8, skipped));
}

INLINE __u64 task__switches(const volatile struct task_struct *task)
{
	return FIELD(task, nvcsw) + FIELD(task, nivcsw);
}

/* In exec, until start_code is set, the old registers stand beside the new address space. */
INLINE bool task__has_user_stack(struct task_struct *task)
{
	struct mm_struct *mm = FIELD(task, mm);
	__u32 workers = PF_KTHREAD | PF_IO_WORKER;

	if (__builtin_preserve_field_info(((struct kernel_clone_args *)0)->user_worker,
					  BPF_FIELD_EXISTS))
		workers |= PF_USER_WORKER;
	return mm && !(FIELD(task, flags) & workers) && FIELD(mm, start_code);
}

INLINE void sample__take_walk(struct walker *walker, struct task_struct *task)
{
	struct sample_record *record = &walker->record;

	if (unlikely(walker->reason != REASON_NONE) &&
	    BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		return;
	record->user_words = walker->depth;
	/* Native frames alone would pass for a whole stack. */
	record->reason = walker->awaits_description ? REASON_TABLE_PENDING : walker->reason;
	if (walker->has_guessed || walker->guessed_depth != walker->runtime_guess)
		record->flags |= SAMPLE_GUESSED;
}

/* Whether its walk was long enough for the time to count. A search for a thread adds no frames. */
INLINE bool sample__is_deep(const struct walker *walker)
{
	return walker->record.user_words >= FRAMES_PER_CLOCK_CHECK ||
	       (walker->record.interpreted_words &&
		walker->interpreted.turns >= FRAMES_PER_CLOCK_CHECK);
}

/*
 * Walks the current task for at most about `longest` nanoseconds. The budget is a leaky bucket: a
 * deep walk of length L moves paid_until on by L * BUDGET_SHARE, so (paid_until - now) /
 * BUDGET_SHARE is the walking time that is still owed, and a walk may take BUDGET_BURST less that.
 */
INLINE void sample__walk(struct walker *walker, struct task_struct *task, __u64 longest)
{
	__u64 start = walker->record.time;
	__u64 paid_until = walker->paid_until > start ? walker->paid_until : start;
	__u64 owed = (paid_until - start) / BUDGET_SHARE;
	__u64 allowed = owed < BUDGET_BURST ? BUDGET_BURST - owed : 0;

	walker->deadline = start + (allowed < longest ? allowed : longest);
	walk__run(walker, task, walk__loop, 1);
	sample__take_walk(walker, task);
	interpreter__run(walker, task, interpreter__loop);
	walker__find_task_spawns(walker, task);
	if (sample__is_deep(walker) && allowed)
		walker->paid_until = paid_until + (bpf_ktime_get_ns() - start) * BUDGET_SHARE;
}

INLINE void sample__add_user_frames(struct walker *walker, struct task_struct *task, __u64 longest)
{
	walk__begin(walker, task);
	sample__walk(walker, task, longest);
}

/* Puts the chain of spawns after so many words of frames. Returns its size. */
INLINE __u64 sample__add_spawns(struct walker *walker, __u64 words)
{
	const struct spawn_chain *chain = &walker->spawns;
	__u64 count = chain->count;

	_Static_assert(sizeof(*chain) <= sizeof(struct frame_run), "a walker has room for it");
	barrier_var(count);
	if (walker->record.type != RECORD_SAMPLE || !walker->record.pid || count > MOST_SPAWNS ||
	    (!count && chain->origin == SPAWN_ORIGIN_NONE))
		return 0;
	walker->record.flags |= SAMPLE_SPAWNED;
	*(struct spawn_chain *)(walker__frames(walker) + words) = *chain;
	return __builtin_offsetof(struct spawn_chain, sites) + count * 8;
}

INLINE bool sample__send(struct walker *walker)
{
	struct sample_record *record = &walker->record;
	__u64 words = (__u64)record->kernel_frames + record->user_words;

	barrier_var(words);
	if (words > MAX_STACK_WORDS(settings.max_depth))
		return false;
	return ring__send(walker, record,
			  sizeof(*record) + words * 8 +
				  (settings.spawn_sites ? sample__add_spawns(walker, words) : 0));
}
