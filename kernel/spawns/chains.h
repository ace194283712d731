/* The chains of spawn sites that the kernel keeps, and how a walker gets its thread's. */
#pragma once

#include "kernel/targets/targets.h"
#include "kernel/walk/walker.h"

/* By the address of the task_struct: a thread's id is used again, and may change in exec. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u64);
	__type(value, struct spawn_chain);
} thread_spawns SEC(".maps");

/* Nothing tells us of a task's end. Its entry is overwritten or pushed out. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__type(key, struct spawn_task_key);
	__type(value, struct spawn_chain);
} task_spawns SEC(".maps");

INLINE void spawn_chain__clear(struct spawn_chain *chain, enum spawn_origin origin)
{
	chain->count = 0;
	chain->origin = origin;
}

INLINE void spawn_chain__push(struct spawn_chain *chain, __u64 site)
{
	CLANG_LOOP("unroll")
	for (int i = MOST_SPAWNS - 1; i > 0; i--)
		chain->sites[i] = chain->sites[i - 1];
	chain->sites[0] = site;
	if (chain->count < MOST_SPAWNS)
		chain->count++;
	else
		chain->origin = SPAWN_ORIGIN_CUT;
}

/* A process whose parent is no target is where the profile begins. */
INLINE bool thread__was_spawned(struct task_struct *task)
{
	struct task_struct *parent = FIELD(task, real_parent);

	if (FIELD(task, flags) & PF_KTHREAD)
		return false;
	return FIELD(task, pid) != FIELD(task, tgid) ||
	       target__match(parent, task__pid(parent)) != CGROUP_STATE_OTHER;
}

INLINE void spawn_chain__of_thread(struct spawn_chain *chain, struct task_struct *task)
{
	__u64 key = (__u64)task;
	const struct spawn_chain *found = bpf_map_lookup_elem(&thread_spawns, &key);

	if (found)
		*chain = *found;
	else
		spawn_chain__clear(chain, thread__was_spawned(task) ? SPAWN_ORIGIN_UNSEEN
								    : SPAWN_ORIGIN_NONE);
}

/* Returns false, and leaves an unseen origin, if we did not see this task start. */
INLINE bool walker__take_task_spawns(struct walker *walker, __u64 address, __u64 stamp)
{
	struct spawn_task_key key = { walker->process_key, address };
	const struct spawn_chain *found = bpf_map_lookup_elem(&task_spawns, &key);

	if (found && found->stamp == stamp) {
		walker->spawns = *found;
		/* The entry may have been given to another task during the copy. */
		if (walker->spawns.stamp == stamp &&
		    bpf_map_lookup_elem(&task_spawns, &key) == found)
			return true;
	}
	spawn_chain__clear(&walker->spawns, SPAWN_ORIGIN_UNSEEN);
	return false;
}

/* 0 if it cannot be read. */
VERIFIED_ONCE __u64 walker__user_word(struct walker *walker, __u64 address)
{
	__u64 word = 0;

	if (walker && settings.spawn_sites)
		user__read(walker->stack.remote, &word, sizeof(word), address);
	return word;
}
