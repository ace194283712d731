/*
 * Merging a native stack with an interpreter's. Stacks are written innermost first, a letter a
 * frame: L is the loop, N other native code, C a library of coroutines, T generated code, _ a gap,
 * a digit an interpreted function, | the end of a call, and : a doubtful one.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "user/runtimes/interpreters/merge.h"
#include "user/runtimes/list.h"

#define MOST_WORDS 64
#define INTERPRETER_FILE 1
#define COROUTINE_FILE 2

static const char letters[] = "LNCT_|:";
static const uint64_t frames[] = { FRAME(INTERPRETER_FILE, 150),
				   FRAME(INTERPRETER_FILE, 200),
				   FRAME(COROUTINE_FILE, 150),
				   FRAME_GENERATED + 150,
				   FRAME_GAP,
				   CALL_END(RUNTIME_PYTHON),
				   DOUBTFUL_CALL_END(RUNTIME_PYTHON) };

struct stack {
	const char *frames;
	enum reason reason;
};

static uint64_t *spell(uint64_t *out, const char *text)
{
	for (; *text; text++) {
		const char *letter = strchr(letters, *text);

		*out++ = letter ? frames[letter - letters] : TYPED_FRAME(RUNTIME_PYTHON, 2, 0);
		if (!letter)
			*out++ = (uint64_t)*text;
	}
	return out;
}

static void read_back(const struct sample_record *record, char *out)
{
	const uint64_t *at = (const uint64_t *)(record + 1), *end = at + record->user_words;

	for (; at < end; at += frame__words(*at), out++) {
		*out = frame__words(*at) > 1 ? (char)at[1] : '?';
		for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
			if (frames[i] == *at)
				*out = letters[i];
	}
	*out = '\0';
}

static void check_as(const struct runtime *runtime, struct stack native, struct stack interpreted,
		     struct stack expected)
{
	struct interpreter_file file = { .described.runtime = RUNTIME_PYTHON,
					 .described.jit_callers_end = runtime == &ruby_runtime,
					 .loops = { { 100, 200 } },
					 .loop_count = 1,
					 .runtime = runtime };
	struct interpreted_header header = { .file_id = INTERPRETER_FILE,
					     .slot = 1,
					     .reason = interpreted.reason };
	struct {
		struct sample_record record;
		uint64_t words[MOST_WORDS];
	} sample = { .record.reason = native.reason };
	uint64_t *second = spell(sample.words, native.frames);
	uint64_t *end = spell(second + 1, interpreted.frames);
	struct merger merger = MERGER_EMPTY;
	const struct sample_record *merged;
	char text[MOST_WORDS];

	memcpy(second, &header, sizeof(header));
	sample.record.user_words = (uint16_t)(end - sample.words);
	sample.record.interpreted_words = (uint16_t)(end - second);
	hashmap__insert(&merger.coroutine_files, &(uint32_t){ COROUTINE_FILE }, NULL);
	merged = merger__merge(&merger, &sample.record, &file);
	read_back(merged, text);
	assert_string_equal(text, expected.frames);
	assert_int_equal(merged->reason, expected.reason);
	merger__free(&merger);
}

static void check(struct stack native, struct stack interpreted, struct stack expected)
{
	check_as(&python_runtime, native, interpreted, expected);
}

#define WHOLE(frames) ((struct stack){ frames, REASON_NONE })
#define CUT(frames, reason) ((struct stack){ frames, REASON_##reason })

static void functions_go_just_outside_the_loop_that_runs_them(void **state)
{
	(void)state;
	check(WHOLE("NLNNLN"), WHOLE("12|3|"), WHOLE("NL12NNL3N"));
	check(WHOLE("LTNLTN"), WHOLE("1|2|"), WHOLE("L1NL2N"));
	check(WHOLE("LNLNLN"), WHOLE("1||2|"), WHOLE("L1NLNL2N"));
	check(WHOLE("LNLN"), WHOLE("1|"), WHOLE("LNL1N"));
	check(WHOLE("LNLN"), WHOLE("1|2:"), WHOLE("L1NL2N"));
	check(WHOLE("LNLN"), WHOLE("1|2:3:4|"), WHOLE("L1NL234N"));
	check(WHOLE("NN"), CUT("", MISSING_FRAMES), WHOLE("NN"));
}

static void stacks_that_do_not_fit_together_are_marked(void **state)
{
	(void)state;
	check(WHOLE("NLNLNLN"), WHOLE("1|"), CUT("NL1_N", MISSING_FRAMES));
	check(WHOLE("LN"), WHOLE("1|2|"), CUT("L12_N", MISSING_FRAMES));
	check(WHOLE("LN"), WHOLE("1"), CUT("L1_N", MISSING_FRAMES));
	check(WHOLE("LN"), CUT("", MISSING_FRAMES), CUT("L_N", MISSING_FRAMES));
	check(WHOLE("NN"), WHOLE("1|"), CUT("N_1", MISSING_FRAMES));
	check(WHOLE("NTNN"), WHOLE("1|"), CUT("NT_1", MISSING_FRAMES));
}

static void if_one_stack_is_cut_the_functions_that_are_known_stay(void **state)
{
	(void)state;
	check(CUT("N", TABLE_PENDING), WHOLE("1|2|"), CUT("N_12", TABLE_PENDING));
	check(CUT("NLNL", DEPTH_LIMIT), WHOLE("1|2|3|"), CUT("NL123", DEPTH_LIMIT));
	check(WHOLE("LNLN"), CUT("1", UNREADABLE_STACK), CUT("L1", UNREADABLE_STACK));
}

static void a_coroutine_ends_at_its_library_whatever_lies_beyond(void **state)
{
	(void)state;
	check(CUT("CNLNCCNLN", NO_MAPPING), WHOLE("1|"), WHOLE("CNL1NC"));
	check(WHOLE("CNLN"), WHOLE("1|"), WHOLE("CNL1N"));
	check(WHOLE("NNCCNLNLN"), WHOLE(""), WHOLE("NNC"));
	check(WHOLE("CNCNLNLN"), WHOLE(""), CUT("CNCNL_N", MISSING_FRAMES));
}

static void some_interpreters_have_frames_that_no_loop_runs(void **state)
{
	(void)state;
	check_as(&ruby_runtime, WHOLE("LNLN"), WHOLE("1|2|34"), WHOLE("L1NL234N"));
	check_as(&ruby_runtime, WHOLE("NN"), WHOLE("12"), WHOLE("NN"));
}

static void an_interpreters_own_generated_code_is_left_out(void **state)
{
	(void)state;
	check_as(&ruby_runtime, WHOLE("NTNLTLN"), WHOLE("1|2|"), WHOLE("NNL1L2N"));
	check_as(&ruby_runtime, WHOLE("TCLN"), CUT("1", DEPTH_LIMIT), CUT("TCL1", DEPTH_LIMIT));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(functions_go_just_outside_the_loop_that_runs_them),
		cmocka_unit_test(stacks_that_do_not_fit_together_are_marked),
		cmocka_unit_test(if_one_stack_is_cut_the_functions_that_are_known_stay),
		cmocka_unit_test(a_coroutine_ends_at_its_library_whatever_lies_beyond),
		cmocka_unit_test(some_interpreters_have_frames_that_no_loop_runs),
		cmocka_unit_test(an_interpreters_own_generated_code_is_left_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
