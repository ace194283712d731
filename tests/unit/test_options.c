#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/clock.h"
#include "base/errors.h"
#include "base/log.h"
#include "base/macros.h"
#include "base/quantity.h"
#include "kernel/abi/records.h"
#include "user/cli/option_parser.h"
#include "user/cli/option_table.h"
#include "user/profile/profile.h"

#define FLAGS(...) ((char *[]){ "ebpfprof", __VA_ARGS__, NULL })
#define VARIABLES(...) ((char *[]){ __VA_ARGS__, NULL })
#define NO_FLAGS ((char *[]){ "ebpfprof", NULL })
#define NO_VARIABLES ((char *[]){ NULL })
#define CONFIG "/proc/self/fd/100"

static struct options options;
static char message[4096];

static int parse(char **flags, char **variables)
{
	int saved = dup(STDERR_FILENO), log = memfd_create("log", 0), err;

	options__free(&options);
	dup2(log, STDERR_FILENO);
	err = option_parser__parse(flags, variables, &options);
	dup2(saved, STDERR_FILENO);
	message[MAX(pread(log, message, sizeof(message) - 1, 0), 0)] = '\0';
	close(log);
	close(saved);
	return err;
}

static void write_config(const char *bytes, size_t size)
{
	int file = memfd_create("config", 0);

	assert_int_equal(write(file, bytes, size), size);
	dup2(file, 100);
	close(file);
}

static int parse_config(const char *text)
{
	write_config(text, strlen(text));
	return parse(FLAGS("--config", CONFIG), NO_VARIABLES);
}

static void assert_refused(int err, const char *words)
{
	if (err != -EUSAGE || !strstr(message, words))
		fail_msg("expected \"%s\", got %d and: %s", words, err, message);
}

static void defaults_follow_the_kind_of_run(void **state)
{
	(void)state;
	assert_int_equal(parse(NO_FLAGS, NO_VARIABLES), 0);
	assert_int_equal(options.frequency, 99);
	assert_int_equal(options.max_depth, 4096);
	assert_int_equal(options.events, 1 << EVENT_CPU);
	assert_string_equal(options.outputs.items[0], "ebpfprof.html");
	assert_int_equal(parse(FLAGS("--", "ls", "-F", "5"), NO_VARIABLES), 0);
	assert_int_equal(options.frequency, 997);
	assert_string_equal(options.arguments[1], "-F");
	assert_int_equal(parse(FLAGS("--upload", "otlp=http://localhost"), NO_VARIABLES), 0);
	assert_int_equal(options.frequency, 19);
	assert_int_equal(options.outputs.count, 0);
	assert_int_equal(options.memory_limit, 256 * MIB);
	assert_int_equal(options.interval_ns, 15 * SECOND);
}

static void flags_take_every_usual_spelling(void **state)
{
	(void)state;
	assert_int_equal(
		parse(FLAGS("-qF49", "-p", "1,2", "--pid=2 3\n4", "-d", "1.5m", "-o", "-", "-e",
			    "offcpu", "-ealloc", "--split-by", "thread,pod", "--inuse"),
		      NO_VARIABLES),
		0);
	assert_int_equal(options.log_level, LOG_LEVEL_ERROR);
	assert_int_equal(options.frequency, 49);
	assert_int_equal(options.pids.count, 4);
	assert_int_equal(options.duration_ns, 90 * SECOND);
	assert_string_equal(options.outputs.items[0], "-");
	assert_int_equal(options.events, 1 << EVENT_OFFCPU | 1 << EVENT_ALLOC);
	assert_int_equal(options.split_by, SPLIT_BY_THREAD | SPLIT_BY_POD);
	assert_true(options.inuse);
}

static void flags_replace_the_environment_which_replaces_the_file(void **state)
{
	static const char file[] = "frequency = 1\nmax-depth = 1\nservice = file\nlabel = a=file\n"
				   "comm = file\nno-inline\nquiet = yes\n";

	(void)state;
	write_config(file, strlen(file));
	assert_int_equal(
		parse(FLAGS("-F", "3", "--comm", "flag", "--no-inline=false"),
		      VARIABLES("EBPFPROF_CONFIG=/proc/self/fd/100", "EBPFPROF_FREQUENCY=2",
				"EBPFPROF_MAX_DEPTH=2", "EBPFPROF_LABEL=b=1,2\r\n\nc=3\n",
				"EBPFPROF_SERVICE=", "EBPFPROF_LOG_LEVEL=DEBUG",
				"EBPFPROF_SERVICE_HOST=10.0.0.1", "EBPFPROF_VERSION=1")),
		0);
	assert_int_equal(options.frequency, 3);
	assert_int_equal(options.max_depth, 2);
	assert_string_equal(options.service, "file");
	assert_int_equal(options.labels.count, 2);
	assert_string_equal(options.labels.items[0], "b=1,2");
	assert_int_equal(options.comms.count, 1);
	assert_string_equal(options.comms.items[0], "flag");
	assert_int_equal(options.log_level, LOG_LEVEL_DEBUG);
	assert_false(options.no_inline || options.version);
}

static void assert_usual_file_was_read(void)
{
	assert_int_equal(options.max_depth, 64);
	assert_string_equal(options.uploads.items[0], "otlp=http://h/a;b#c");
}

static void a_file_reads_the_same_however_it_was_saved(void **state)
{
	static const char *const files[] = {
		"max-depth = 64\nupload = otlp=http://h/a;b#c\n",
		"\xef\xbb\xbfmax-depth=64\r\n\r\nupload=otlp=http://h/a;b#c",
		"max-depth = 64\rupload = otlp=http://h/a;b#c\r",
		"# one\n ; two\n\tMax Depth\t=\t64 # three\nUPLOAD = otlp=http://h/a;b#c ; four\n",
		"\"max_depth\" = '64'\n--upload = \"otlp=http://h/a;b#c\" # it's quoted\n",
		"EBPFPROF_MAX_DEPTH=\u00a064\u00a0\nupload = \u201cotlp=http://h/a;b#c\u201d\n",
	};
	char wide[256] = "\xff\xfe";

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		assert_int_equal(parse_config(files[i]), 0);
		assert_usual_file_was_read();
	}
	for (size_t i = 0; files[0][i]; i++)
		wide[2 + 2 * i] = files[0][i];
	write_config(wide, 2 + 2 * strlen(files[0]));
	assert_int_equal(parse(FLAGS("--config", CONFIG), NO_VARIABLES), 0);
	assert_usual_file_was_read();
}

static void a_mistake_in_a_file_gets_its_line(void **state)
{
	(void)state;
	assert_refused(parse_config("\r\n# a\r\nfrequncy = 9\r\n"),
		       ":3: unknown option frequncy.\nThe nearest known name is frequency.");
	assert_refused(parse_config("\nfrequency = 1,000\n"), ":2: frequency cannot be \"1,000\"");
	assert_refused(parse_config("frequency = 1\nfrequency = 2\n"),
		       ":2: frequency was already set on line 1");
	assert_refused(parse_config("service = \"web\n"), ":1: service has a quote");
	assert_refused(parse_config("frequency\n"), ":1: frequency needs a value");
	assert_refused(parse_config("[section]\n"), ":1: this line is not of the form");
	assert_refused(parse_config("config = other\n"), ":1: config cannot be set in a file");
	write_config("a\0b", 3);
	assert_refused(parse(FLAGS("--config", CONFIG), NO_VARIABLES), "not a text file");
	assert_refused(parse(FLAGS("--config", "/dev/zero"), NO_VARIABLES), "not a text file");
	assert_refused(parse(FLAGS("--config", "/"), NO_VARIABLES), "Is a directory");
}

static void bad_usage_is_named(void **state)
{
	const struct {
		char **flags;
		const char *words;
	} cases[] = {
		{ FLAGS("--freq", "9"), "Did you mean --frequency?" },
		{ FLAGS("-pid", "9"), "Did you mean --pid?" },
		{ FLAGS("-x"), "unknown option -x" },
		{ FLAGS("-F"), "--frequency needs a value" },
		{ FLAGS("-o", "--", "ls"), "--output needs a value" },
		{ FLAGS("-F", "0"), "from 1 to 10000" },
		{ FLAGS("-F", "-5"), "from 1 to 10000" },
		{ FLAGS("--max-depth", "16385"), "from 1 to 16384" },
		{ FLAGS("-p", "nginx"), "--comm takes a name" },
		{ FLAGS("-p", "4294967297"), "process ids" },
		{ FLAGS("-p", ""), "--pid needs a value" },
		{ FLAGS("-d", "0"), "above zero" },
		{ FLAGS("-e", "cycles"), "cpu, offcpu, alloc, rss or faults" },
		{ FLAGS("--pod", "web"), "NAMESPACE/NAME" },
		{ FLAGS("--log-level", ""), "error, warn, info or debug" },
		{ FLAGS("-e", "alloc"), "needs a target" },
		{ FLAGS("--inuse"), "Add -e alloc" },
		{ FLAGS("-e", "alloc,rss", "--inuse", "-p", "1", "--upload", "datadog"),
		  "Leave one of them out" },
		{ FLAGS("-e", "inuse"), "-e alloc --inuse" },
		{ FLAGS("--user", "nobody"), "there is none" },
		{ FLAGS("ls"), "Put -- before a command" },
		{ FLAGS("--"), "no command" },
		{ FLAGS("--json"), "only for ebpfprof doctor" },
		{ FLAGS("doctor", "-F", "9"), "only for profiling" },
		{ FLAGS("--focus", "main"), "only for ebpfprof report and ebpfprof diff" },
		{ FLAGS("report", "a", "--fail-above", "5"), "only for ebpfprof diff." },
		{ FLAGS("report", "a", "-p", "1"), "only for profiling" },
		{ FLAGS("report"), "needs a saved profile" },
		{ FLAGS("diff", "a"), "two sides" },
		{ FLAGS("diff", "a", "b", "c"), "two sides" },
		{ FLAGS("diff", "a", "b", "--fail-above", "-1"), "a percentage" },
		{ FLAGS("diff", "a", "b", "--fail-above", "1e3"), "a percentage" },
		{ FLAGS("diff", "a", "b", "--fail-above", "."), "a percentage" },
		{ FLAGS("top", "nginx"), "--comm NAME" },
		{ FLAGS("top", "--", "ls"), "runs no command" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_refused(parse(cases[i].flags, NO_VARIABLES), cases[i].words);
	assert_refused(parse(NO_FLAGS, VARIABLES("EBPFPROF_INUSE=maybe")),
		       "EBPFPROF_INUSE cannot be");
}

static void subcommands_take_files_among_their_options(void **state)
{
	(void)state;
	assert_int_equal(parse(FLAGS("report", "diff", "-q", "-", "--", "-o"), NO_VARIABLES), 0);
	assert_int_equal(options.action, ACTION_REPORT);
	assert_int_equal(options.files.count, 3);
	assert_string_equal(options.files.items[0], "diff");
	assert_string_equal(options.files.items[1], "-");
	assert_string_equal(options.files.items[2], "-o");
	assert_int_equal(options.outputs.count, 0);
	assert_int_equal(options.events, 0);
	assert_true(options.fail_above < 0);
	assert_int_equal(parse(FLAGS("diff", "a", "--fail-above=2.5%", "b"), NO_VARIABLES), 0);
	assert_true(options.fail_above == 2.5);
	assert_int_equal(parse(FLAGS("top", "-p", "1", "--children"), NO_VARIABLES), 0);
	assert_int_equal(options.outputs.count, 0);
	assert_true(options.children);
}

static void a_mistyped_line_does_not_show_its_secret(void **state)
{
	(void)state;
	assert_refused(parse(FLAGS("--uplod=otlp=http://u:hunter2@h"), NO_VARIABLES), "--upload");
	assert_null(strstr(message, "hunter2"));
	assert_refused(parse(FLAGS("otlp=http://u:hunter2@h"), NO_VARIABLES), "unexpected");
	assert_null(strstr(message, "hunter2"));
	assert_refused(parse_config("upload: http://u:hunter2@h\n"), ":1:");
	assert_null(strstr(message, "hunter2"));
	assert_refused(parse_config("hunter2hunter2\n"), ":1:");
	assert_null(strstr(message, "hunter2"));
}

static void doctor_and_help_ignore_what_is_meant_for_the_agent(void **state)
{
	(void)state;
	assert_int_equal(
		parse(FLAGS("doctor", "--json", "-p", "1"), VARIABLES("EBPFPROF_EVENT=alloc")), 0);
	assert_true(options.action == ACTION_DOCTOR && options.json);
	assert_int_equal(parse(FLAGS("--help"), VARIABLES("EBPFPROF_CONFIG=/missing")), 0);
	assert_true(options.help);
}

static void every_option_is_also_a_variable(void **state)
{
	(void)state;
	for (const struct option_row *row = option_table; row->name; row++) {
		char variable[OPTION_VARIABLE_SIZE], entry[64];
		struct options blank = {};
		bool takes_any_text = !row->expects && !option_row__is_switch(row);

		if (row->traits & (OPTION_FLAG_ONLY | OPTION_NOT_PROFILING))
			continue;
		option_row__variable(row, variable);
		snprintf(entry, sizeof(entry), "%s=?", variable);
		assert_int_equal(parse(NO_FLAGS, VARIABLES(entry)) == 0,
				 takes_any_text && strcmp(row->name, "config") != 0);
		if (takes_any_text)
			assert_memory_not_equal((char *)&options + row->field,
						(char *)&blank + row->field, sizeof(char *));
	}
}

static void sizes_are_binary_and_times_have_units(void **state)
{
	static const char *const nonsense[] = { "",    ".",    "-1",  "1e3", "0x10", "inf",
						"1,5", "1..5", "1 2", "5x",  "1m30" };
	uint64_t value;

	(void)state;
	assert_true(!quantity__parse_size("512K", &value) && value == 524288);
	assert_true(!quantity__parse_size("1.5 GiB", &value) && value == 1610612736);
	assert_true(!quantity__parse_size("7", &value) && value == 7);
	assert_true(!quantity__parse_time("10", &value) && value == 10000000000);
	assert_true(!quantity__parse_time("0.3s", &value) && value == 300000000);
	assert_true(!quantity__parse_time("500MS", &value) && value == 500000000);
	assert_true(!quantity__parse_time("1m30s", &value) && value == 90000000000);
	assert_int_equal(quantity__parse_size("99999999999T", &value), -ERANGE);
	for (size_t i = 0; i < ARRAY_SIZE(nonsense); i++) {
		assert_int_equal(quantity__parse_size(nonsense[i], &value), -EINVAL);
		assert_int_equal(quantity__parse_time(nonsense[i], &value), -EINVAL);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(defaults_follow_the_kind_of_run),
		cmocka_unit_test(flags_take_every_usual_spelling),
		cmocka_unit_test(flags_replace_the_environment_which_replaces_the_file),
		cmocka_unit_test(a_file_reads_the_same_however_it_was_saved),
		cmocka_unit_test(a_mistake_in_a_file_gets_its_line),
		cmocka_unit_test(bad_usage_is_named),
		cmocka_unit_test(subcommands_take_files_among_their_options),
		cmocka_unit_test(a_mistyped_line_does_not_show_its_secret),
		cmocka_unit_test(doctor_and_help_ignore_what_is_meant_for_the_agent),
		cmocka_unit_test(every_option_is_also_a_variable),
		cmocka_unit_test(sizes_are_binary_and_times_have_units),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
