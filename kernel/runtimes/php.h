/* PHP's own stack: follows the zend_execute_data frames from executor_globals. */
#pragma once

#include "kernel/runtimes/php_function.h"
#include "kernel/runtimes/php_globals.h"

/* Where the hybrid VM keeps its frame and its instruction. */
#ifdef UNWIND_LINK_REGISTER
#define PHP_FRAME_REGISTER(registers) ((registers)->x[27])
#define PHP_OP_REGISTER(registers) ((registers)->x[28])
#else
#define PHP_FRAME_REGISTER(registers) ((registers)->r14)
#define PHP_OP_REGISTER(registers) ((registers)->r15)
#endif

#define LARGEST_PHP_STACK (1ULL << 30)
#define MOST_PHP_SKIPS 65535

struct php_walk {
	struct php_function function;
	struct php_search search;
	__u64 frame;
	__u64 generator; /* of the last frame, or 0 */
	__u64 candidate; /* in the search for the generator that delegates to it */
	__u64 resumed;   /* the generator of the innermost frame, until the next is passed */
	__u64 op;        /* of the last frame; in a recursion the next has the same */
	__u32 line;
	__u32 delegators; /* among the frames so far */
	__u16 skips;      /* steps that added no frame */
	bool begun, is_caller;
	bool ends_call; /* the last frame was the first of its call of execute_ex */
};

#define PHP_WALK(walker) INTERPRETER_STATE(walker, struct php_walk)
#define PHP_FRAME_FIELD(type, offset) OBJECT_FIELD(walker, PHP_FRAME_COPY, type, offset)
#define PHP_OTHER_FIELD(type, offset) OBJECT_FIELD(walker, PHP_OTHER_COPY, type, offset)

/*
 * The globals describe one native stack, on which their jmp_buf lies. It is not this one in a
 * library's own thread, nor in the middle of a switch between fibers.
 */
INLINE bool php__is_on_its_stack(struct walker *walker, const struct php_layout *layout,
				 __u64 bailout)
{
	__u64 pc = registers__pc(&walker->registers), sp = walker->registers.sp;
	__u64 size = walker->reason == REASON_NONE ? walker->frame.value[UNWIND_SP] - sp
						   : LARGEST_PHP_STACK;

	return pc - interpreter__address(walker, layout->switch_start) >= layout->switch_size &&
	       (!bailout || bailout - sp < size);
}

VERIFIED_ONCE int php__begin(struct walker *walker)
{
	const struct php_layout *layout;
	struct php_walk *walk;
	__u64 globals, offset;

	if (!walker)
		return WALK_DONE;
	layout = PHP_LAYOUT(walker);
	walk = PHP_WALK(walker);
	if (!layout->locals.words) {
		globals = php__variable(walker, &layout->globals);
	} else {
		globals = php__search_globals(walker, &walk->search);
		/* This marks only a stack with a loop: other threads need have no globals. */
		if (!globals)
			return walk->search.next < walk->search.end
				       ? WALK_ON
				       : interpreter__end(walker, REASON_MISSING_FRAMES);
	}
	offset = layout->globals_frame - PHP_GLOBALS_BAILOUT;
	walk->begun = true;
	if (!object__read(walker, PHP_OTHER_COPY, offset + 8, globals + PHP_GLOBALS_BAILOUT))
		return interpreter__end(walker, REASON_UNREADABLE_STACK);
	walk->frame = PHP_OTHER_FIELD(__u64, offset);
	if (!php__is_on_its_stack(walker, layout, PHP_OTHER_FIELD(__u64, 0)))
		return interpreter__end(walker, REASON_MISSING_FRAMES);
	return WALK_ON;
}

/*
 * A frame's saved instruction is stale until it makes a call. The registers have the true one,
 * unless a C function has taken them for something else, or the JIT's code is running.
 */
INLINE __u64 php__running_op(const struct walker *walker, __u64 frame)
{
	bool saw_loop = walker->reason == REASON_NONE || walker->reason == REASON_DEPTH_LIMIT;

	return saw_loop && !(walker->record.flags & SAMPLE_TYPED_FRAMES) &&
			       PHP_FRAME_REGISTER(&walker->registers) == frame
		       ? PHP_OP_REGISTER(&walker->registers)
		       : 0;
}

/* No line unless `op` is one of the current function's. Some versions delegate from the op before.
 */
VERIFIED_ONCE int php__line(struct walker *walker, __u64 op, bool delegates)
{
	const struct php_function *function;
	__u64 offset;

	if (!walker)
		return 0;
	function = PHP_FUNCTION(walker);
	offset = op - function->ops;
	if (offset % PHP_OP_SIZE || offset / PHP_OP_SIZE >= function->op_count)
		return walker->record.flags & SAMPLE_TYPED_FRAMES ? PHP_IN_JIT : 0;
	object__read(walker, PHP_OTHER_COPY, PHP_OP_SIZE, op);
	if (delegates && offset && PHP_OTHER_FIELD(__u8, PHP_OP_CODE) != PHP_CODE_YIELD_FROM)
		object__read(walker, PHP_OTHER_COPY, PHP_OP_SIZE, op - PHP_OP_SIZE);
	return PHP_OTHER_FIELD(__s32, PHP_OP_LINE);
}

/* Adds the frame of PHP_FRAME_COPY. */
INLINE enum reason php__add_frame(struct walker *walker, __u64 op, bool delegates)
{
	struct php_walk *walk = PHP_WALK(walker);
	const struct php_function *function;
	__u64 address;
	bool is_new;

	function = PHP_FUNCTION(walker);
	address = PHP_FRAME_FIELD(__u64, PHP_FRAME_FUNCTION);
	is_new = address != function->address || !address;
	if (is_new && !php__meet_function(walker, address))
		return walker->interpreted.faulted ? REASON_UNREADABLE_STACK : REASON_BAD_FRAME;
	if (is_new || delegates || op != walk->op)
		walk->line = php__line(walker, op, delegates);
	walk->op = delegates ? ~0ULL : op;
	if (unlikely(walker->interpreted.faulted))
		return REASON_UNREADABLE_STACK;
	if (function->key &&
	    !interpreter__add_frame(walker, RUNTIME_PHP, function->key, walk->line))
		return REASON_DEPTH_LIMIT;
	return REASON_NONE;
}

/*
 * One placeholder stands for all the generators that wait in `yield from`. Each has the one that
 * it waits for as its parent, and `outermost` is the one that was resumed.
 */
INLINE enum reason php__add_delegator(struct walker *walker, __u64 outermost)
{
	struct php_walk *walk;
	bool has_returned;
	__u64 candidate;

	walk = PHP_WALK(walker);
	candidate = walk->candidate ?: outermost;
	if (!walk->candidate && walk->generator) {
		if (!object__read(walker, PHP_OTHER_COPY, PHP_LAYOUT(walker)->generator_child + 8,
				  walk->generator))
			return REASON_UNREADABLE_STACK;
		if (PHP_OTHER_FIELD(__u32, PHP_GENERATOR_CHILD_COUNT) == 1)
			candidate = PHP_OTHER_FIELD(__u64, PHP_LAYOUT(walker)->generator_child);
	}
	if (!object__read(walker, PHP_OTHER_COPY, PHP_GENERATOR_PARENT + 8, candidate))
		return REASON_UNREADABLE_STACK;
	walk->candidate = PHP_OTHER_FIELD(__u64, PHP_GENERATOR_PARENT);
	if (walk->candidate != walk->generator)
		return walk->candidate ? REASON_NONE : REASON_BAD_FRAME;
	has_returned = !walk->generator;
	walk->candidate = 0;
	walk->generator = candidate;
	walk->is_caller = true;
	/* The one that they wait for has left the stack, and its frame is being freed. */
	if (has_returned)
		return REASON_NONE;
	walk->delegators++;
	object__read(walker, PHP_FRAME_COPY, PHP_FRAME_FUNCTION + 8,
		     PHP_OTHER_FIELD(__u64, PHP_GENERATOR_FRAME));
	return php__add_frame(walker, PHP_FRAME_FIELD(__u64, PHP_FRAME_OP), true);
}

/*
 * A generator's frame becomes the current one before it is linked to its new caller, and only then
 * counts as running. Until it does, the link is true if a register has that caller too.
 */
VERIFIED_ONCE int php__is_linked(struct walker *walker, __u64 generator, __u64 caller)
{
	const __u64 *registers;
	__u64 differs = 1;

	if (!walker)
		return false;
	if (interpreter__word(walker, generator + PHP_LAYOUT(walker)->generator_flags) &
	    PHP_GENERATOR_RUNNING)
		return true;
	registers = (const __u64 *)&walker->registers;
	for (int i = 0; i < UNWIND_GENERAL_REGISTERS - 1; i++) {
		__u64 difference = registers[i] ^ caller;

		barrier_var(difference);
		differs &= (difference | -difference) >> 63;
	}
	return caller && !differs;
}

/*
 * A call's first frame is pushed before execute_ex is called for it, with the generators that
 * delegate to it. Where the JIT's code runs, the loop may instead be missing from the native stack.
 */
INLINE bool php__end_call(struct walker *walker, struct php_walk *walk)
{
	__u64 *words;

	if (likely(!walk->ends_call))
		return true;
	walk->ends_call = false;
	words = interpreter__next_words(walker);
	if (!words)
		return false;
	*words = walker->interpreted.depth == 1 + walk->delegators &&
				 !(walker->record.flags & SAMPLE_TYPED_FRAMES)
			 ? PAUSABLE_CALL_END(RUNTIME_PHP)
			 : CALL_END(RUNTIME_PHP);
	walker->interpreted.added_words++;
	return true;
}

/* A fiber's stack begins with an internal function that has no name. */
INLINE bool php__is_fiber_root(const struct walker *walker, const struct php_function *function)
{
	const struct php_layout *layout = PHP_LAYOUT(walker);

	return !function->key && layout->switch_size &&
	       function->address != interpreter__address(walker, layout->pass_function);
}

/* Goes from the frame of PHP_FRAME_COPY, which has a function, to its caller. */
INLINE enum reason php__pass_frame(struct walker *walker)
{
	struct php_walk *walk;
	bool is_caller;
	__u32 flags;
	__u64 op;
	enum reason reason;

	walk = PHP_WALK(walker);
	if (!php__end_call(walker, walk))
		return REASON_DEPTH_LIMIT;
	is_caller = walk->is_caller;
	walk->is_caller = true;
	op = is_caller ? PHP_FRAME_FIELD(__u64, PHP_FRAME_OP)
		       : php__running_op(walker, walk->frame);
	reason = php__add_frame(walker, op, false);
	if (reason != REASON_NONE)
		return reason;
	walk->frame = PHP_FRAME_FIELD(__u64, PHP_FRAME_PREVIOUS);
	walk->generator = walk->resumed = 0;
	if (walk->function.type == PHP_TYPE_INTERNAL) {
		if (php__is_fiber_root(walker, &walk->function))
			walk->frame = 0;
		return REASON_NONE;
	}
	flags = PHP_FRAME_FIELD(__u32, PHP_FRAME_FLAGS);
	walk->ends_call = flags & PHP_CALL_TOP;
	if (likely(!(flags & PHP_CALL_GENERATOR)))
		return REASON_NONE;
	walk->generator = PHP_FRAME_FIELD(__u64, PHP_FRAME_GENERATOR);
	if (is_caller)
		return REASON_NONE;
	walk->resumed = walk->generator;
	return php__is_linked(walker, walk->resumed, walk->frame) ? REASON_NONE : REASON_BAD_FRAME;
}

/* A generator's placeholder gets its link at the same time as the generator does. */
INLINE enum reason php__pass_placeholder(struct walker *walker, struct php_walk *walk)
{
	walk->frame = PHP_FRAME_FIELD(__u64, PHP_FRAME_PREVIOUS);
	return !walk->resumed || php__is_linked(walker, walk->resumed, walk->frame)
		       ? REASON_NONE
		       : REASON_BAD_FRAME;
}

VERIFIED_ONCE int php__step(struct walker *walker)
{
	enum reason reason = REASON_NONE;
	struct php_walk *walk;
	__u64 object;

	if (!walker)
		return WALK_DONE;
	walk = PHP_WALK(walker);
	if (!walk->begun)
		return php__begin(walker);
	if (!walk->frame) {
		if (!php__end_call(walker, walk))
			return interpreter__end(walker, REASON_DEPTH_LIMIT);
		return interpreter__end(walker, REASON_NONE);
	}
	if (!span__read(walker, PHP_FRAME_COPY, PHP_FRAME_PREVIOUS + 8, walk->frame))
		return interpreter__end(walker, REASON_UNREADABLE_STACK);
	object = PHP_FRAME_FIELD(__u64, PHP_FRAME_THIS);
	if (likely(PHP_FRAME_FIELD(__u64, PHP_FRAME_FUNCTION)))
		reason = php__pass_frame(walker);
	else if (walk->frame == object + PHP_LAYOUT(walker)->generator_placeholder &&
		 walk->generator != object)
		reason = php__add_delegator(walker, object);
	else
		reason = php__pass_placeholder(walker, walk);
	if (!walker->interpreted.added_words && ++walk->skips == MOST_PHP_SKIPS)
		reason = REASON_BAD_FRAME;
	return reason == REASON_NONE ? WALK_ON : interpreter__end(walker, reason);
}
