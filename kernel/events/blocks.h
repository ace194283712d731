/*
 * The sampled blocks that are in use. Each heap that has any is listed too, as a block at address
 * 0, until an exec replaces it: user space drops the blocks of a heap that is not listed.
 */
#pragma once

#include "kernel/abi/alloc.h"
#include "kernel/events/sample.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, struct block_key);
	__type(value, struct allocation_id);
} blocks SEC(".maps");

INLINE struct heap_key task__heap(struct task_struct *task)
{
	struct task_struct *leader = FIELD(task, group_leader);

	return (struct heap_key){ task__pid(task), (__u32)(FIELD(leader, start_boottime) +
							   FIELD(task, self_exec_id)) };
}

INLINE void block__add(struct task_struct *task, __u64 address, const struct allocation_id *id)
{
	struct block_key heap = { task__heap(task), 0 }, block = { heap.heap, address };

	if ((!bpf_map_lookup_elem(&blocks, &heap) &&
	     bpf_map_update_elem(&blocks, &heap, id, BPF_ANY)) ||
	    bpf_map_update_elem(&blocks, &block, id, BPF_ANY))
		tally(TALLY_BLOCKS_REFUSED);
}

INLINE void block__remove(const struct block_key *block)
{
	/* A lookup takes no lock, and nearly always finds nothing. */
	if (bpf_map_lookup_elem(&blocks, block))
		bpf_map_delete_elem(&blocks, block);
}

INLINE void block__free(struct task_struct *task, __u64 address)
{
	if (address)
		block__remove(&(struct block_key){ task__heap(task), address });
}

SEC("tp_btf/sched_process_exec")
int drop_heap(__u64 *arguments)
{
	struct block_key old = { task__heap((void *)arguments[0]), 0 };

	/* The exec is counted already. */
	old.heap.generation--;
	block__remove(&old);
	return 0;
}
