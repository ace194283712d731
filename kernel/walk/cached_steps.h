/* The common case: runs of frames whose steps fit the rule cache. */
#pragma once

#include "kernel/walk/guess.h"
#include "kernel/walk/tables.h"

/* With so many lookups a walk, reading the whole rule cache first beats waiting for each. */
#define LOOKUPS_WORTH_WARMING 18
#define WALKS_AVERAGED 4

/* Before a walk that may find the CPU's caches cold. `lookups` is a moving sum. */
INLINE void walk__warm_rules(struct walker *walker)
{
	if (walker->lookups >= WALKS_AVERAGED * LOOKUPS_WORTH_WARMING)
		rule_cache__warm(&walker->rules);
	walker->lookups -= walker->lookups / WALKS_AVERAGED;
}

/*
 * For the current mapping. A frame ^ key_mask is its key in the cache. chain_mask is PACKED_GUESS
 * if all frames here that were reached by frame pointer keep one too, and otherwise 0.
 */
INLINE void walk__prepare_keys(struct walker *walker)
{
	walker->key_mask = walker->chain_mask = 0;
	if (walker->base != FRAME_GENERATED)
		return;
	walker->key_mask = walk__cache_key(walker, FRAME_GENERATED) ^ FRAME_GENERATED;
	walker->chain_mask = generated__is_one_chain(walker) ? PACKED_GUESS : 0;
}

/*
 * Returns whether a run can go on at an address outside the current mapping. It neither enters a
 * runtime's code nor leaves it: a runtime's step takes all frames of its run for its own.
 */
VERIFIED_ONCE int walk__follow_to_mapping(struct walker *walker, __u64 address)
{
	if (!walker || walker->in_runtime || walker->uprobe_page ||
	    !walker__find_recent_mapping(walker, address))
		return false;
	walker__enter_mapping(walker, address);
	walk__prepare_keys(walker);
	return !walker->in_runtime;
}

/* Looks up a frame of the current mapping in its table. Caches the step, and returns it. */
VERIFIED_ONCE int walk__learn_step(struct walker *walker, __u64 frame)
{
	const struct file_entry *file;
	__u32 packed;

	if (!walker || walker->base == FRAME_GENERATED)
		return PACKED_NOTHING;
	file = &walker__mapping(walker)->file;
	packed = shortcut__pack(table__shortcut(file, table__find_rule(file, FRAME_OFFSET(frame))));
	if (packed)
		rule_cache__insert(&walker->rules, frame, packed);
	return (int)packed;
}

/* PACKED_NOTHING if it takes slower means. */
INLINE __u64 walk__find_step(struct walker *walker, __u64 key)
{
	__u64 packed;

	walker->lookups++;
	packed = rule_cache__find(&walker->rules, key);
	return likely(packed) ? packed : (__u32)walk__learn_step(walker, key);
}

/* The frame pointer; 0 if it is unknown, or was saved outside the window. No cached step takes 0.
 */
INLINE __u64 walk__frame_pointer(const struct walker *walker)
{
	const struct unwind_frame *state = &walker->frame;
	__u64 value = state->value[UNWIND_FP], offset = value - walker->stack.start;

	if (!(state->known & UNWIND_BIT(UNWIND_FP)))
		return 0;
	if (!(state->spilled & UNWIND_BIT(UNWIND_FP)))
		return value;
	return offset < walker->stack.size ? window__word(&walker->stack, offset) : 0;
}

/* After a run in which it was last saved at that offset in the window; or never, with 0. */
INLINE void walk__set_frame_pointer(struct walker *walker, __u64 offset)
{
	struct unwind_frame *state = &walker->frame;

	if (!offset)
		return;
	state->value[UNWIND_FP] = window__word(&walker->stack, offset);
	state->known |= UNWIND_BIT(UNWIND_FP);
	state->spilled = 0;
}

/* A run ends with its page of the stack, so that the next begins where it did in the last walk. */
INLINE __u64 walk__top_of_run(const struct walker *walker)
{
	__u64 page_end = ((walker->frame.value[UNWIND_SP] - 1) | (SMALLEST_PAGE - 1)) + 1;
	__u64 top = page_end - walker->stack.start;

	return top < walker->stack.size ? top : walker->stack.size;
}

/*
 * What unwind_frame__step_shortcut does, for up to `most` return addresses and for as long as each
 * frame lies in the window. `packed` is the step before. `top` is the stack pointer's offset in it.
 */
INLINE int walk__run_in_window(struct walker *walker, __u64 *frames, __u64 most, __u64 packed)
{
	struct unwind_frame *state = &walker->frame;
	const struct unwind_stack *stack = &walker->stack;
	struct trail_step *trail = walker->trails[trail__number(state->value[UNWIND_SP])];
	volatile struct run_state *run = &walker->run;
	__u64 address = state->pc - 1, top = state->value[UNWIND_SP] - stack->start, steps = 0;

	if (top % 8 || top > stack->size)
		return WALK_ON;
	run->most_steps = most;
	run->most_top = walk__top_of_run(walker);
	run->first_fp = walk__frame_pointer(walker);
	run->fp_at = 0;
	CLANG_LOOP("clang loop unroll(disable)")
	for (; steps < FRAMES_PER_RUN - 1 && steps < run->most_steps; steps++, frames++, trail++) {
		__u64 key, cfa, fp_bytes, saves_fp, saved;

		/* Or the compiler keeps more counters, and not in registers. */
		barrier_var(steps);
		barrier_var(frames);
		barrier_var(trail);
		if (unlikely(address - walker->start >= walker->size) &&
		    !walk__follow_to_mapping(walker, address))
			break;
		key = walker->base + address;
		*frames = key;
		key ^= walker->key_mask;
		if (unlikely(packed & walker->chain_mask)) {
			packed = PACKED_FRAME_POINTER;
		} else if (trail->key == key) {
			packed = trail->packed;
		} else {
			trail->key = key;
			trail->packed = packed = walk__find_step(walker, key);
			if (unlikely(!packed)) {
				trail->key = 0;
				break;
			}
		}
		cfa = top;
		if (packed & PACKED_FROM_FP) {
			saved = run->fp_at;
			cfa = (saved ? window__word(stack, saved) : run->first_fp) - stack->start;
			if (unlikely(packed == PACKED_ROOT || cfa < top || cfa > run->most_top ||
				     cfa % 8))
				break;
		}
		cfa += 8 * (packed & PACKED_SLOT_MASK);
		fp_bytes = 8 * (packed >> PACKED_SLOT_BITS & PACKED_SLOT_MASK);
		if (unlikely(cfa > run->most_top || cfa <= fp_bytes))
			break;
		if (unlikely(packed & PACKED_GUESS)) {
			if (UNWIND_RECORD_FLOATS)
				break;
			walker->guessed_depth = walker->depth + steps + 1;
		}
		top = cfa;
		address = window__word(stack, UNWIND_RECORD_FLOATS ? top - fp_bytes + 8 : top - 8);
		address = UNWIND_CODE_ADDRESS(address) - 1;
		/* Whether it saves the frame pointer is a coin toss: no branch. */
		saves_fp = -fp_bytes;
		barrier_var(saves_fp);
		saves_fp = (__s64)saves_fp >> 63;
		barrier_var(saves_fp);
		saved = run->fp_at;
		run->fp_at = saved ^ ((saved ^ (top - fp_bytes)) & saves_fp);
	}
	barrier_var(steps);
	barrier_var(packed);
	walker->depth += steps;
	state->pc = address + 1;
	state->value[UNWIND_SP] = stack->start + top;
	walk__set_frame_pointer(walker, run->fp_at);
	if (packed != PACKED_ROOT)
		return packed ? WALK_ON : WALK_UNSURE;
	walker->depth++;
	return walk__end(walker, REASON_NONE);
}

/* Returns WALK_UNSURE at a frame of the current mapping that the cache cannot step from. */
VERIFIED_ONCE int walk__take_cached_steps(struct walker *walker, struct frame_run *run)
{
	struct unwind_frame *state;
	enum unwind_result result;
	__u32 packed;

	if (!walker || !run || walker->depth < walker->exact_depth)
		return WALK_UNSURE;
	state = &walker->frame;
	run->frames[0] = walker->base + unwind_frame__lookup_pc(state);
	walk__prepare_keys(walker);
	packed = walker->chain_mask && walker->guessed_depth == walker->depth
			 ? PACKED_FRAME_POINTER
			 : walk__find_step(walker, run->frames[0] ^ walker->key_mask);
	if (!packed || ((packed & PACKED_GUESS) && state->interrupted))
		return WALK_UNSURE;
	walker->depth++;
	if (packed == PACKED_ROOT)
		return walk__end(walker, REASON_NONE);

	/* The first step moves the window to where the others are. */
	if (packed & PACKED_GUESS) {
		if (walk__step_by_guess(walker, shortcut__unpack(packed)) != WALK_ON)
			return WALK_BAD_GUESS;
	} else {
		result = unwind_frame__step_shortcut(state, &walker->stack,
						     shortcut__unpack(packed));
		if (unlikely(result != UNWIND_STEPPED))
			return walk__after_step(walker, result);
	}
	return state->sp_too_low ? WALK_ON
				 : walk__run_in_window(walker, run->frames + 1,
						       settings.max_depth - walker->depth, packed);
}
