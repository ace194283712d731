/*
 * Opens an exact wait for each target that is off its CPU and has none: it went to sleep before we
 * started, or its switch was skipped or weighted and the wait has turned out to be a long one.
 */
#pragma once

#include "kernel/events/offcpu.h"

#define LONGEST_SLEEPER_WALK 1000000000

/* A wait is lost if its thread wakes during our walk, which a young one is likely to do. */
#define SHORTEST_TAKEN_OVER 100000000
/* Without a walk, taking it over costs the user frames that it has, or would get at its end. */
#define SHORTEST_TAKEN_OVER_UNWALKED 2000000000

/* One step needs a few pages at the most. */
#define MISSES_PER_FRAME 4

WALKER_MAP(sleeper_walker);

static char sleeper_checkpoint[__builtin_offsetof(struct walker, mappings)];

VERIFIED_ONCE int sleeper__save(struct walker *walker)
{
	return (int)bpf_probe_read_kernel(sleeper_checkpoint, sizeof(sleeper_checkpoint), walker);
}

VERIFIED_ONCE int sleeper__restore(struct walker *walker)
{
	if (!walker)
		return 0;
	bpf_probe_read_kernel(walker, sizeof(sleeper_checkpoint), sleeper_checkpoint);
	/* The copy may have slept for longer than a mapping or a table lasts. */
	walker->mapping_count = walker->size = 0;
	return 0;
}

/* Undoes a turn that lacked a page, and copies that page. */
INLINE long sleeper__end_turn(struct walk *walk, long done)
{
	if (!remote_memory.missed)
		return done != WALK_ON;
	remote__copy_missing_page(walk->task);
	sleeper__restore(walk->walker);
	return WALK_ON;
}

INLINE long sleeper__turn(__u32 turn __attribute__((unused)), struct walk *walk)
{
	sleeper__save(walk->walker);
	return sleeper__end_turn(walk, walk__advance(walk->walker, false));
}

INLINE long sleeper__interpreter_turn(__u32 turn __attribute__((unused)), struct walk *walk)
{
	sleeper__save(walk->walker);
	return sleeper__end_turn(walk, interpreter__advance(walk->walker));
}

INLINE long sleeper__task_turn(__u32 turn __attribute__((unused)), struct walk *walk)
{
	spawn_chain__of_thread(&walk->walker->spawns, walk->task);
	walker__find_task_spawns(walk->walker, walk->task);
	if (!remote_memory.missed)
		return true;
	remote__copy_missing_page(walk->task);
	return false;
}

DEFINE_LOOP(sleeper__loop, sleeper__turn);
DEFINE_LOOP(sleeper__interpreter_loop, sleeper__interpreter_turn);
DEFINE_LOOP(sleeper__task_loop, sleeper__task_turn);

INLINE void sleeper__add_user_frames(struct walker *walker, struct task_struct *task)
{
	remote_memory.count = 0;
	walker->stack.remote = true;
	walker->deadline = bpf_ktime_get_ns() + LONGEST_SLEEPER_WALK;
	walk__begin(walker, task);
	walk__run(walker, task, sleeper__loop, MISSES_PER_FRAME + 1);
	sample__take_walk(walker, task);
	interpreter__run(walker, task, sleeper__interpreter_loop);
	if (settings.spawn_sites)
		sleeper__task_loop(REMOTE_PAGES, &(struct walk){ walker, task });
}

/* A task is its run queue's current one before the switch to it is reported, and on_cpu after. */
INLINE bool task__is_on_cpu(struct task_struct *task)
{
	return READ_FIELD(struct rq, task__run_queue(task), curr) == (__u64)task ||
	       READ_OPTIONAL(struct task_struct, task, on_cpu);
}

/* The next pass tries again. If the task has run, the scheduler may have opened a newer wait. */
INLINE void sleeper__abandon(struct walker *walker)
{
	__u32 tid = walker->record.tid;
	const struct wait_entry *entry = bpf_map_lookup_elem(&waits, &tid);

	if (entry && entry->since == walker->record.time)
		bpf_map_delete_elem(&waits, &tid);
	tally(TALLY_WAITS_SKIPPED);
}

/* Whether to leave the task's wait as it is, for now or for good. */
INLINE bool sleeper__is_left(const struct wait_entry *entry, bool walks)
{
	if (!entry || entry->long_weight == 1)
		return entry;
	if ((walks && entry->long_weight) ||
	    bpf_ktime_get_ns() - entry->since >=
		    (walks ? SHORTEST_TAKEN_OVER : SHORTEST_TAKEN_OVER_UNWALKED))
		return false;
	/* It is counted when it ends, or by the pass that this tally asks for. */
	tally(TALLY_WAITS_SKIPPED);
	return true;
}

/* Opens the wait, and begins its sample with the kernel's frames. NULL if the task needs none. */
INLINE struct walker *sleeper__begin(struct task_struct *task, bool walks)
{
	struct walker *walker = walkers__at(&sleeper_walker, 0);
	struct wait_entry exact = { .long_weight = 1, .short_weight = 1 };
	__u32 pid = task__pid(task), tid = task__tid(task);
	const struct wait_entry *entry;
	struct wait_slot *slot;
	enum cgroup_state match;

	if (!walker || (task__state(task) & TASK_DEAD))
		return NULL;
	match = target__match(task, pid);
	entry = wait__of(task);
	if (match == CGROUP_STATE_OTHER || !tid || task__is_on_cpu(task) ||
	    sleeper__is_left(entry, walks))
		return NULL;
	exact.since = bpf_ktime_get_ns();
	exact.state = wait__state(task, task__state(task));
	if (entry && entry->long_weight) {
		wait__close(walker, tid);
	} else if (entry) {
		exact.since = entry->since;
		exact.woken = entry->woken;
		exact.state = entry->state;
	}
	if (!wait__open(tid, &exact))
		return NULL;
	slot = wait_slot__of(task);
	if (slot && slot->wait.since == exact.since)
		slot->listed_since = exact.since;
	sample__begin(walker, task, pid, EVENT_OFFCPU, match);
	wait__describe(walker, &exact);
	sample__set_kernel_frames(
		walker, bpf_get_task_stack(task, walker__frames(walker), MAX_KERNEL_FRAMES * 8, 0));
	return walker;
}

INLINE void sleeper__end(struct walker *walker, struct task_struct *task, __u64 switches,
			 bool is_stale)
{
	if (is_stale || task__is_on_cpu(task) || task__switches(task) != switches)
		sleeper__abandon(walker);
	else
		wait__send(walker);
}

SEC("iter.s/task")
int sample_sleeper(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	__u32 reuses = __sync_fetch_and_add(&table_reuses, 0);
	struct walker *walker;
	__u64 switches;

	if (!task)
		return 0;
	switches = task__switches(task);
	walker = sleeper__begin(task, true);
	if (!walker)
		return 0;
	walker->awaits_description = false;
	if (!IS_BASELINE && task__has_user_stack(task))
		sleeper__add_user_frames(walker, task);
	sleeper__end(walker, task, switches,
		     walker->awaits_description ||
			     __sync_fetch_and_add(&table_reuses, 0) != reuses);
	return 0;
}

/* For a kernel that cannot read another task's memory. The time still counts, and is marked. */
SEC("iter/task")
int note_sleeper(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct walker *walker;
	__u64 switches;

	if (!task)
		return 0;
	switches = task__switches(task);
	walker = sleeper__begin(task, false);
	if (!walker)
		return 0;
	if (task__has_user_stack(task))
		walker->record.reason = REASON_UNREADABLE_STACK;
	sleeper__end(walker, task, switches, false);
	return 0;
}
