#include "user/runtimes/interpreters/merge.h"

#include "user/runtimes/runtime.h"

#define RECORD_WORDS (sizeof(struct sample_record) / sizeof(uint64_t))
#define MOST_GAPS 2

struct stack {
	const uint64_t *next, *end;
	enum reason reason;
	size_t calls; /* of the interpreter's loop */
};

struct merge {
	const struct interpreter_file *interpreter;
	uint32_t file_id;
	struct stack native, interpreted;
	uint64_t *out;
	bool has_generated_code, skips_doubtful_ends;
	bool hides_line; /* of the next interpreted frame */
};

void merger__free(struct merger *merger)
{
	hashmap__free(&merger->coroutine_files);
	vector__free(&merger->record);
}

static const uint64_t *user_words(const struct sample_record *record)
{
	return (const uint64_t *)(record + 1) + record->kernel_frames;
}

struct interpreted_header sample_record__interpreted_header(const struct sample_record *record)
{
	struct interpreted_header header;

	memcpy(&header, user_words(record) + record->user_words - record->interpreted_words,
	       sizeof(header));
	return header;
}

static bool is_loop(const struct merge *merge, uint64_t frame)
{
	const struct interpreter_file *interpreter = merge->interpreter;

	if (FRAME_FILE_ID(frame) != merge->file_id)
		return false;
	for (size_t i = 0; i < interpreter->loop_count; i++)
		if (FRAME_OFFSET(frame) >= interpreter->loops[i].start &&
		    FRAME_OFFSET(frame) < interpreter->loops[i].end)
			return true;
	return false;
}

/* Whether a native frame is one of the loop that has a CALL_END. */
static bool is_call(const struct merge *merge, const uint64_t *at)
{
	const struct address_range *relay = &merge->interpreter->relay;

	return is_loop(merge, *at) &&
	       (at + 1 >= merge->native.end || FRAME_FILE_ID(at[1]) != merge->file_id ||
		FRAME_OFFSET(at[1]) - relay->start >= relay->end - relay->start);
}

static bool ends_call(uint64_t frame)
{
	return frame__words(frame) == 1;
}

static bool is_doubtful_end(const struct merge *merge, uint64_t frame)
{
	return frame == DOUBTFUL_CALL_END(merge->interpreter->described.runtime);
}

static bool is_of_coroutines(const struct hashmap *coroutine_files, uint64_t frame)
{
	uint32_t file_id = FRAME_FILE_ID(frame);

	return hashmap__find(coroutine_files, &file_id);
}

/*
 * A coroutine that shares the thread's stack has begun on top of other frames, which have since
 * been overwritten. Its root is the first frame of its library outside all of its loops. If it has
 * no loop, that frame could also be a switch away from it, and then a second one would follow.
 */
static void find_coroutine_root(struct merge *merge, const struct hashmap *coroutine_files)
{
	const uint64_t *root = NULL;
	size_t calls = 0, wanted = merge->interpreted.calls;
	bool has_left_library = false;

	for (const uint64_t *at = merge->native.next; at < merge->native.end;
	     at += frame__words(*at)) {
		bool in_library = is_of_coroutines(coroutine_files, *at);

		calls += is_loop(merge, *at);
		if (root && (wanted || is_loop(merge, *at)))
			break;
		if (in_library && has_left_library)
			return;
		has_left_library = root && !in_library;
		if (in_library && !root && calls >= wanted)
			root = at;
	}
	if (root) {
		merge->native.end = root + 1;
		merge->native.reason = REASON_NONE;
	}
}

static void count_calls(struct merge *merge, const struct hashmap *coroutine_files)
{
	struct stack *native = &merge->native, *interpreted = &merge->interpreted;
	size_t doubtful = 0;

	for (const uint64_t *at = interpreted->next; at < interpreted->end;
	     at += frame__words(*at)) {
		interpreted->calls += ends_call(*at);
		doubtful += is_doubtful_end(merge, *at);
	}
	interpreted->calls -= doubtful;
	if (coroutine_files->count && interpreted->reason == REASON_NONE)
		find_coroutine_root(merge, coroutine_files);
	for (const uint64_t *at = native->next; at < native->end; at += frame__words(*at))
		native->calls += is_call(merge, at);
	merge->skips_doubtful_ends = native->calls < interpreted->calls + doubtful;
	if (!merge->skips_doubtful_ends)
		interpreted->calls += doubtful;
}

/* Of a native frame. Where a JIT is read, all generated code is sites, an interpreter's too. */
static bool is_generated(uint64_t frame)
{
	return (frame & FRAME_TYPED) && frame != FRAME_GAP;
}

/* Code that a library has generated is called by that library, and a trampoline calls a loop. */
static bool runs_own_jit(const struct merge *merge)
{
	const uint64_t *at = merge->native.next, *end = merge->native.end;
	bool found = false;

	for (; at < end && !is_loop(merge, *at); at += frame__words(*at))
		found |= is_generated(*at) &&
			 (at + 1 == end || FRAME_FILE_ID(at[1]) == merge->file_id ||
			  at[1] == FRAME_GAP);
	return found && !(merge->interpreter->runtime->interpreter->has_trampolines &&
			  at + 1 < end && is_generated(at[1]));
}

static void copy_frame(struct merge *merge, struct stack *stack)
{
	size_t words = MIN(frame__words(*stack->next), (size_t)(stack->end - stack->next));

	while (words--)
		*merge->out++ = *stack->next++;
}

/* Such code has no frames but those on the interpreter's stack, which have names. */
static bool is_at_own_jit(const struct merge *merge)
{
	const struct stack *native = &merge->native;

	return merge->interpreter->described.jit_callers_end && native->end - native->next > 1 &&
	       is_generated(native->next[0]) && FRAME_FILE_ID(native->next[1]) == merge->file_id;
}

/* Up to the next frame of the loop, and that too. Returns false if there is none. */
static bool copy_natives(struct merge *merge)
{
	while (merge->native.next < merge->native.end) {
		uint64_t frame = *merge->native.next;

		if (is_at_own_jit(merge)) {
			merge->native.next++;
			continue;
		}
		copy_frame(merge, &merge->native);
		merge->has_generated_code |= is_generated(frame);
		if (is_call(merge, merge->native.next - 1))
			return true;
	}
	return false;
}

static void skip_trampoline(struct merge *merge)
{
	struct stack *native = &merge->native;

	if (merge->interpreter->runtime->interpreter->has_trampolines &&
	    native->next < native->end && is_generated(*native->next))
		native->next++;
}

static void copy_call(struct merge *merge)
{
	struct stack *stack = &merge->interpreted;

	while (stack->next < stack->end) {
		uint64_t frame = *stack->next, *copy = merge->out;

		if (merge->skips_doubtful_ends && is_doubtful_end(merge, frame)) {
			stack->next++;
			continue;
		}
		if (ends_call(frame))
			break;
		copy_frame(merge, stack);
		if (merge->hides_line)
			*copy = TYPED_FRAME(frame__type(frame), 2, UNKNOWN_POSITION);
		merge->hides_line = false;
	}
	if (stack->next < stack->end)
		stack->next++;
}

static bool reaches_root(const struct stack *stack)
{
	return stack->reason == REASON_NONE || stack->reason == REASON_MISSING_FRAMES;
}

/* The innermost loop has no frames of its own as it begins and as it ends. */
static bool fit_together(const struct merge *merge)
{
	const struct stack *interpreted = &merge->interpreted;

	return reaches_root(&merge->native) && interpreted->reason == REASON_NONE &&
	       merge->native.calls - interpreted->calls <= 1 &&
	       (interpreted->next == interpreted->end ||
		merge->interpreter->runtime->interpreter->has_frames_outside_loop ||
		interpreted->end[-1] == CALL_END(merge->interpreter->described.runtime) ||
		(is_doubtful_end(merge, interpreted->end[-1]) && !merge->skips_doubtful_ends));
}

static enum reason interleave(struct merge *merge)
{
	size_t idle = merge->native.calls - merge->interpreted.calls;

	for (size_t call = 0; copy_natives(merge); call++) {
		skip_trampoline(merge);
		if (call >= idle)
			copy_call(merge);
		/* Those that no loop runs. */
		if (call + 1 == merge->native.calls)
			copy_call(merge);
	}
	return merge->native.reason;
}

static void add_gap(struct merge *merge)
{
	*merge->out++ = FRAME_GAP;
}

/* A walk that has reached the root without meeting a loop has skipped it, in generated code. */
static void keep_what_is_surely_inside(struct stack *native)
{
	const uint64_t *at = native->next;

	while (at < native->end && !(*at & FRAME_TYPED))
		at++;
	at = at < native->end ? at : native->next;
	if (at < native->end)
		native->end = *at == FRAME_GAP ? at : at + frame__words(*at);
}

/*
 * Which loop runs which function is not known. So all of these go together, with the native frames
 * that are surely inside them, and those that are surely outside.
 */
static enum reason stack_up(struct merge *merge)
{
	struct stack *native = &merge->native, *interpreted = &merge->interpreted;
	const uint64_t *outside = NULL;

	if (!native->calls && reaches_root(native))
		keep_what_is_surely_inside(native);
	if (!copy_natives(merge))
		add_gap(merge);
	else
		outside = native->next;
	while (interpreted->next < interpreted->end)
		copy_call(merge);
	if (!reaches_root(native))
		return native->reason;
	if (!reaches_root(interpreted))
		return interpreted->reason;
	if (outside) {
		for (const uint64_t *at = outside; at < native->end; at += frame__words(*at))
			if (is_loop(merge, *at))
				native->next = at + 1;
		skip_trampoline(merge);
		add_gap(merge);
		copy_natives(merge);
	}
	return REASON_MISSING_FRAMES;
}

/* Before a run of its loop, or between two, the native code that runs is its caller's. */
static void drop_paused_call(struct merge *merge)
{
	struct stack *stack = &merge->interpreted;
	const uint64_t *at = stack->next;

	if (!reaches_root(&merge->native) || stack->calls != merge->native.calls + 1)
		return;
	while (at < stack->end && !ends_call(*at))
		at += frame__words(*at);
	if (at < stack->end && *at == PAUSABLE_CALL_END(merge->interpreter->described.runtime)) {
		stack->next = at + 1;
		stack->calls--;
	}
}

static enum reason join(struct merge *merge)
{
	const struct stack *interpreted = &merge->interpreted;

	if (fit_together(merge))
		return interleave(merge);
	if (merge->native.calls ||
	    (size_t)(interpreted->end - interpreted->next) > interpreted->calls)
		return stack_up(merge);
	copy_natives(merge);
	return merge->native.reason;
}

const struct sample_record *merger__merge(struct merger *merger, const struct sample_record *record,
					  const struct interpreter_file *interpreter)
{
	struct interpreted_header header = sample_record__interpreted_header(record);
	const uint64_t *first = user_words(record), *end = first + record->user_words;
	struct merge merge = {
		.interpreter = interpreter,
		.file_id = header.file_id,
		.native = { first, end - record->interpreted_words, record->reason, 0 },
		.interpreted = { end - record->interpreted_words + 1, end, header.reason, 0 },
	};
	size_t kept = RECORD_WORDS + record->kernel_frames;
	struct sample_record *result;

	if (vector__reserve(&merger->record, kept + record->user_words + MOST_GAPS))
		return NULL;
	result = memcpy(merger->record.items, record, kept * sizeof(uint64_t));
	merge.out = merger->record.items + kept;
	if (header.passed_root && merge.native.next < merge.native.end) {
		merge.native.end--;
		merge.native.reason = REASON_NONE;
	}
	count_calls(&merge, &merger->coroutine_files);
	drop_paused_call(&merge);
	merger->hid_line = merge.hides_line = interpreter->jit_hides_line && runs_own_jit(&merge);
	result->reason = join(&merge);
	result->user_words = (uint16_t)(merge.out - (merger->record.items + kept));
	result->interpreted_words = 0;
	/* A key means the same at any time, so equal stacks can be added up. */
	if (!merge.has_generated_code)
		result->flags &= ~SAMPLE_TYPED_FRAMES;
	return result;
}
