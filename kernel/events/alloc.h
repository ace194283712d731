/*
 * The alloc event: uprobes on an allocator's functions. Each call is sampled on its own, with odds
 * of its size to the interval. One that the allocator made itself shows that in its stack, and user
 * space drops it; one that the allocator made by a jump does not, and is recognised here.
 * User space chooses each probe's instruction, and says in its cookie what to read there.
 */
#pragma once

#include "kernel/abi/alloc.h"
#include "kernel/compat/cookies.h"
#include "kernel/events/blocks.h"
#include "kernel/events/julia_pools.h"
#include "kernel/events/sample.h"

/* No larger request can succeed. */
#define LARGEST_ALLOCATION (1ULL << 47)

#define ALLOC_INTERVAL (settings.periods[EVENT_ALLOC])
#define FOLLOWS_BLOCKS (settings.events & EVENT_BIT(EVENT_INUSE))

/* The frames of the unprobed wrappers between a jump and the next probe take less than this. */
#define LARGEST_WRAPPER_FRAMES 4096

/* With a rank of 0 the jump was seen, and only `sp` is set. */
struct last_call {
	__u64 sp, return_address, size, rank;
};

/* By thread: its last call, if that has jumped to another allocator function or may have. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__type(key, __u32);
	__type(value, struct last_call);
} last_calls SEC(".maps");

/* The return addresses of calls whose probe is_noted. A later call with the same sp replaces one.
 */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__type(key, struct open_call_key);
	__type(value, __u64);
} noted_calls SEC(".maps");

/* By thread: its CPU time at the start of its span. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__type(key, __u32);
	__type(value, __u64);
} timed_threads SEC(".maps");

/* Sampled calls that have not returned. One that throws never does. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__type(key, struct open_call_key);
	__type(value, struct open_call);
} open_calls SEC(".maps");

WALKER_MAP(alloc_walkers);

/* The verifier allows only fixed offsets into a program's context. */
INLINE __u64 registers__word(const struct registers *registers, __u64 index)
{
	__u64 word;

	bpf_probe_read_kernel(&word, sizeof(word), (const __u64 *)registers + index);
	return word;
}

/* Whether the call continues the thread's last one. If so, *outer_sp is that one's. */
INLINE bool call__came_by_jump(const struct registers *registers, struct task_struct *task,
			       struct last_call call, __u64 *outer_sp)
{
	__u32 tid = FIELD(task, pid);
	const struct last_call *last = bpf_map_lookup_elem(&last_calls, &tid);
	bool jumped = false;

	if (last || call.rank)
		call.return_address = registers__return_address(registers, call.sp);
	if (last) {
		*outer_sp = last->sp;
		if (!last->rank)
			jumped = last->sp - call.sp < LARGEST_WRAPPER_FRAMES;
		else /* a jump leaves sp and the return address as they were */
			jumped = last->sp == call.sp && last->size == call.size &&
				 last->return_address == call.return_address &&
				 last->rank > call.rank;
	}
	if (call.rank)
		bpf_map_update_elem(&last_calls, &tid, &call, BPF_ANY);
	else if (last)
		bpf_map_delete_elem(&last_calls, &tid);
	return jumped;
}

APART_IN_BASELINE void call__note(const struct registers *registers, struct task_struct *task,
				  __u64 sp)
{
	struct open_call_key key = { task__pid(task), sp };
	__u64 return_address = registers__return_address(registers, sp);
	const __u64 *noted = bpf_map_lookup_elem(&noted_calls, &key);

	if (!noted || *noted != return_address)
		bpf_map_update_elem(&noted_calls, &key, &return_address, BPF_ANY);
}

/* Whether the call with this sp began in an allocator function. It is then forgotten. */
INLINE bool call__take_note(const struct registers *registers, struct task_struct *task, __u64 sp)
{
	struct open_call_key key = { task__pid(task), sp };
	const __u64 *noted = bpf_map_lookup_elem(&noted_calls, &key);

	if (!noted || *noted != registers__return_address(registers, sp))
		return false;
	bpf_map_delete_elem(&noted_calls, &key);
	return true;
}

INLINE __u64 call__product(__u64 count, __u64 size)
{
	return size && count >= LARGEST_ALLOCATION / size ? LARGEST_ALLOCATION : count * size;
}

INLINE __u64 call__size(const struct registers *registers, union probe_cookie cookie, __u64 first)
{
	enum allocator_call call = cookie.call;
	__u64 second = call == CALL_MALLOC ? 0 : registers__word(registers, cookie.second);
	__u64 third = call == CALL_MALLOC ? 0 : registers__word(registers, cookie.third);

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
	case CALL_WORDS:
		return call__product(first, sizeof(__u64));
	case CALL_JULIA_POOL:
		return (__u32)first;
	case CALL_JULIA_OBJECT:
		return julia__pooled_size(first);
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

/* `sp` is 0 for a call whose block is not to be followed. */
INLINE void call__sample(struct task_struct *task, __u64 sp, __u64 size, __u64 result_at)
{
	__u32 pid = task__pid(task);
	enum cgroup_state match = target__match(task, pid);
	struct walker *walker = match == CGROUP_STATE_OTHER ? NULL : alloc_walkers__claim();

	if (!walker)
		return;
	sample__begin(walker, task, pid, EVENT_ALLOC, match);
	walker->record.weight = size;
	sample__add_user_frames(walker, task, BUDGET_BURST);
	if (sample__send(walker) && FOLLOWS_BLOCKS && sp) {
		struct open_call_key key = { pid, sp };
		struct open_call open = { walker->record.tid, walker->record.time, result_at };

		bpf_map_update_elem(&open_calls, &key, &open, BPF_ANY);
		tally(TALLY_CALLS_OPENED);
	}
	walker__release(walker);
}

/* A call that jumped to a wrapper gets its result from the function that the wrapper calls. */
APART_IN_BASELINE void call__move(struct task_struct *task, __u64 from, __u64 to)
{
	struct open_call_key old = { task__pid(task), from }, new = { old.pid, to };
	const struct open_call *found = bpf_map_lookup_elem(&open_calls, &old);
	struct open_call open;

	if (!found)
		return;
	open = *found;
	bpf_map_update_elem(&open_calls, &new, &open, BPF_ANY);
	bpf_map_delete_elem(&open_calls, &old);
}

/* An earlier call with this sp has left unseen, and must not take the new one's result. */
INLINE void call__forget(struct task_struct *task, __u64 sp)
{
	struct open_call_key key = { task__pid(task), sp };

	if (bpf_map_lookup_elem(&open_calls, &key))
		bpf_map_delete_elem(&open_calls, &key);
}

INLINE void call__close(const struct registers *registers, struct task_struct *task,
			union probe_cookie cookie, __u64 sp)
{
	struct open_call_key key = { task__pid(task), sp };
	const struct open_call *open = bpf_map_lookup_elem(&open_calls, &key);
	struct allocation_id id;
	__u64 result = 0, address = 0;

	if (!open || (open->result_at && cookie.exit != EXIT_RETURN))
		return;
	id = (struct allocation_id){ open->tid, open->time };
	if (cookie.exit != EXIT_FAILURE_AHEAD)
		result = registers__word(registers, cookie.result) + cookie.result_offset * 8ULL;
	if (!open->result_at)
		address = result;
	else if (!(int)result && bpf_probe_read_user(&address, 8, (void *)open->result_at))
		return;
	tally(TALLY_CALLS_CLOSED);
	bpf_map_delete_elem(&open_calls, &key);
	if (address)
		block__add(task, address, &id);
}

INLINE void call__begin(const struct registers *registers, struct task_struct *task,
			union probe_cookie cookie)
{
	enum allocator_call call = cookie.call;
	__u64 first = registers__word(registers, cookie.first), outer_sp = 0;
	struct last_call this = { .sp = registers->sp + cookie.depth * 8ULL, .rank = cookie.rank };

	if (FOLLOWS_BLOCKS &&
	    (call == CALL_FREE || call == CALL_REALLOC || call == CALL_REALLOCARRAY))
		block__free(task, first);
	if (call == CALL_FREE_HEAP)
		tally(TALLY_HEAPS_FREED);
	if (allocator_call__only_frees(call))
		return;
	if (cookie.is_noted)
		call__note(registers, task, this.sp);
	if (call == CALL_REALLOC && first)
		this.rank = 0;
	this.size = call__size(registers, cookie, first);
	if (call__came_by_jump(registers, task, this, &outer_sp)) {
		if (FOLLOWS_BLOCKS && outer_sp != this.sp) {
			call__forget(task, this.sp);
			call__move(task, outer_sp, this.sp);
		}
		return;
	}
	if (FOLLOWS_BLOCKS)
		call__forget(task, this.sp);
	if (this.size < LARGEST_ALLOCATION && call__is_drawn(this.size))
		call__sample(task, allocator_call__is_collected(call) ? 0 : this.sp, this.size,
			     call == CALL_POSIX_MEMALIGN ? first : 0);
}

APART_IN_BASELINE void call__end(const struct registers *registers, struct task_struct *task,
				 union probe_cookie cookie)
{
	__u64 sp = registers->sp, fp = registers__frame_pointer(registers);
	__u32 tid = FIELD(task, pid);

	if (cookie.condition && !registers__meet(registers, cookie.condition))
		return;
	/* Or the compiler chooses between two offsets into the context, and loads once. */
	barrier_var(sp);
	barrier_var(fp);
	sp = (cookie.frame_from_fp ? fp : sp) + cookie.frame * 8ULL;
	if (cookie.exit == EXIT_SHARED_HANDOVER && !call__take_note(registers, task, sp))
		return;
	if (cookie.exit == EXIT_HANDOVER || cookie.exit == EXIT_SHARED_HANDOVER)
		bpf_map_update_elem(&last_calls, &tid, &(struct last_call){ .sp = sp }, BPF_ANY);
	else if (FOLLOWS_BLOCKS)
		call__close(registers, task, cookie, sp);
}

/* The CPU time between traps tells user space what share of it they take. */
INLINE void thread__end_span(struct task_struct *task)
{
	__u32 tid = FIELD(task, pid), which = TALLY_TIMED_CPU;
	__u64 now = FIELD(task, se.sum_exec_runtime);
	__u64 *start = bpf_map_lookup_elem(&timed_threads, &tid);
	__u64 *sum = bpf_map_lookup_elem(&tallies, &which);

	if (!start) {
		bpf_map_update_elem(&timed_threads, &tid, &now, BPF_ANY);
		return;
	}
	/* A new thread may have an old one's id. */
	if (sum && now >= *start) {
		counter__add(sum, now - *start);
		tally(TALLY_TIMED_SPANS);
	}
	*start = now;
}

SEC("uprobe")
int note_call(struct registers *registers)
{
	struct task_struct *task = task__current();
	union probe_cookie cookie = { .bits = probe__cookie(registers) };

	if (!sampling && !cookie.is_trial)
		return 0;
	if (!cookie.is_trial)
		tally(cookie.is_stepped ? TALLY_STEPPED_TRAPS : TALLY_EMULATED_TRAPS);
	if (bpf_get_prandom_u32() % TRAPS_PER_TIMED_SPAN == 0 && !cookie.is_trial)
		thread__end_span(task);
	if (cookie.call)
		call__begin(registers, task, cookie);
	if (cookie.exit)
		call__end(registers, task, cookie);
	return 0;
}
