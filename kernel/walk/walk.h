/*
 * The walk: from a task's registers to its frames, and the reason if they are not all of them.
 *
 * Where returns are guarded against speculation, a call costs more than a whole cached step. So a
 * turn of the loop takes many cached steps without one, and then one step of any other kind.
 */
#pragma once

#include "kernel/compat/loops.h"
#include "kernel/walk/cached_steps.h"
#include "kernel/walk/guess.h"
#include "kernel/walk/locate.h"
#include "kernel/walk/parts.h"
#include "kernel/walk/roots.h"
#include "kernel/walk/runtime_step.h"
#include "kernel/walk/tables.h"

/* A walk looks at the clock once in so many frames; a shorter one is never cut for time. */
#define FRAMES_PER_CLOCK_CHECK 256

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

/* The step that the table gives. */
VERIFIED_ONCE int walk__step_by_table(struct walker *walker, __u64 frame)
{
	const struct file_entry *file;
	struct unwind_shortcut shortcut;
	enum unwind_result result;
	__u32 number, packed;

	if (!walker)
		return WALK_DONE;
	if (frame & FRAME_TYPED)
		return walk__guess(walker, walk__cache_key(walker, frame));
	file = &walker__mapping(walker)->file;
	number = table__find_rule(file, FRAME_OFFSET(frame));
	if (!number && file->reason != REASON_NONE) {
		if (file->reason == REASON_TABLE_PENDING)
			file__ask_for_part(frame, walker->record.time);
		return walk__end(walker, file->reason);
	}
	shortcut = table__shortcut(file, number);
	packed = shortcut__pack(shortcut);
	if (packed)
		rule_cache__add(&walker->rules, frame, packed);

	if (likely(shortcut.kind >= UNWIND_FROM_SP && walker->depth > walker->exact_depth))
		result = unwind_frame__step_shortcut(&walker->frame, &walker->stack, shortcut);
	else if (shortcut.kind >= UNWIND_GENERAL)
		result = walk__step_by_rule(walker, number);
	else if (shortcut.kind == UNWIND_SIGNAL)
		result = walk__step_by_signal(walker);
	else if (shortcut.kind == UNWIND_NONE)
		return walk__guess(walker, frame);
	else
		return walk__end(walker, shortcut.kind == UNWIND_ROOT ? REASON_NONE
								      : REASON_UNSUPPORTED_RULE);
	return likely(result == UNWIND_STEPPED) ? WALK_ON : walk__after_step(walker, result);
}

/* Brings the current mapping to the walk's pc. */
INLINE int walk__find_mapping(struct walker *walker)
{
	enum reason reason;

	if (unwind_frame__lookup_pc(&walker->frame) - walker->start < walker->size)
		return WALK_ON;
	reason = walker__locate(walker);
	if (reason == REASON_NO_MAPPING && walker->depth && walker->guessed_depth == walker->depth)
		return WALK_BAD_GUESS;
	if (reason == REASON_NO_MAPPING && walk__is_past_fiber_entry(walker))
		return walk__end(walker, REASON_NONE);
	return reason == REASON_NONE ? WALK_ON : walk__end(walker, reason);
}

/* Records a frame of the current mapping, and steps from it without the cache. */
INLINE int walk__step_slowly(struct walker *walker)
{
	__u64 frame = walker->base + unwind_frame__lookup_pc(&walker->frame);
	struct frame_run *run = walker__next_frames(walker);
	int next;

	if (!run)
		return walk__end(walker, REASON_DEPTH_LIMIT);
	run->frames[0] = walker->renamed_frame ?: frame;
	if ((frame & FRAME_TYPED) && !walker->renamed_frame)
		walker->record.flags |= SAMPLE_TYPED_FRAMES;
	walker->renamed_frame = 0;
	walker->depth++;
	if ((frame & FRAME_TYPED) && interpreter_jit__step(walker))
		return WALK_ON;
	next = walk__step_by_table(walker, frame);
	return next == WALK_UNSURE ? walk__guess_by_top(walker) : next;
}

/* At least one frame. Returns whether the walk is over. */
INLINE long walk__advance(struct walker *walker, bool use_cache)
{
	int next = walk__find_mapping(walker);

	walker->is_runtimes_turn = next == WALK_ON && walker->in_runtime;
	if (walker->is_runtimes_turn) {
		walker->has_guessed |= walker->guessed_depth != walker->runtime_guess;
		next = walk__step_by_runtime(walker);
		/* The step may have left its mapping before it gave up. */
		if (next == WALK_UNSURE &&
		    unwind_frame__lookup_pc(&walker->frame) - walker->start >= walker->size)
			next = WALK_ON;
	} else if (next == WALK_ON) {
		next = use_cache ? walk__take_cached_steps(walker, walker__next_frames(walker))
				 : WALK_UNSURE;
	}
	if (next == WALK_UNSURE)
		next = walk__step_slowly(walker);
	if (walker->is_runtimes_turn)
		walker->runtime_guess = walker->guessed_depth;
	if (next == WALK_BAD_GUESS)
		next = walk__rescue(walker);
	if (unlikely(next == WALK_ON && walker->depth >= walker->clock_depth)) {
		walker->clock_depth += FRAMES_PER_CLOCK_CHECK;
		if (bpf_ktime_get_ns() > walker->deadline)
			next = walk__end(walker, REASON_TIME_BUDGET);
	}
	return next != WALK_ON;
}

INLINE long walk__turn(__u32 turn __attribute__((unused)), struct walk *walk)
{
	return walk__advance(walk->walker, true);
}

DEFINE_LOOP(walk__loop, walk__turn);

/* Like walk__begin, where walker->registers are set. */
INLINE void walk__begin_at_registers(struct walker *walker, struct task_struct *task)
{
	struct uprobe_task *uprobe_task =
		bpf_core_field_exists(struct task_struct, utask) ? FIELD(task, utask) : NULL;

	walker__set_process(walker, task);
	walker->clock_depth = FRAMES_PER_CLOCK_CHECK;
	walker->exact_depth = 0;
	walker->awaits_description = false;
	walker->renamed_frame = 0;
	walker->interpreted.header.slot = 0;
	walker->reason = REASON_DEPTH_LIMIT;
	walker->uprobe_page = 0;
	if (unlikely(uprobe_task)) {
		__u64 area =
			READ_OPTIONAL(struct mm_struct, walker->search.mm, uprobes_state.xol_area);

		walker->uprobe_task = (__u64)uprobe_task;
		walker->uprobe_page = READ_OPTIONAL(struct xol_area, area, vaddr);
	}
	walk__rewind(walker);
}

INLINE void walker__read_registers(struct walker *walker, struct task_struct *task)
{
	bpf_probe_read_kernel(&walker->registers, sizeof(walker->registers), task__registers(task));
	if (settings.sets_uprobes && (walker->record.flags & SAMPLE_INTERRUPTED) &&
	    walker->record.kernel_frames)
		registers__undo_breakpoint(&walker->registers);
}

/* Prepares to walk a task that has an address space. */
INLINE void walk__begin(struct walker *walker, struct task_struct *task)
{
	walker__read_registers(walker, task);
	walk__begin_at_registers(walker, task);
}

/* Follows walk__begin. Leaves the frames, `depth` and `reason`. */
INLINE void walk__run(struct walker *walker, struct task_struct *task, walk_loop *loop,
		      __u32 turns_per_frame)
{
	struct walk walk = { walker, task };
	bool known = registers__are_64_bit(&walker->registers) &&
		     !registers__are_torn(&walker->registers);

	/* A walk may start over twice, and takes one more turn to find that it is too deep. */
	loop(known ? 3 * turns_per_frame * settings.max_depth + 1 : 1, &walk);
	stack__expect_again(&walker->stack, walker->frame.value[UNWIND_SP]);
	if (!known)
		walker->reason = REASON_UNSUPPORTED_RULE;
}
