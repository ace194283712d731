/*
 * The step from the body of a generated function. Where that has no frame pointer of its own, the
 * register still holds an outer function's, and following it would skip callers.
 */
#pragma once

#include "kernel/walk/frameless.h"
#include "kernel/walk/walk_course.h"

/* A global function takes no struct. */
union shortcut_word {
	struct unwind_shortcut shortcut;
	__u64 word;
};

VERIFIED_ONCE int walk__take_guess(struct walker *walker, __u64 word)
{
	struct unwind_shortcut shortcut = (union shortcut_word){ .word = word }.shortcut;

	if (!walker || (shortcut.kind != UNWIND_FROM_FP && shortcut.kind != UNWIND_FROM_SP) ||
	    unwind_frame__step_guess(&walker->frame, &walker->stack, shortcut) != UNWIND_STEPPED)
		return WALK_BAD_GUESS;
	walker->guessed_depth = walker->depth;
	return WALK_ON;
}

INLINE int walk__step_by_guess(struct walker *walker, struct unwind_shortcut shortcut)
{
	return walk__take_guess(walker, (union shortcut_word){ .shortcut = shortcut }.word);
}

#ifdef UNWIND_LINK_REGISTER

INLINE bool generated__is_one_chain(const struct walker *walker __attribute__((unused)))
{
	return true;
}

INLINE int generated__step(struct walker *walker, __u64 start __attribute__((unused)),
			   __u64 end __attribute__((unused)))
{
	return walk__step_by_guess(walker, UNWIND_FRAME_POINTER_SHORTCUT);
}

#else

#include "kernel/walk/prologues.h"

/* JIT_OF_V8, JIT_OF_HOTSPOT or JIT_OF_BEAM, once its code has been met in the process; or 0. */
INLINE __u32 generated__author(const struct walker *walker)
{
	return rule_cache__find(&walker->rules, walker->version.process);
}

INLINE bool generated__keeps_frame_pointers(const struct walker *walker)
{
	__u32 author = generated__author(walker);

	return author == JIT_OF_V8 || author == JIT_OF_HOTSPOT;
}

/* Whether a frame that was reached by frame pointer needs no look at its code. */
INLINE bool generated__is_one_chain(const struct walker *walker)
{
	return generated__author(walker) == JIT_OF_V8;
}

INLINE int generated__step_by(struct walker *walker, __u32 kind, __u32 slots, bool saves_rbp)
{
	struct unwind_shortcut shortcut = JIT_FROM_SP(slots, saves_rbp ? -2 : 0);

	shortcut.kind = kind;
	return walk__step_by_guess(walker, shortcut);
}

INLINE int generated__follow_frame_pointer(struct walker *walker)
{
	return generated__step_by(walker, UNWIND_FROM_FP, 2, true);
}

INLINE int generated__step_over_gap(struct walker *walker)
{
	return generated__follow_frame_pointer(walker) == WALK_ON ? WALK_OVER_GAP : WALK_BAD_GUESS;
}

INLINE bool generated__frame_pointer(struct walker *walker, __u64 *out)
{
	return unwind_frame__register(&walker->frame, &walker->stack, UNWIND_FP, out) ==
		       UNWIND_STEPPED &&
	       *out - walker->frame.value[UNWIND_SP] <= UNWIND_MAX_GUESSED_FRAME;
}

/* Takes the step if a return address is where it expects one. */
INLINE bool generated__try_size(struct walker *walker, __u32 slots, bool saves_rbp)
{
	__u64 slot = walker->frame.value[UNWIND_SP] + 8ULL * slots - 8;

	return stack__holds_return_address(&walker->stack, slot) &&
	       generated__step_by(walker, UNWIND_FROM_SP, slots, saves_rbp) == WALK_ON;
}

/*
 * .NET runs the rest of a hot loop's method in a new frame below the old one. Its record has the
 * old code's address beside the caller's frame pointer, so the true record is the old frame's.
 */
VERIFIED_ONCE int generated__find_replaced_code(struct walker *walker,
						struct prologue_search *search)
{
	__u64 record;

	if (!walker || !search)
		return false;
	search->start = 0;
	search->end = ~0ULL;
	return generated__frame_pointer(walker, &record) &&
	       unwind_stack__read(&walker->stack, record + 8, &search->pc);
}

/* `slots` is the size of the old frame. */
VERIFIED_ONCE int generated__step_from_osr(struct walker *walker, __u32 slots)
{
	__u64 record, saved, again;

	if (!walker)
		return WALK_DONE;
	if (slots >= 2 && generated__frame_pointer(walker, &record) &&
	    unwind_stack__read(&walker->stack, record, &saved) &&
	    unwind_stack__read(&walker->stack, record + 8ULL * slots, &again) && again == saved)
		return generated__step_by(walker, UNWIND_FROM_FP, 2 + slots, true);
	return generated__step_over_gap(walker);
}

/*
 * For code whose prologue was not found. If the frame record was made by a direct call to some
 * other function that begins with `push rbp`, it is that function's.
 */
VERIFIED_ONCE int generated__record_is_anothers(struct walker *walker,
						const struct prologue_search *search)
{
	__u64 record, address, call, first[2];

	if (!walker || !search || !generated__frame_pointer(walker, &record) ||
	    !unwind_stack__read(&walker->stack, record + 8, &address) ||
	    user__read(walker->stack.remote, &call, sizeof(call), address - sizeof(call)) ||
	    (__u8)(call >> 24) != X86_CALL_DIRECT)
		return false;
	address += (__s32)(call >> 32);
	if ((address >= search->start && address <= search->pc) ||
	    user__read(walker->stack.remote, first, sizeof(first), address))
		return false;
	if ((__u32)first[0] == X86_ENDBR64)
		first[0] = first[0] >> 32 | first[1] << 32;
	/* V8's builtins drop their frame and jump to the function that they have compiled. */
	return (__u8)first[0] == X86_PUSH_RBP && (__u8)(first[0] >> 32) != V8_PUSH_FRAME_TYPE &&
	       (__u8)(first[0] >> 32) != (__u8)V8_PUSH_CONTEXT_AND_FUNCTION;
}

/* In an epilogue or a prologue, part of the frame is not there. The first needs walker->code. */
VERIFIED_ONCE int generated__step_from_pops(struct walker *walker)
{
	struct unwind_shortcut pops;

	if (!walker)
		return false;
	pops = jit_code__among_pops(&walker->code);
	return pops.kind == UNWIND_FROM_SP &&
	       generated__try_size(walker, pops.cfa_slots, pops.fp_slot);
}

VERIFIED_ONCE int generated__step_from_pushes(struct walker *walker, struct prologue_search *search)
{
	return walker && search &&
	       prologue__read_at(walker, search, search->pc) == JIT_UNFINISHED &&
	       generated__try_size(walker, search->prologue.slots, search->prologue.saves_rbp);
}

VERIFIED_ONCE int generated__step_by_prologue(struct walker *walker, struct prologue_search *search)
{
	__u64 record;
	__u32 slots;

	if (!walker || !search)
		return WALK_DONE;
	/* The pushes came after other instructions, and those after `mov rbp, rsp`. */
	if (!search->prologue.saves_rbp && generated__frame_pointer(walker, &record) &&
	    record == walker->frame.value[UNWIND_SP] + 8ULL * search->prologue.slots - 8)
		return generated__follow_frame_pointer(walker);
	/* Among a call's arguments, there is no telling how many have been pushed. */
	if (walker->frame.interrupted && jit_code__is_push(search->next))
		return generated__step_over_gap(walker);
	slots = search->prologue.slots +
		jit_prologue__pushed_arguments(&search->prologue, search->next);
	return generated__try_size(walker, slots, search->prologue.saves_rbp)
		       ? WALK_ON
		       : generated__step_over_gap(walker);
}

/* A pc has one frame, whether it was interrupted or is returned to. */
INLINE __u64 generated__cache_key(const struct walker *walker)
{
	return walk__cache_key(walker, FRAME_GENERATED + walker->frame.pc - 1);
}

VERIFIED_ONCE int generated__has_frame_pointer(const struct walker *walker)
{
	return walker && (generated__keeps_frame_pointers(walker) ||
			  rule_cache__find(&walker->rules, generated__cache_key(walker)) ==
				  PACKED_FRAME_POINTER);
}

/* `kind` is that of the prologue, if it was looked for. */
VERIFIED_ONCE int generated__keep_frame_pointer(struct walker *walker, __u32 kind)
{
	if (!walker)
		return WALK_DONE;
	if (kind == JIT_OF_V8 || kind == JIT_OF_HOTSPOT)
		rule_cache__add(&walker->rules, walker->version.process, kind);
	if ((!walker->frame.interrupted || kind == JIT_FRAME_POINTER) && !walk__lacks_page(walker))
		rule_cache__add(&walker->rules, generated__cache_key(walker), PACKED_FRAME_POINTER);
	return generated__follow_frame_pointer(walker);
}

/* At one of Erlang's roots: see beam.h. */
VERIFIED_ONCE int generated__end_in_beam(struct walker *walker)
{
	if (!walker)
		return WALK_DONE;
	rule_cache__add(&walker->rules, walker->version.process, JIT_OF_BEAM);
	return walk__end(walker, REASON_NONE);
}

/* The frame has been recorded, and is in the mapping from `start` to `end`. */
VERIFIED_ONCE int generated__step(struct walker *walker, __u64 start, __u64 end)
{
	struct prologue_search *search;

	if (!walker)
		return WALK_DONE;
	search = &walker->stack.search;
	search->start = start;
	search->end = end;
	search->pc = walker->frame.pc;
	if (!walker->frame.interrupted && jit_code__is_return_barrier(&walker->code)) {
		walker->depth--; /* no call has made that frame */
		return generated__step_over_gap(walker);
	}
	if (generated__has_frame_pointer(walker))
		return generated__keep_frame_pointer(walker, JIT_NO_PROLOGUE);
	if (walker->frame.interrupted)
		walk__read_code(&walker->code, search->pc, walker->stack.remote);
	search->next = walker->frame.interrupted ? jit_code__past_call(&walker->code)
						 : jit_code__word(&walker->code, 0);
	if (walker->frame.interrupted &&
	    (generated__step_from_pops(walker) || generated__step_from_pushes(walker, search)))
		return WALK_ON;

	prologue__find(walker, search);
	switch (search->kind) {
	case JIT_FRAMELESS:
		return generated__step_by_prologue(walker, search);
	case JIT_OF_DOTNET_OSR:
		if (!generated__find_replaced_code(walker, search))
			return WALK_BAD_GUESS;
		prologue__find(walker, search);
		return generated__step_from_osr(walker, search->kind ? search->prologue.slots : 0);
	case JIT_OF_BEAM:
		return search->pc - search->site < BEAM_SCHEDULER_SIZE
			       ? generated__end_in_beam(walker)
			       : generated__follow_frame_pointer(walker);
	case JIT_NO_PROLOGUE:
		return generated__record_is_anothers(walker, search)
			       ? generated__step_over_gap(walker)
			       : generated__follow_frame_pointer(walker);
	default:
		return generated__keep_frame_pointer(walker, search->kind);
	}
}

#endif
