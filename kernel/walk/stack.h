/* Reads a user stack through a window that stays in the kernel, and steps through its frames. */
#pragma once

#include "kernel/walk/prologue_search.h"
#include "kernel/walk/user_memory.h"

#define WINDOW_SIZE (4UL * SMALLEST_PAGE)
/* A frame's saved registers lie just below its return address. */
#define WINDOW_LOOK_BACK 48

struct unwind_stack {
	__u64 start, size; /* of what the window holds */
	__u64 word;        /* the result of stack__fetch */
	bool remote;
	__u64 read_start, read_end; /* what this walk has read since it last skipped a page */
	/* The same of the last walk, up to its outermost frame. This one probably needs as much. */
	__u64 expected_start, expected_size;
	__u64 window[WINDOW_SIZE / 8];
	struct prologue_search search; /* for the size of a generated function's frame */
};

INLINE bool stack__fill_window(struct unwind_stack *stack, __u64 start, __u64 size)
{
	barrier_var(size);
	if (size > WINDOW_SIZE)
		size = WINDOW_SIZE;
	barrier_var(size);
	stack->size = 0;
	if (user__read(stack->remote, stack->window, size, start))
		return false;
	stack->start = start;
	stack->size = size;
	return true;
}

/*
 * Reads a word that is outside the window, and moves the window if the walk is going that way. The
 * next page may not be there, so it reads to the end of this one unless more is expected.
 */
VERIFIED_ONCE int stack__fetch(struct unwind_stack *stack, __u64 address)
{
	__u64 in_page = address % SMALLEST_PAGE, page = address - in_page;
	__u64 back = in_page < WINDOW_LOOK_BACK ? in_page : WINDOW_LOOK_BACK;
	__u64 start = address - back, end;

	if (!stack)
		return false;
	if (address % 8 || address < stack->start)
		return !user__read(stack->remote, &stack->word, 8, address);
	end = stack->expected_start + stack->expected_size;
	if (end > page + WINDOW_SIZE)
		end = page + WINDOW_SIZE;
	if (address - stack->expected_start >= stack->expected_size ||
	    !stack__fill_window(stack, start, end - start)) {
		end = page + SMALLEST_PAGE;
		if (!stack__fill_window(stack, start, end - start))
			return false;
	}
	if (address - stack->read_end >= SMALLEST_PAGE)
		stack->read_start = page;
	stack->read_end = end;
	stack->word = stack->window[back / 8 % (WINDOW_SIZE / 8)];
	return true;
}

/* Ends a walk whose outermost frame has this stack pointer. Another task's is read by the page. */
INLINE void stack__expect_again(struct unwind_stack *stack, __u64 sp)
{
	__u64 size = (sp & ~7ULL) - stack->read_start;

	stack->expected_start = stack->read_start;
	stack->expected_size =
		!stack->remote && size <= stack->read_end - stack->read_start ? size : 0;
	stack->read_start = stack->read_end = 0;
}

INLINE void stack__forget(struct unwind_stack *stack)
{
	stack->start = stack->size = 0;
}

/* Any offset is safe, but only one that the window holds gives a word of the stack. */
INLINE __u64 window__word(const struct unwind_stack *stack, __u64 offset)
{
	return *(const __u64 *)((const char *)stack->window + (offset & (WINDOW_SIZE - 8)));
}

struct unwind_caller;
struct unwind_frame;
VERIFIED_ONCE int step__find_slot(struct unwind_caller *caller, const struct unwind_frame *frame,
				  struct unwind_stack *stack, __u32 location, __u32 slot);
#define UNWIND_FIND_SLOT step__find_slot
struct jit_landmark;
VERIFIED_ONCE_IF_ABLE int walk__read_on(struct jit_landmark *landmark, const struct jit_code *code,
					__u32 first);
#define JIT_READ_ON walk__read_on
#include "unwind_tables/table/step.h"

UNWIND_INLINE bool unwind_stack__read(struct unwind_stack *stack, __u64 address, __u64 *out)
{
	__u64 offset = address - stack->start;

	if (likely(offset < stack->size && offset % 8 == 0)) {
		*out = stack->window[offset / 8 % (WINDOW_SIZE / 8)];
		return true;
	}
	if (!stack__fetch(stack, address))
		return false;
	*out = stack->word;
	return true;
}

/* 0 if it cannot be read. */
INLINE __u64 stack__word(struct unwind_stack *stack, __u64 address)
{
	__u64 word;

	return unwind_stack__read(stack, address, &word) ? word : 0;
}

/* Makes it a frame of which no other register is known. */
INLINE void unwind_frame__set(struct unwind_frame *frame, __u64 pc, __u64 sp, __u64 fp)
{
	frame->pc = pc;
	frame->value[UNWIND_SP] = sp;
	frame->value[UNWIND_FP] = fp;
	frame->known = UNWIND_BIT(UNWIND_SP) | UNWIND_BIT(UNWIND_FP);
	frame->spilled = 0;
}

VERIFIED_ONCE int step__find_slot(struct unwind_caller *caller, const struct unwind_frame *frame,
				  struct unwind_stack *stack, __u32 location, __u32 slot)
{
	if (!caller || !frame || !stack)
		return UNWIND_UNREADABLE;
	return unwind_caller__find_slot(caller, frame, stack, location, slot);
}
