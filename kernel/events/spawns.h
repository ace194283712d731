/* Walks the stack that starts a thread, process, goroutine or task: see kernel/abi/spawns.h. */
#pragma once

#include "kernel/compat/cookies.h"
#include "kernel/events/sample.h"

/* Between runtime.newproc's closure and the go statement: systemstack and newproc. */
#define MOST_GO_SPAWN_FRAMES 4

WALKER_MAP(spawn_walkers);

/* The ids of the stacks that user space has. It deletes those that it is about to forget. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__type(key, __u64);
	__type(value, __u32);
} sent_spawns SEC(".maps");

INLINE long spawn__hash_word(__u32 number, struct walk *walk)
{
	const __u64 *word = walker__word(walk->walker, number);

	if (word)
		walk->walker->record.weight = key__mix(walk->walker->record.weight, *word);
	return !word;
}

DEFINE_LOOP(spawn__hash_words, spawn__hash_word);

#define CODE_LIFE_SHIFT 27 /* about 130 ms */

/* Leaves the id in the record's weight. An address in generated code is soon another function's. */
INLINE __u64 spawn__identify(struct walker *walker)
{
	struct sample_record *record = &walker->record;
	struct walk walk = { walker, NULL };

	record->weight = key__mix(settings.key_seed, record->reason);
	if (record->flags & SAMPLE_TYPED_FRAMES)
		record->weight = key__mix(key__mix(record->weight, walker->version.process),
					  record->time >> CODE_LIFE_SHIFT);
	spawn__hash_words(record->user_words, &walk);
	record->weight |= SPAWN_STACK_BIT;
	return record->weight;
}

/* NULL if the task is no target, or every walker is taken. */
INLINE struct walker *spawn__begin(struct task_struct *task)
{
	__u32 pid = task__pid(task);
	enum cgroup_state match = target__match(task, pid);
	struct walker *walker;

	if (match == CGROUP_STATE_OTHER || !task__has_user_stack(task))
		return NULL;
	walker = walkers__claim(&spawn_walkers, SPAWN_WALKERS_PER_CPU);
	if (!walker) {
		tally(TALLY_SPAWNS_MISSED);
		return NULL;
	}
	sample__begin(walker, task, pid, 0, match);
	walker->record.type = RECORD_SPAWN;
	walk__begin(walker, task);
	return walker;
}

/* Walks, and makes the walker's chain that of the new thread or task. */
INLINE void spawn__walk(struct walker *walker, struct task_struct *task)
{
	__u32 unused = 0;
	__u64 id;

	sample__walk(walker, task, BUDGET_BURST);
	id = spawn__identify(walker);
	if (!bpf_map_lookup_elem(&sent_spawns, &id) && sample__send(walker))
		bpf_map_update_elem(&sent_spawns, &id, &unused, BPF_ANY);
	spawn_chain__push(&walker->spawns, id);
}

INLINE void spawn__end(struct walker *walker, void *map, const void *key)
{
	if (bpf_map_update_elem(map, key, &walker->spawns, BPF_ANY)) {
		bpf_map_delete_elem(map, key);
		tally(TALLY_SPAWNS_MISSED);
	} else {
		tally(TALLY_SPAWNS);
	}
	walker__release(walker);
}

/* The child has not run yet. */
SEC("tp_btf/sched_process_fork")
int note_fork(__u64 *arguments)
{
	struct task_struct *task = task__current();
	__u64 child = arguments[1];
	struct walker *walker = spawn__begin(task);

	if (!walker) {
		bpf_map_delete_elem(&thread_spawns, &child);
		return 0;
	}
	spawn__walk(walker, task);
	spawn__end(walker, &thread_spawns, &child);
	return 0;
}

/* Not at its exit: freeing its memory is still the thread's work. */
SEC("tp_btf/sched_process_free")
int note_free(__u64 *arguments)
{
	__u64 task = arguments[0];

	bpf_map_delete_elem(&thread_spawns, &task);
	return 0;
}

/*
 * The probe is on the scheduler's stack, where runtime.newproc calls runqput(p, g). This moves the
 * start of the walk to the go statement, by frame pointers. Returns the new g, or 0.
 */
VERIFIED_ONCE_IF_ABLE __u64 goroutine__begin(struct walker *walker, __u64 *id)
{
#ifndef __TARGET_ARCH_arm64
	const struct go_layout *layout = walker && id ? go_layout__find(walker) : NULL;
	struct registers *registers;
	__u64 statement, fp;

	if (!layout)
		return 0;
	registers = &walker->registers;
	statement = walker__user_word(walker, registers->bx + layout->g_gopc);
	*id = walker__user_word(walker, registers->bx + layout->g_goid);
	fp = registers->bp;
	CLANG_LOOP("unroll")
	for (int i = 0; i < MOST_GO_SPAWN_FRAMES && statement; i++) {
		registers->bp = walker__user_word(walker, fp);
		if (walker__user_word(walker, fp + 8) == statement) {
			registers->ip = statement - 1;
			registers->sp = fp + 16;
			walk__rewind(walker);
			return registers->bx;
		}
		fp = registers->bp;
	}
#else
	(void)walker;
	(void)id;
#endif
	return 0;
}

/*
 * Julia's probe is at jl_new_task(start, donenotify, size). The task has no address yet, but its
 * donenotify is a new object that lives as long as it does.
 */
SEC("uprobe")
int note_task(struct registers *registers)
{
	struct task_struct *task = task__current();
	bool is_go = probe__cookie(registers) == SPAWN_PROBE_GO;
	struct spawn_task_key key = {
		{ FIELD(FIELD(task, group_leader), start_boottime), task__pid(task),
		  (__u32)FIELD(task, self_exec_id) },
		registers__argument(registers, 1),
	};
	__u64 stamp = registers__argument(registers, 0);
	struct walker *walker = spawn__begin(task);

	if (!walker) {
		/* A goroutine's id is never used again, but both of Julia's addresses are. */
		if (!is_go)
			bpf_map_delete_elem(&task_spawns, &key);
		return 0;
	}
	if (is_go)
		key.address = goroutine__begin(walker, &stamp);
	if (!key.address) {
		walker__release(walker);
		return 0;
	}
	spawn__walk(walker, task);
	walker->spawns.stamp = stamp;
	spawn__end(walker, &task_spawns, &key);
	return 0;
}
