/* After a walk: finds the goroutine or Julia task that the thread runs, and takes its chain. */
#pragma once

#include "kernel/abi/julia.h"
#include "kernel/spawns/chains.h"
#include "kernel/walk/locate.h"

#define GO_MAIN_GOID 1

/* By the id of the program's file. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__type(key, __u32);
	__type(value, struct go_layout);
} go_layouts SEC(".maps");

/* Whose chain a sample gets. */
enum spawns_of {
	SPAWNS_OF_WALKER, /* it has the right one */
	SPAWNS_OF_PROCESS,
};

INLINE void julia_task__find(struct walker *walker, const struct julia_layout *layout,
			     __u64 thread_pointer)
{
	__u64 variable = layout->tls_offset_variable, task, start, low, size;
	__u64 offset = variable ? walker__user_word(walker, variable) : 0;

	/* Any task may run on any thread, so the thread's chain would be a wrong answer. */
	if (!offset || offset == ~0ULL) {
		spawn_chain__clear(&walker->spawns,
				   offset ? SPAWN_ORIGIN_HIDDEN : SPAWN_ORIGIN_UNSEEN);
		return;
	}
	task = walker__user_word(walker, thread_pointer + offset);
	if (!task)
		return;
	task -= layout->task_gcstack;
	start = walker__user_word(walker, task + JULIA_TASK_START);
	/* A thread's root task has no function. */
	if (!start)
		return;
	low = walker__user_word(walker, task + layout->task_stack);
	size = walker__user_word(walker, task + layout->task_stack + 8);
	/* A switch changes the current task first, and then the stack. */
	if (walker->frame.value[UNWIND_SP] - low > size)
		spawn_chain__clear(&walker->spawns, SPAWN_ORIGIN_UNSEEN);
	else
		walker__take_task_spawns(
			walker, walker__user_word(walker, task + JULIA_TASK_DONENOTIFY), start);
}

/* Makes the program's code the current mapping. NULL if it is not Go's. */
INLINE const struct go_layout *go_layout__find(struct walker *walker)
{
	enum reason reason;
	__u32 file_id;

	walker->frame.pc = READ_FIELD(struct mm_struct, walker->search.mm, start_code);
	walker->frame.interrupted = true;
	reason = walker__locate(walker);
	/* It may be a goroutine, whose thread's chain says nothing about it. */
	if (reason == REASON_MAPPING_BUSY)
		spawn_chain__clear(&walker->spawns, SPAWN_ORIGIN_UNSEEN);
	if (reason != REASON_NONE)
		return NULL;
	file_id = walker__mapping(walker)->file.id;
	return bpf_map_lookup_elem(&go_layouts, &file_id);
}

INLINE enum spawns_of goroutine__find(struct walker *walker, const struct go_layout *layout,
				      __u64 thread_pointer)
{
	__u64 g, id, statement;

	if (!layout->g_goid) {
		spawn_chain__clear(&walker->spawns, SPAWN_ORIGIN_UNSEEN);
		return SPAWNS_OF_WALKER;
	}
	g = walker__user_word(walker, thread_pointer + layout->tls_g);
	/* On the scheduler's stack or a signal's, m.curg is the goroutine that the work is for. */
	g = g ? walker__user_word(walker, g + layout->g_m) : 0;
	g = g ? walker__user_word(walker, g + layout->m_curg) : 0;
	statement = g ? walker__user_word(walker, g + layout->g_gopc) : 0;
	/* The goroutine of a call from C has no go statement. */
	if (!statement)
		return SPAWNS_OF_WALKER;
	id = walker__user_word(walker, g + layout->g_goid);
	if (id == GO_MAIN_GOID)
		return SPAWNS_OF_PROCESS;
	if (!walker__take_task_spawns(walker, g, id) && statement - walker->start < walker->size) {
		spawn_chain__clear(&walker->spawns, SPAWN_ORIGIN_NONE);
		spawn_chain__push(&walker->spawns, walker->base + statement - 1);
	}
	return SPAWNS_OF_WALKER;
}

/* Returns an enum spawns_of. For a sleeper it is called again after each page that it lacked. */
VERIFIED_ONCE int walker__find_task(struct walker *walker, __u64 thread_pointer)
{
	const struct process_entry *process;
	const struct go_layout *go;
	struct process_key key;

	if (!walker || !settings.spawn_sites)
		return SPAWNS_OF_WALKER;
	key = walker->process_key;
	process = bpf_map_lookup_elem(&processes, &key);
	if (process && process->runtime == RUNTIME_JULIA) {
		julia_task__find(walker, (const void *)process->description.layout, thread_pointer);
		return SPAWNS_OF_WALKER;
	}
	go = go_layout__find(walker);
	return go ? goroutine__find(walker, go, thread_pointer) : SPAWNS_OF_WALKER;
}

/* Until its exec, a child has the current task of the thread that forked it. */
INLINE void walker__find_task_spawns(struct walker *walker, struct task_struct *task)
{
	struct task_struct *leader;

	if (!settings.spawn_sites || !settings.reads_runtimes)
		return;
	leader = FIELD(task, group_leader);
	if (!(FIELD(leader, flags) & PF_FORKNOEXEC) &&
	    walker__find_task(walker, task__thread_pointer(task)) == SPAWNS_OF_PROCESS)
		spawn_chain__of_thread(&walker->spawns, leader);
}
