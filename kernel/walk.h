/* The walk: from a task's registers to its frames, and the reason if they are not all of them. */
#pragma once

#include "kernel/frameless.h"
#include "kernel/locate.h"
#include "kernel/pcre.h"
#include "kernel/tables.h"

/* A walk looks at the clock once in so many frames; a shorter one is never cut for time. */
#define FRAMES_PER_CLOCK_CHECK 256

/* What a turn of bpf_loop returns. */
enum {
	WALK_ON,
	WALK_DONE,
	/* These stay within a turn. */
	WALK_UNSURE, /* walk__guess_by_top is to decide */
	WALK_BAD_GUESS,
};

INLINE int walk__end(struct walker *walker, enum reason reason)
{
	walker->reason = reason;
	return WALK_DONE;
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
	frame->sp_too_low = false;
	frame->pc = registers__pc(&walker->registers);
	/* A system call may be the last instruction of its function. */
	if (registers__in_syscall(&walker->registers))
		frame->pc -= SYSCALL_SIZE;

	walker->depth = walker->guessed_depth = walker->switches = 0;
	walker->size = walker->switch_pc = 0;
	walker->may_rescue = false;
	stack__forget(&walker->stack);
	if (unlikely(walker->uprobe_page))
		walker->return_instance =
			READ_FIELD(struct uprobe_task, walker->uprobe_task, return_instances);
	return 0;
}

/* Every loop must step down the stack somewhere, so Brent's test need only watch those steps. */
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
		if (walker->exact)
			return walk__end(walker, REASON_UNSUPPORTED_RULE);
		/* Rare enough that walking twice costs less than always keeping every register. */
		walker->exact = true;
		walk__rewind(walker);
		return WALK_ON;
	default:
		return walk__end(walker, REASON_BAD_FRAME);
	}
}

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
	}
	return 0;
}

VERIFIED_ONCE int walk__decode(const struct jit_code *code, bool interrupted,
			       struct unwind_shortcut *out)
{
	if (code && out)
		*out = jit_code__shortcut(code, interrupted);
	return 0;
}

INLINE int walk__step_by_guess(struct walker *walker, struct unwind_shortcut shortcut)
{
	if ((shortcut.kind != UNWIND_FROM_FP && shortcut.kind != UNWIND_FROM_SP) ||
	    unwind_frame__step_guess(&walker->frame, &walker->stack, shortcut) != UNWIND_STEPPED)
		return WALK_BAD_GUESS;
	walker->guessed_depth = walker->depth;
	return WALK_ON;
}

/* For code without a rule. Only a prologue, an epilogue or a stub lacks its frame pointer. */
VERIFIED_ONCE int walk__guess(struct walker *walker)
{
	struct unwind_shortcut shortcut = UNWIND_FRAME_POINTER_SHORTCUT;
	struct unwind_frame *frame;

	if (!walker)
		return WALK_DONE;
	frame = &walker->frame;
	if (frame->interrupted || walker->guessed_depth + 1 != walker->depth) {
		/* glibc's loader has no rule at its entry. */
		if (frame->value[UNWIND_SP] ==
		    READ_FIELD(struct mm_struct, walker->search.mm, start_stack))
			return walk__end(walker, REASON_NONE);
		walk__read_code(&walker->code, frame->pc, walker->stack.remote);
		walk__decode(&walker->code, frame->interrupted, &shortcut);
		if (frame->interrupted && shortcut.kind == UNWIND_FROM_FP)
			return WALK_UNSURE;
	}
	if (shortcut.kind == UNWIND_ROOT)
		return walk__end(walker, REASON_NONE);
	return walk__step_by_guess(walker, shortcut);
}

/* Ends a walk whose guess has failed, unless it began in a compiled regular expression. */
VERIFIED_ONCE int walk__rescue(struct walker *walker)
{
	if (!walker)
		return WALK_DONE;
	/* It keeps its subroutines' return addresses on top of the stack, which can add a frame. */
	if (walker->depth > 2 || !walker->may_rescue)
		return walk__end(walker, REASON_NO_UNWIND_INFO);
	walk__rewind(walker);
	walker->depth = 1;
	if (walk__step_by_guess(walker, pcre__shortcut(&walker->frame, &walker->stack)) != WALK_ON)
		return walk__end(walker, REASON_NO_UNWIND_INFO);
	return WALK_ON;
}

/* Called from the turn itself: finding a mapping takes all the call depth that BPF allows. */
VERIFIED_ONCE int walk__guess_by_top(struct walker *walker)
{
	if (!walker)
		return WALK_DONE;
	walker->may_rescue = walker->base == FRAME_ANONYMOUS;
	return walk__step_by_guess(walker, walker__guess_by_top(walker));
}

VERIFIED_ONCE int walk__step_by_rule(struct walker *walker, __u32 number)
{
	const struct unwind_rule *rule;

	if (!walker)
		return UNWIND_NO_PROGRESS;
	rule = table__rule(&walker__mapping(walker)->file, number);
	if (!rule)
		return UNWIND_NO_PROGRESS;
	return unwind_frame__step_rule(&walker->frame, &walker->stack, rule, &walker->caller);
}

VERIFIED_ONCE int walk__step_by_signal(struct walker *walker)
{
	return walker ? unwind_frame__step_signal(&walker->frame, &walker->stack)
		      : UNWIND_NO_PROGRESS;
}

VERIFIED_ONCE int walk__step_by_shortcut(struct walker *walker, const struct cached_rule *cached)
{
	if (!walker || !cached)
		return UNWIND_NO_PROGRESS;
	return unwind_frame__step_shortcut(&walker->frame, &walker->stack, cached->shortcut);
}

/* The step for a frame that is not in the cache, or that needs more than a shortcut. */
VERIFIED_ONCE int walk__step_slowly(struct walker *walker, __u64 frame)
{
	const struct file_entry *file;
	struct cached_rule *cached;
	int number = -1;

	if (!walker)
		return WALK_DONE;
	if (frame & FRAME_ANONYMOUS)
		return walk__guess(walker);
	file = &walker__mapping(walker)->file;
	cached = walker__cached_rule(walker, frame);
	if (cached->frame != frame || cached->shortcut.kind == UNWIND_GENERAL || walker->exact) {
		if (file->reason != REASON_NONE)
			return walk__end(walker, file->reason);
		number = table__find_rule(file, FRAME_OFFSET(frame));
		cached->frame = frame;
		cached->shortcut = table__shortcut(file, number);
	}
	switch (cached->shortcut.kind) {
	case UNWIND_FROM_SP:
	case UNWIND_FROM_FP:
		if (!walker->exact)
			return walk__after_step(walker, walk__step_by_shortcut(walker, cached));
		__attribute__((fallthrough));
	case UNWIND_GENERAL:
		return walk__after_step(walker, walk__step_by_rule(walker, number));
	case UNWIND_SIGNAL:
		return walk__after_step(walker, walk__step_by_signal(walker));
	case UNWIND_ROOT:
		return walk__end(walker, REASON_NONE);
	case UNWIND_NONE:
		return walk__guess(walker);
	default:
		return walk__end(walker, REASON_UNSUPPORTED_RULE);
	}
}

struct walk {
	struct walker *walker;
	struct task_struct *task;
};

/* One frame. */
INLINE long walk__frame(struct walker *walker, __u32 turn)
{
	__u64 pc = unwind_frame__lookup_pc(&walker->frame), frame;
	__u64 depth = walker->depth, slot = depth + walker->record.kernel_frames;
	const struct cached_rule *cached;
	enum unwind_result result;

	if (unlikely(pc - walker->start >= walker->size)) {
		enum reason reason = walker__locate(walker);

		if (reason == REASON_NO_MAPPING && depth && walker->guessed_depth == depth)
			return walk__rescue(walker) != WALK_ON;
		if (reason != REASON_NONE)
			return walk__end(walker, reason);
		pc = unwind_frame__lookup_pc(&walker->frame);
	}
	if (unlikely(depth >= settings.max_depth || slot >= settings.max_depth + MAX_KERNEL_FRAMES))
		return walk__end(walker, REASON_DEPTH_LIMIT);
	frame = walker->base + pc;
	walker__frames(walker)[slot] = frame;
	walker->depth = depth + 1;
	if (unlikely(turn % FRAMES_PER_CLOCK_CHECK == FRAMES_PER_CLOCK_CHECK - 1) &&
	    bpf_ktime_get_ns() > walker->deadline)
		return walk__end(walker, REASON_TIME_BUDGET);

	cached = walker__cached_rule(walker, frame);
	if (unlikely(cached->frame != frame || cached->shortcut.kind < UNWIND_FROM_SP ||
		     walker->exact)) {
		int next = walk__step_slowly(walker, frame);

		if (next == WALK_UNSURE)
			next = walk__guess_by_top(walker);
		return (next == WALK_BAD_GUESS ? walk__rescue(walker) : next) != WALK_ON;
	}
	result = unwind_frame__step_shortcut(&walker->frame, &walker->stack, cached->shortcut);
	return likely(result == UNWIND_STEPPED) ? WALK_ON
						: walk__after_step(walker, result) != WALK_ON;
}

static long walk__turn(__u32 turn, struct walk *walk)
{
	return walk__frame(walk->walker, turn);
}

/* Prepares to walk a task that has an address space. */
INLINE void walk__begin(struct walker *walker, struct task_struct *task)
{
	struct uprobe_task *uprobe_task = task->utask;

	bpf_probe_read_kernel(&walker->registers, sizeof(walker->registers),
			      (void *)bpf_task_pt_regs(task));
	if (settings.alloc && walker->record.event == EVENT_CPU && walker->record.kernel_frames)
		registers__undo_breakpoint(&walker->registers);
	walker->search.mm = (__u64)task->mm;
	walker->mapping_count = 0;
	walker->exact = false;
	walker->reason = REASON_DEPTH_LIMIT;
	walker->uprobe_page = 0;
	if (unlikely(uprobe_task)) {
		__u64 area =
			READ_FIELD(struct mm_struct, walker->search.mm, uprobes_state.xol_area);

		walker->uprobe_task = (__u64)uprobe_task;
		walker->uprobe_page = READ_FIELD(struct xol_area, area, vaddr);
	}
	walk__rewind(walker);
}

/* Follows walk__begin. Leaves the frames, `depth` and `reason`. */
INLINE void walk__run(struct walker *walker, struct task_struct *task, void *turn,
		      __u32 turns_per_frame)
{
	struct walk walk = { walker, task };
	bool known = registers__are_64_bit(&walker->registers);

	/* A walk may start over once, and takes one more turn to find that it is too deep. */
	bpf_loop(known ? 2 * turns_per_frame * settings.max_depth + 1 : 1, turn, &walk, 0);
	if (!known)
		walker->reason = REASON_UNSUPPORTED_RULE;
}
