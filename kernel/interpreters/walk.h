/* The second half of a walk: the stack of the interpreter that the native half went through. */
#pragma once

#include "kernel/interpreters/pieces.h"
#include "kernel/walk/walk.h"

#define INTERPRETER_CASE_NATIVE(code, name)
#define INTERPRETER_CASE_OWN(code, name)
#define INTERPRETER_CASE_INTERPRETER(code, name) \
	case RUNTIME_##code:                     \
		return name##__step(walker);
#define INTERPRETER_CASE(code, name, stepper) INTERPRETER_CASE_##stepper(code, name)

INLINE int interpreter__step(struct walker *walker)
{
	switch (interpreters[walker->interpreted.header.slot].runtime) {
		FOR_EACH_RUNTIME(INTERPRETER_CASE)
	default:
		return interpreter__end(walker, REASON_MISSING_FRAMES);
	}
}

/* NULL outside the record. The walker has room for FRAMES_PER_RUN words after it. */
INLINE __u64 *walker__word(struct walker *walker, __u64 number)
{
	__u64 most = settings.max_depth;

	barrier_var(number);
	if (number >= MAX_STACK_WORDS(most))
		return NULL;
	/* Or else clang adds it before the check. */
	barrier_var(number);
	return walker__frames(walker) + number;
}

/* A failed read leaves zeros, so nothing that the step has found can be trusted. */
INLINE void interpreter__drop_step(struct interpreted_walk *walk)
{
	if (!walk->ended || walk->header.reason == REASON_NONE)
		walk->header.reason = REASON_UNREADABLE_STACK;
	walk->ended = true;
	walk->added_words = walk->sending.part_count = 0;
}

INLINE void interpreter__take_step(struct walker *walker)
{
	struct interpreted_walk *walk = &walker->interpreted;
	__u64 *words;

	walk->added_words = 0;
	walk->ended = interpreter__step(walker) != WALK_ON;
	if (unlikely(walk->faulted))
		interpreter__drop_step(walk);
	words = walker__word(walker, walk->next_word);
	if (words) {
		__builtin_memcpy(words, walk->added, WORDS_PER_STEP * sizeof(*words));
		if (walk->added_words > WORDS_PER_STEP)
			__builtin_memcpy(words + WORDS_PER_STEP, walk->added + WORDS_PER_STEP,
					 (WORDS_PER_RUN - WORDS_PER_STEP) * sizeof(*words));
	}
	walk->next_word += walk->added_words;
}

/* Returns whether the walk is over. */
INLINE long interpreter__advance(struct walker *walker)
{
	struct interpreted_walk *walk = &walker->interpreted;

	if (unlikely(++walk->turns % (2 * FRAMES_PER_CLOCK_CHECK) == 0) &&
	    bpf_ktime_get_ns() > walker->deadline) {
		if (!walk->ended)
			interpreter__end(walker, REASON_TIME_BUDGET);
		return true;
	}
	walk->faulted = false;
	if (unlikely(walk->sending.part < walk->sending.part_count)) {
		if (code__send_piece(walker) != WALK_ON)
			return true;
	} else {
		interpreter__take_step(walker);
	}
	return walk->ended && walk->sending.part >= walk->sending.part_count;
}

INLINE long interpreter__turn(__u32 turn __attribute__((unused)), struct walk *walk)
{
	return interpreter__advance(walk->walker);
}

DEFINE_LOOP(interpreter__loop, interpreter__turn);

/* Follows sample__take_walk, and adds to the record. */
INLINE void interpreter__run(struct walker *walker, struct task_struct *task, walk_loop *loop)
{
	struct interpreted_walk *interpreted = &walker->interpreted;
	struct sample_record *record = &walker->record;
	struct walk walk = { walker, task };
	__u64 *header, first = (__u64)record->kernel_frames + record->user_words;

	if (!settings.reads_runtimes || !record->user_words)
		return;
	if (likely(!interpreted->header.slot) &&
	    (likely(walker->reason == REASON_NONE) || !interpreter__recall(walker)))
		return;
	interpreted->header.reason = REASON_TIME_BUDGET;
	interpreted->header.passed_root = false;
	interpreted->thread_pointer = task__thread_pointer(task);
	interpreted->next_word = first + 1;
	interpreted->depth = interpreted->turns = 0;
	interpreted->ended = false;
	interpreted->walks++;
	__builtin_memset(interpreted->spans, 0, sizeof(interpreted->spans));
	interpreted->sending.part_count = 0;
	direct__begin(walker, task);
	__builtin_memset(interpreted->state, 0, sizeof(interpreted->state));
	/* Its limits are the depth and the clock. */
	loop(MOST_TURNS, &walk);

	record->interpreted_words = interpreted->next_word - first;
	record->user_words += record->interpreted_words;
	header = walker__word(walker, first);
	if (header)
		*header = *(const __u64 *)&interpreted->header;
}
