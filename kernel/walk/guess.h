/* The step from code that has no rule: generated code, and files without unwind data. */
#pragma once

#include "kernel/walk/beam.h"
#include "kernel/walk/generated.h"
#include "kernel/walk/interpreter_jit.h"
#include "kernel/walk/pcre.h"

#ifdef UNWIND_LINK_REGISTER
#ifdef BASELINE
/* The loop is too long to verify at each call. Returns sp_change << 32 | kind. */
VERIFIED_ONCE __u64 walk__find_landmark(const struct jit_code *code, __s32 sp_change, __u32 first)
{
	struct jit_landmark landmark = { .sp_change = sp_change };

	if (code)
		jit_landmark__read_on(&landmark, code, first);
	return (__u64)(__u32)landmark.sp_change << 32 | landmark.kind;
}
#endif

VERIFIED_ONCE_IF_ABLE int walk__read_on(struct jit_landmark *landmark, const struct jit_code *code,
					__u32 first)
{
	if (!landmark || !code)
		return 0;
#ifdef BASELINE
	__u64 found = walk__find_landmark(code, landmark->sp_change, first);

	landmark->kind = (__u32)found;
	landmark->sp_change = (__s32)(found >> 32);
#else
	jit_landmark__read_on(landmark, code, first);
#endif
	return 0;
}
#endif

VERIFIED_ONCE_IF_ABLE int walk__decode(const struct jit_code *code, bool interrupted,
				       struct unwind_shortcut *out)
{
	if (code && out)
		*out = jit_code__shortcut(code, interrupted);
	return 0;
}

/* The caller's sp is not known, but no frame of V8's needs it. */
INLINE int walk__step_by_register(struct walker *walker, __u32 number)
{
	struct unwind_frame *frame = &walker->frame;
	__u64 pc;

	if (unwind_frame__register(frame, &walker->stack, number, &pc) != UNWIND_STEPPED)
		return WALK_BAD_GUESS;
	frame->known &= UNWIND_BIT(UNWIND_SP) | UNWIND_BIT(UNWIND_FP);
	unwind_frame__enter(frame, pc, frame->value[UNWIND_SP], false);
	walker->guessed_depth = walker->depth;
	return WALK_ON;
}

/* For code without a rule. Returns WALK_UNSURE if the code around the pc does not settle it. */
VERIFIED_ONCE int walk__guess(struct walker *walker, __u64 key)
{
	struct unwind_shortcut shortcut = UNWIND_FRAME_POINTER_SHORTCUT;
	struct unwind_frame *frame;
	bool checked;

	if (!walker)
		return WALK_DONE;
	frame = &walker->frame;
	checked = walker->base == FRAME_GENERATED && !generated__is_one_chain(walker);
	if (frame->interrupted || checked || walker->guessed_depth + 1 != walker->depth) {
		/* glibc's loader has no rule at its entry. */
		if (walker->base != FRAME_GENERATED &&
		    frame->value[UNWIND_SP] ==
			    READ_FIELD(struct mm_struct, walker->search.mm, start_stack))
			return walk__end(walker, REASON_NONE);
		walk__read_code(&walker->code, frame->pc, walker->stack.remote);
		walk__decode(&walker->code, frame->interrupted, &shortcut);
		if ((frame->interrupted || checked) && shortcut.kind == UNWIND_FROM_FP)
			return WALK_UNSURE;
		if (!frame->interrupted && shortcut.kind >= UNWIND_FROM_SP &&
		    shortcut__pack(shortcut))
			rule_cache__add(&walker->rules, key,
					shortcut__pack(shortcut) | PACKED_GUESS);
	}
	if (shortcut.kind == UNWIND_ROOT)
		return walk__end(walker, REASON_NONE);
#ifdef JIT_IN_REGISTER
	if (shortcut.kind == JIT_IN_REGISTER)
		return walk__step_by_register(walker, shortcut.ra_slot);
#endif
	return walk__step_by_guess(walker, shortcut);
}

/* Ends a walk whose guess has failed, unless it is in Erlang or a regular expression. */
VERIFIED_ONCE int walk__rescue(struct walker *walker)
{
	int next = beam__rescue(walker);

	if (!walker || next != WALK_BAD_GUESS)
		return next;
	/* It keeps its subroutines' return addresses on top of the stack, which can add a frame. */
	if (walker->depth > 2 || !walker->may_rescue)
		return walk__end(walker, REASON_NO_UNWIND_INFO);
	walk__rewind(walker);
	walker->depth = 1;
	if (walk__step_by_guess(walker, pcre__shortcut(&walker->frame, &walker->stack)) == WALK_ON)
		return WALK_ON;
	if (!interpreter_jit__find_caller(walker))
		return walk__end(walker, REASON_NO_UNWIND_INFO);
	walk__rewind(walker);
	return WALK_ON;
}

/* For an interrupted frame. Returns WALK_UNSURE in the body of a generated function. */
VERIFIED_ONCE int walk__step_by_top(struct walker *walker)
{
	struct unwind_shortcut shortcut;

	if (!walker)
		return WALK_DONE;
	walker->may_rescue = walker->base == FRAME_GENERATED;
	shortcut = walker__guess_by_top(walker);
	if (shortcut.kind == UNWIND_NONE)
		return walk__end(walker, REASON_MAPPING_BUSY);
	return walker->may_rescue && shortcut.kind == UNWIND_FROM_FP
		       ? WALK_UNSURE
		       : walk__step_by_guess(walker, shortcut);
}

/*
 * Follows a walk__guess that was unsure. It is part of the turn itself: finding a mapping or a
 * prologue takes all the call depth that BPF allows.
 */
INLINE int walk__guess_by_top(struct walker *walker)
{
	__u64 start = walker->start, end = start + walker->size;
	int next = walker->frame.interrupted ? walk__step_by_top(walker) : WALK_UNSURE;

	if (next == WALK_UNSURE)
		next = generated__step(walker, start, end);
	if (likely(next != WALK_OVER_GAP))
		return next;
	next = walk__add_gap(walker);
	walker->guessed_depth = walker->depth;
	return next;
}
