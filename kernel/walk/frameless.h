/* Finds out whether interrupted code without a rule has its return address on top of the stack. */
#pragma once

#include "kernel/walk/locate.h"

VERIFIED_ONCE int walk__read_code(struct jit_code *code, __u64 pc, bool remote)
{
	__u64 in_page = pc % SMALLEST_PAGE;

	if (!code || !user__read(remote, code->bytes, JIT_CODE_SIZE, pc - JIT_CODE_BEFORE))
		return 0;
	/* A failed read leaves zeros. Take the side of the page's edge that has the pc. */
	if (in_page < JIT_CODE_BEFORE) {
		__u64 skipped = JIT_CODE_BEFORE - in_page;

		barrier_var(skipped);
		user__read(remote, code->bytes + skipped % (2 * JIT_CODE_BEFORE), JIT_CODE_BEFORE,
			   pc - in_page);
		user__read(remote, code->bytes + JIT_CODE_BEFORE, JIT_CODE_SIZE - JIT_CODE_BEFORE,
			   pc);
	} else {
		__u64 size = SMALLEST_PAGE - in_page + JIT_CODE_BEFORE;

		barrier_var(size);
		if (size <= JIT_CODE_SIZE)
			user__read(remote, code->bytes, size, pc - JIT_CODE_BEFORE);
		/* Or both branches share a call, whose bounds take the verifier a second pass. */
		barrier_var(size);
	}
	return 0;
}

#ifdef UNWIND_LINK_REGISTER

INLINE struct unwind_shortcut walker__guess_by_top(struct walker *walker __attribute__((unused)))
{
	return UNWIND_FRAME_POINTER_SHORTCUT;
}

#else

/* A copy of the interpreter's entry has its prologue beyond the code that was read at the pc. */
INLINE bool frameless__enters_interpreter(struct walker *walker)
{
	walk__read_code(&walker->code, walker->frame.pc + JIT_CODE_SIZE - 8, walker->stack.remote);
	return jit_code__has_interpreter_prologue(&walker->code);
}

/* A jump table, or a regular expression's first instruction, has the frame of where it leads. */
VERIFIED_ONCE int frameless__is_v8_entry(struct walker *walker)
{
	__u64 target;

	if (!walker)
		return false;
	target = jit_code__jump_target(&walker->code, walker->frame.pc);
	if (target)
		walk__read_code(&walker->code, target, walker->stack.remote);
	return jit_code__is_v8_entry(&walker->code) || frameless__enters_interpreter(walker);
}

/* V8 does not keep the ABI's alignment, so a stale return address can lie on top of its frames. */
VERIFIED_ONCE_IF_ABLE int frameless__is_under_v8(struct walker *walker, const struct jit_top *top)
{
	__u64 root, self;

	if (!walker || !top)
		return false;
	if (jit_top__is_under_javascript(top))
		return true;
	return jit_top__may_be_under_other_v8_frame(top) &&
	       unwind_frame__register(&walker->frame, &walker->stack, V8_ROOT_REGISTER, &root) ==
		       UNWIND_STEPPED &&
	       !user__read(walker->stack.remote, &self, sizeof(self),
			   root - V8_ROOT_BIAS + V8_ISOLATE_SELF) &&
	       self == root - V8_ROOT_BIAS;
}

VERIFIED_ONCE int frameless__follows_call(__u64 before)
{
	return jit_code__ends_with_call(before);
}

VERIFIED_ONCE int stack__holds_return_address(struct unwind_stack *stack, __u64 slot)
{
	__u64 address, before;

	return stack && unwind_stack__read(stack, slot, &address) &&
	       !user__read(stack->remote, &before, sizeof(before), address - sizeof(before)) &&
	       jit_code__ends_with_call(before);
}

/* Spares two searches of the mappings for what is plainly a number, such as V8's small integers. */
INLINE bool word__may_be_code(__u64 word)
{
	return word >= SMALLEST_PAGE && !(word >> 56) && (__u32)word;
}

/*
 * Needs walker->code, and may change it and the current mapping. The kind is UNWIND_NONE if the
 * mappings were changing, so that it cannot tell.
 */
INLINE struct unwind_shortcut walker__guess_by_top(struct walker *walker)
{
	struct jit_top top = {};
	__u64 sp, fp, address;
	enum reason reason;

	sp = walker->frame.value[UNWIND_SP];
	if (!unwind_stack__read(&walker->stack, sp, &address) || !word__may_be_code(address))
		return UNWIND_FRAME_POINTER_SHORTCUT;
	reason = walker__select_mapping(walker, address - 1);
	if (reason == REASON_MAPPING_BUSY)
		return (struct unwind_shortcut){ .kind = UNWIND_NONE };
	/* A stack can be executable, and is full of pointers into itself. */
	if (reason != REASON_NONE || sp - walker->start < walker->size ||
	    user__read(walker->stack.remote, &top.before, sizeof(top.before),
		       address - sizeof(top.before)) ||
	    !frameless__follows_call(top.before))
		return UNWIND_FRAME_POINTER_SHORTCUT;
	if (unwind_frame__register(&walker->frame, &walker->stack, UNWIND_FP, &fp) ==
		    UNWIND_STEPPED &&
	    fp - sp <= UNWIND_MAX_GUESSED_FRAME)
		user__read(walker->stack.remote, top.header, sizeof(top.header),
			   fp - sizeof(top.header));
	return !frameless__is_under_v8(walker, &top) || frameless__is_v8_entry(walker)
		       ? JIT_FRAMELESS_SHORTCUT
		       : UNWIND_FRAME_POINTER_SHORTCUT;
}

#endif
