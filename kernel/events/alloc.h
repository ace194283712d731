/*
 * The alloc event: uprobes on an allocator's functions. Each call is sampled on its own, with odds
 * of its size to the interval. One that the allocator made itself shows that in its stack, and user
 * space drops it; one that the allocator made by a jump does not, and is recognised here.
 */
#pragma once

#include "kernel/abi/alloc.h"
#include "kernel/events/sample.h"

/* No larger request can succeed. */
#define LARGEST_ALLOCATION (1ULL << 47)

#define ALLOC_INTERVAL (settings.periods[EVENT_ALLOC])
#define FOLLOWS_BLOCKS (settings.events & EVENT_BIT(EVENT_INUSE))

struct last_call {
	__u64 sp, return_address, size, rank;
};

struct open_call_key {
	__u64 tid, sp;
};

struct open_call {
	__u64 time;
	__u64 result_at; /* for posix_memalign, else 0 */
};

/* By thread: its last call of a function that may tail-call another, as operator new[] does. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__type(key, __u32);
	__type(value, struct last_call);
} last_calls SEC(".maps");

/* Sampled calls that have not returned. One that throws never does. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__type(key, struct open_call_key);
	__type(value, struct open_call);
} open_calls SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, struct block_key);
	__type(value, struct allocation_id);
} blocks SEC(".maps");

WALKER_MAP(alloc_walkers);

/* A jump leaves sp and the return address as they were, unless a return probe has replaced it. */
INLINE bool call__came_by_jump(const struct registers *registers, struct task_struct *task,
			       __u64 size, __u64 rank)
{
	__u32 tid = FIELD(task, pid);
	const struct last_call *last = bpf_map_lookup_elem(&last_calls, &tid);
	struct last_call call = { .sp = registers->sp, .size = size, .rank = rank };
	bool jumped = last && last->sp == call.sp && last->size == size && last->rank > rank;

	if (jumped || rank)
		call.return_address = registers__return_address(registers);
	if (jumped && call.return_address != last->return_address)
		jumped = call.return_address ==
			 FIELD(FIELD(FIELD(task, mm), uprobes_state.xol_area), vaddr);
	if (rank)
		bpf_map_update_elem(&last_calls, &tid, &call, BPF_ANY);
	else if (jumped)
		bpf_map_delete_elem(&last_calls, &tid);
	return jumped;
}

INLINE __u64 call__product(__u64 count, __u64 size)
{
	return size && count >= LARGEST_ALLOCATION / size ? LARGEST_ALLOCATION : count * size;
}

INLINE __u64 call__size(const struct registers *registers, enum allocator_call call)
{
	__u64 first = registers__argument(registers, 0), second = registers__argument(registers, 1),
	      third = registers__argument(registers, 2);

	switch (call) {
	case CALL_MALLOC:
		return first;
	case CALL_CALLOC:
		return call__product(first, second);
	case CALL_REALLOC:
	case CALL_MEMALIGN:
		return second;
	case CALL_REALLOCARRAY:
		return call__product(second, third);
	case CALL_POSIX_MEMALIGN:
		return third;
	default:
		return 0;
	}
}

INLINE bool call__is_drawn(__u64 size)
{
	__u64 random = bpf_get_prandom_u32();

	if (ALLOC_INTERVAL >> 22)
		random = random << 32 | bpf_get_prandom_u32();
	return random % ALLOC_INTERVAL < size;
}

INLINE struct walker *alloc_walkers__claim(void)
{
	struct walker *walker = walkers__claim(&alloc_walkers, ALLOC_WALKERS_PER_CPU);

	if (!walker)
		tally(TALLY_LOST_SAMPLES);
	return walker;
}

INLINE void call__sample(const struct registers *registers, struct task_struct *task, __u64 size,
			 enum allocator_call call)
{
	__u32 pid = task__pid(task);
	enum cgroup_state match = target__match(task, pid);
	struct walker *walker = match == CGROUP_STATE_OTHER ? NULL : alloc_walkers__claim();

	if (!walker)
		return;
	sample__begin(walker, task, pid, EVENT_ALLOC, match);
	walker->record.weight = size;
	sample__add_user_frames(walker, task, BUDGET_BURST);
	if (sample__send(walker) && FOLLOWS_BLOCKS) {
		struct open_call_key key = { FIELD(task, pid), registers->sp };
		struct open_call open = { .time = walker->record.time };

		if (call == CALL_POSIX_MEMALIGN)
			open.result_at = registers__argument(registers, 0);
		bpf_map_update_elem(&open_calls, &key, &open, BPF_ANY);
	}
	walker__release(walker);
}

/* `sp` is as it was at the call's first instruction. */
INLINE void call__returned(struct task_struct *task, __u64 sp, __u64 result)
{
	struct open_call_key key = { FIELD(task, pid), sp };
	const struct open_call *open = bpf_map_lookup_elem(&open_calls, &key);
	struct block_key block = { .address = result };
	struct allocation_id id;

	if (!open)
		return;
	id = (struct allocation_id){ task__tid(task), open->time };
	if (open->result_at) {
		block.address = 0;
		if (!(int)result)
			bpf_probe_read_user(&block.address, 8, (void *)open->result_at);
	}
	bpf_map_delete_elem(&open_calls, &key);
	block.pid = task__pid(task);
	if (block.address && bpf_map_update_elem(&blocks, &block, &id, BPF_ANY))
		tally(TALLY_BLOCKS_REFUSED);
}

INLINE void block__free(struct task_struct *task, __u64 address)
{
	struct block_key block = { task__pid(task), address };

	/* A lookup takes no lock, and nearly always finds nothing. */
	if (address && bpf_map_lookup_elem(&blocks, &block))
		bpf_map_delete_elem(&blocks, &block);
}

SEC("uprobe")
int note_call(struct registers *registers)
{
	struct task_struct *task = task__current();
	__u64 cookie = bpf_get_attach_cookie(registers), rank = PROBE_RANK(cookie), size;
	enum allocator_call call = PROBE_CALL(cookie);
	__u64 pointer = registers__argument(registers, 0);

	if (!sampling)
		return 0;
	tally(TALLY_ALLOCATOR_CALLS);
	if (FOLLOWS_BLOCKS && call == CALL_RETURN)
		call__returned(task, registers->sp, registers__result(registers));
	if (FOLLOWS_BLOCKS &&
	    (call == CALL_FREE || call == CALL_REALLOC || call == CALL_REALLOCARRAY))
		block__free(task, pointer);
	if (call == CALL_REALLOC && pointer)
		rank = 0;
	size = call__size(registers, call);
	if (size && size < LARGEST_ALLOCATION && !call__came_by_jump(registers, task, size, rank) &&
	    call__is_drawn(size))
		call__sample(registers, task, size, call);
	return 0;
}

SEC("uretprobe")
int note_return(struct registers *registers)
{
	if (!sampling)
		return 0;
	tally(TALLY_ALLOCATOR_CALLS);
	call__returned(task__current(), registers->sp - RETURN_SIZE, registers__result(registers));
	return 0;
}
