/*
 * Perl's own stack. Each sub, eval, loop and block that is running has a context, which holds the
 * statement that began it. The innermost statement is PL_curcop.
 */
#pragma once

#include "kernel/runtimes/perl_lines.h"
#include "kernel/runtimes/perl_names.h"
#include "kernel/runtimes/perl_threads.h"

/* The depth limits only frames. This also limits blocks, and stacks that go round in a circle. */
#define MOST_PERL_TURNS (1 << 19)

INLINE bool perl__end_call(struct walker *walker, enum perl_ending ending)
{
	__u64 *words = interpreter__next_words(walker);
	bool may_pause = ending == PERL_PAUSABLE_CALL_ENDS && walker->interpreted.depth == 1;

	if (likely(ending == PERL_CALL_GOES_ON))
		return true;
	if (!words)
		return false;
	*words = may_pause ? PAUSABLE_CALL_END(RUNTIME_PERL) : CALL_END(RUNTIME_PERL);
	walker->interpreted.added_words++;
	return true;
}

/* Adds the frame that the last step has found, at walk->statement. */
INLINE int perl__add_frame(struct walker *walker)
{
	struct perl_walk *walk;
	__u64 key;
	__u32 line;

	walk = PERL_WALK(walker);
	if (walk->stash != walk->named_stash)
		perl__meet_package(walker);
	object__read(walker, PERL_CONTEXT_COPY, PERL_COP_SEQUENCE + 4, walk->statement);
	key = walker->interpreted.digest = perl__key(walker, walk);
	interpreter__excuse_faults(walker);
	if (!perl__find_line(walker, walk, key, &line))
		return WALK_ON;
	if (!interpreter__add_frame(walker, RUNTIME_PERL, key, line) ||
	    !perl__end_call(walker, walk->ending))
		return interpreter__end(walker, REASON_DEPTH_LIMIT);
	walk->phase = PERL_READ_CONTEXT;
	if (unlikely(!code__is_described(walker, key)))
		perl__set_parts(walker, PERL_CONTEXT(__u64, PERL_COP_FILE));
	interpreter__excuse_faults(walker);
	/*
	 * Before 5.36 the caller of a BEGIN block is PL_compiling, which a `require` in the block
	 * has taken to another file. The block's own statement is in the right one.
	 */
	if (likely(!walk->passed_compiler) ||
	    interpreter__word(walker, walk->caller + PERL_COP_FUNCTION))
		walk->statement = walk->caller;
	else if (walker->interpreted.faulted)
		walk->statement = 0;
	interpreter__excuse_faults(walker);
	walk->return_op = walk->caller_return_op;
	walk->passed_compiler |= walk->kind == PERL_REQUIRE;
	return WALK_ON;
}

INLINE int perl__found_frame(struct perl_walk *walk, enum perl_kind kind, enum perl_ending ending)
{
	walk->kind = kind;
	walk->ending = ending;
	walk->phase = PERL_ADD_FRAME;
	return WALK_ON;
}

/* If a block is the innermost frame and has come to a statement, that must be under such an op. */
INLINE void perl__expect_under(struct walker *walker, struct perl_walk *walk, __u32 op_type)
{
	if (!walker->interpreted.depth && walk->statement != walk->caller)
		walk->enclosure = op_type;
}

/* Whether a context is that of a block which C code runs: see perl__ending. */
INLINE bool perl__is_bare_block(__u8 type)
{
	return (type & PERL_CX_TYPE_MASK) == PERL_CX_NULL ||
	       (type & PERL_CX_TYPE_MASK) == PERL_CX_DEFER ||
	       (type & (PERL_CX_TYPE_MASK | PERL_CX_IN_REGEX)) == (PERL_CX_SUB | PERL_CX_IN_REGEX);
}

/*
 * What C code calls has no op to return to, which ends the loop. But so has the last op of a bare
 * block. walk->index is already that of the next context.
 */
VERIFIED_ONCE int perl__ending(struct walker *walker)
{
	const struct perl_walk *walk;
	__u64 outer;

	if (!walker || likely(PERL_CONTEXT(__u64, PERL_CX_RETURN)))
		return PERL_CALL_GOES_ON;
	walk = PERL_WALK(walker);
	outer = walk->contexts + (__u64)walk->index * PERL_CX_SIZE;
	return walk->index >= 0 && perl__is_bare_block(interpreter__word(walker, outer))
		       ? PERL_CALL_GOES_ON
		       : PERL_CALL_ENDS;
}

/*
 * A context is linked before its CV is stored, and loses that before it is unlinked. It is whole
 * while the CV's depth is above the one that it has saved.
 */
INLINE bool perl__is_running(struct walker *walker, __u64 cv, bool is_format)
{
	__u32 type;

	if (!perl__read_value(walker, cv, PERL_CV_DEPTH + 4))
		return false;
	type = PERL_HEAD(__u32, PERL_SV_FLAGS) & PERL_SV_TYPE_MASK;
	if (is_format)
		return type == PERL_SV_FORMAT;
	return type == PERL_SV_CODE &&
	       PERL_BODY(__s32, PERL_CV_DEPTH) > PERL_CONTEXT(__s32, PERL_CX_OUTER_DEPTH);
}

VERIFIED_ONCE int perl__take_sub(struct walker *walker, __u32 type)
{
	bool is_format = (type & PERL_CX_TYPE_MASK) == PERL_CX_FORMAT, is_innermost;
	struct perl_walk *walk;
	enum perl_ending ending;
	__u64 cv;

	if (!walker)
		return WALK_DONE;
	walk = PERL_WALK(walker);
	cv = PERL_CONTEXT(__u64, PERL_CX_CV);
	is_innermost = !walker->interpreted.depth;
	ending = type & PERL_CX_MULTICALL ? PERL_PAUSABLE_CALL_ENDS : perl__ending(walker);
	if (unlikely(walker->interpreted.faulted))
		return interpreter__end(walker, REASON_UNREADABLE_STACK);
	/* It has not come to its first statement, so the time is that of the call. */
	if (is_innermost && walk->statement == walk->caller &&
	    (is_format || !PERL_CONTEXT(__s32, PERL_CX_OUTER_DEPTH)))
		return WALK_ON;
	if (likely(cv) && (cv == walk->cv || perl__is_running(walker, cv, is_format))) {
		if (is_innermost)
			walk->enclosure = PERL_BODY(__u32, PERL_CV_ROOT);
		if (cv != walk->cv)
			perl__meet_sub(walker);
		interpreter__excuse_faults(walker);
		walk->cv = cv;
		return perl__found_frame(walk, walk->is_lexical ? PERL_LEXICAL_SUB : PERL_SUB,
					 ending);
	}
	if (walker->interpreted.faulted)
		return interpreter__end(walker, REASON_UNREADABLE_STACK);
	/* Leaving a sub may run a destructor. */
	if (!is_innermost && ending == PERL_CALL_ENDS && !perl__end_call(walker, ending))
		return interpreter__end(walker, REASON_DEPTH_LIMIT);
	walk->statement = walk->caller;
	walk->return_op = 0;
	return WALK_ON;
}

VERIFIED_ONCE int perl__take_eval(struct walker *walker, __u32 type)
{
	struct perl_walk *walk;

	if (!walker)
		return WALK_DONE;
	walk = PERL_WALK(walker);
	if (type & PERL_CX_BLOCK_EVAL) {
		/* C code makes one too, to catch the exceptions of a sub that it calls. */
		if (PERL_CONTEXT(__u16, PERL_CX_OP) >> PERL_CX_OP_SHIFT !=
		    PERL_LAYOUT(walker)->entertry)
			return WALK_ON;
		perl__expect_under(walker, walk, PERL_LAYOUT(walker)->leavetry);
		return perl__found_frame(walk, PERL_EVAL, PERL_CALL_GOES_ON);
	}
	if (!walker->interpreted.depth && walk->statement == walk->caller)
		return WALK_ON;
	perl__expect_under(walker, walk, PERL_LAYOUT(walker)->leaveeval);
	return perl__found_frame(walk, type & PERL_CX_STRING_EVAL ? PERL_EVAL : PERL_REQUIRE,
				 perl__ending(walker) ? PERL_PAUSABLE_CALL_ENDS
						      : PERL_CALL_GOES_ON);
}

INLINE bool perl__is_linked_type(__u8 type)
{
	__u8 kind = type & PERL_CX_TYPE_MASK;

	return kind == PERL_CX_SUB || kind == PERL_CX_FORMAT ||
	       (kind == PERL_CX_EVAL && !(type & PERL_CX_TRY));
}

/* A context that is not in the list of subs and evals. */
INLINE int perl__take_block(struct walker *walker, struct perl_walk *walk, __u8 type)
{
	__u8 kind = type & PERL_CX_TYPE_MASK;

	if (walk->index < 0 && kind == PERL_CX_BLOCK && !walk->outer_stack)
		return perl__found_frame(walk, PERL_MAIN, PERL_CALL_ENDS);
	if (walk->index < 0 && kind == PERL_CX_NULL && walk->is_sorting) {
		perl__expect_under(walker, walk, PERL_LAYOUT(walker)->sort);
		return perl__found_frame(walk, PERL_SORT, PERL_PAUSABLE_CALL_ENDS);
	}
	if (kind == PERL_CX_DEFER)
		return perl__found_frame(walk, PERL_DEFER, PERL_PAUSABLE_CALL_ENDS);
	/*
	 * Either a sub has just left, and PL_curcop is still its own, or this is a new context that
	 * is not written yet, and its caller is stale.
	 */
	if (perl__is_linked_type(type) && !walker->interpreted.depth &&
	    walk->statement != walk->caller)
		walk->statement = 0;
	return WALK_ON;
}

INLINE int perl__read_context(struct walker *walker)
{
	struct perl_walk *walk;
	__s32 index;
	__u8 type;

	walk = PERL_WALK(walker);
	index = walk->index;
	if (index < 0 && !walk->outer_stack)
		return interpreter__end(walker, REASON_NONE);
	if (index < 0)
		return perl__enter_stack(walker, walk->outer_stack)
			       ? WALK_ON
			       : interpreter__end(walker, REASON_UNREADABLE_STACK);
	if (!span__read(walker, PERL_CONTEXT_COPY, PERL_CX_OUTER_DEPTH + 4,
			walk->contexts + (__u64)index * PERL_CX_SIZE))
		return interpreter__end(walker, REASON_UNREADABLE_STACK);
	walk->index--;
	walk->caller = PERL_CONTEXT(__u64, PERL_CX_CALLER);
	walk->caller_return_op = 0;
	type = PERL_CONTEXT(__u8, PERL_CX_TYPE);
	if (index > walk->sub_index)
		return perl__take_block(walker, walk, type);
	if (index != walk->sub_index || !perl__is_linked_type(type))
		return interpreter__end(walker, REASON_BAD_FRAME);
	walk->caller_return_op = PERL_CONTEXT(__u32, PERL_CX_RETURN);
	walk->sub_index = PERL_CONTEXT(__s32, PERL_CX_OUTER_SUB);
	if ((type & PERL_CX_TYPE_MASK) == PERL_CX_EVAL)
		return perl__take_eval(walker, type);
	if (perl__is_bare_block(type))
		return perl__found_frame(walk, PERL_REGEX, PERL_PAUSABLE_CALL_ENDS);
	return perl__take_sub(walker, type);
}

/* Calls may go only three deeper than this, so each phase is inlined. */
VERIFIED_ONCE int perl__step(struct walker *walker)
{
	struct perl_walk *walk;

	if (!walker)
		return WALK_DONE;
	if (unlikely(walker->interpreted.turns > MOST_PERL_TURNS))
		return interpreter__end(walker, REASON_BAD_FRAME);
	walk = PERL_WALK(walker);
	if (likely(walk->phase == PERL_READ_CONTEXT)) {
		int next = perl__read_context(walker);

		/* A new package takes more pages than are left to this call. */
		if (next != WALK_ON || walk->phase != PERL_ADD_FRAME ||
		    walk->stash != walk->named_stash || walker->interpreted.faulted)
			return next;
	}
	switch (walk->phase) {
	case PERL_ADD_FRAME:
	case PERL_ADD_SEARCHED_FRAME:
		return perl__add_frame(walker);
	case PERL_SEARCH_OPS:
		return perl__search_ops(walker);
	case PERL_CLIMB_OPS:
		return perl__climb_ops(walker);
	case PERL_MEASURE_FILE:
		return perl__measure_file(walker);
	case PERL_SEARCH_THREAD:
		return perl__search_thread(walker);
	default:
		return perl__find_interpreter(walker);
	}
}
