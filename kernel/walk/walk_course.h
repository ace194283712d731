/* How a walk starts, starts over and ends. */
#pragma once

#include "kernel/walk/walker.h"

/* What a turn of the walk's loop returns. */
enum {
	WALK_ON,
	WALK_DONE,
	/* These stay within a turn. */
	WALK_UNSURE, /* the next, slower means is to decide */
	WALK_BAD_GUESS,
	WALK_OVER_GAP, /* the step has skipped callers, which is yet to be recorded */
};

INLINE int walk__end(struct walker *walker, enum reason reason)
{
	walker->reason =
		reason == REASON_NONE && walker->frame.after_gap ? REASON_MISSING_FRAMES : reason;
	return WALK_DONE;
}

/*
 * Adds the frame that stands for callers that cannot be found. Only the turn itself can call it: to
 * any other function, the verifier shows no room for frames after the walker.
 */
INLINE int walk__add_gap(struct walker *walker)
{
	struct frame_run *run = walker__next_frames(walker);

	if (!run)
		return walk__end(walker, REASON_DEPTH_LIMIT);
	run->frames[0] = FRAME_GAP;
	walker->depth++;
	walker->frame.after_gap = true;
	return WALK_ON;
}

/* An address in generated code means something only in one process. */
INLINE __u64 walk__cache_key(const struct walker *walker, __u64 frame)
{
	return frame & FRAME_TYPED ? frame ^ walker->version.process << 1 : frame;
}

/* Goes to the innermost frame. */
VERIFIED_ONCE int walk__rewind(struct walker *walker)
{
	struct unwind_frame *frame;

	if (!walker)
		return 0;
	frame = &walker->frame;
	registers__to_frame(&walker->registers, frame);
	frame->known = (__u32)((1ULL << UNWIND_GENERAL_REGISTERS) - 1);
	frame->spilled = 0;
	frame->interrupted = true;
	frame->sp_too_low = frame->after_gap = false;
	frame->pc = registers__pc(&walker->registers);
	/* A system call may be the last instruction of its function. */
	if (registers__in_syscall(&walker->registers))
		frame->pc -= SYSCALL_SIZE;

	walker->depth = walker->guessed_depth = walker->switches = 0;
	walker->size = walker->switch_pc = 0;
	walker->may_rescue = false;
	walker->runtime_guess = 0;
	walker->has_runtime_state = walker->has_guessed = false;
	stack__forget(&walker->stack);
	if (unlikely(walker->uprobe_page))
		walker->return_instance =
			READ_OPTIONAL(struct uprobe_task, walker->uprobe_task, return_instances);
	return 0;
}

/*
 * Follows a step to a lower address. A walk that goes round in a circle must take such steps, so
 * they alone are checked for a repeat: against the 1st, 2nd, 4th, 8th and so on (Brent's method).
 */
INLINE int walk__switch_stacks(struct walker *walker)
{
	const struct unwind_frame *frame = &walker->frame;

	if (frame->pc == walker->switch_pc && frame->value[UNWIND_SP] == walker->switch_sp)
		return walk__end(walker, REASON_BAD_FRAME);
	if (!(walker->switches & (walker->switches + 1))) {
		walker->switch_pc = frame->pc;
		walker->switch_sp = frame->value[UNWIND_SP];
	}
	walker->switches++;
	stack__forget(&walker->stack);
	return WALK_ON;
}

VERIFIED_ONCE int walk__after_step(struct walker *walker, int result)
{
	if (!walker)
		return WALK_DONE;
	switch (result) {
	case UNWIND_STEPPED:
		return WALK_ON;
	case UNWIND_SWITCHED:
		return walk__switch_stacks(walker);
	case UNWIND_AT_ROOT:
		return walk__end(walker, REASON_NONE);
	case UNWIND_UNREADABLE:
		return walk__end(walker, REASON_UNREADABLE_STACK);
	case UNWIND_UNKNOWN_REGISTER:
		if (walker->depth <= walker->exact_depth)
			return walk__end(walker, REASON_UNSUPPORTED_RULE);
		/* Rare enough that walking again costs less than always keeping every register. */
		walker->exact_depth = walker->exact_depth ? MAX_USER_FRAMES : walker->depth;
		walk__rewind(walker);
		return WALK_ON;
	default:
		return walk__end(walker, REASON_BAD_FRAME);
	}
}
