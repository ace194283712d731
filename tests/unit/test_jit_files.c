/* JIT files on disk, which the test writes on behalf of an idle child. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/metric.h"
#include "kernel/abi/runtimes.h"
#include "tests/unit/jit_writing.h"
#include "user/processes/processes.h"
#include "user/runtimes/environment.h"
#include "user/runtimes/map_files/jit.h"

#define MEMORY_LIMIT MIB

struct fixture {
	struct processes *processes;
	struct jit *jit;
	pid_t pid;
	uint64_t start_time, earlier_errors;
	char map[64], dump[64], hints[1024];
};

static int set_up(void **state)
{
	struct fixture *f = calloc(1, sizeof(*f));
	struct process_info info;

	f->pid = fork();
	if (!f->pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		for (;;)
			pause();
	}
	assert_int_equal(processes__new(NULL, &f->processes), 0);
	assert_int_equal(processes__info(f->processes, f->pid, &info), 0);
	assert_int_equal(
		jit__new(&(struct jit_config){ f->processes, MEMORY_LIMIT, NULL }, &f->jit), 0);
	f->start_time = info.start_ns + MILLISECOND;
	f->earlier_errors = metric__sum("jit_map_errors", NULL);
	snprintf(f->map, sizeof(f->map), "/tmp/perf-%d.map", f->pid);
	snprintf(f->dump, sizeof(f->dump), "/tmp/jit-%d.dump", f->pid);
	unlink(f->map);
	*state = f;
	return 0;
}

static void end_child(struct fixture *f)
{
	if (!waitpid(f->pid, NULL, WNOHANG)) {
		kill(f->pid, SIGKILL);
		waitpid(f->pid, NULL, 0);
	}
}

static int tear_down(void **state)
{
	struct fixture *f = *state;

	end_child(f);
	unlink(f->map);
	unlink(f->dump);
	jit__free(f->jit);
	processes__free(f->processes);
	assert_int_equal(metric__sum("jit_map_bytes", NULL), 0);
	free(f);
	return 0;
}

static void write_file(const char *path, const char *mode, const char *text)
{
	FILE *file = fopen(path, mode);

	assert_non_null(file);
	fputs(text, file);
	fclose(file);
}

static const char *name_at(struct fixture *f, uint64_t address, uint64_t time)
{
	struct jit_symbol symbol;

	jit__refresh(f->jit);
	return jit__resolve(f->jit, f->pid, f->start_time, address, time, &symbol) ? symbol.name
										   : "(none)";
}

static uint64_t errors(const struct fixture *f)
{
	return metric__sum("jit_map_errors", NULL) - f->earlier_errors;
}

/* A moment that is well apart from the file times before and after it, which are coarse. */
static uint64_t moment(void)
{
	uint64_t time;

	usleep(30000);
	time = clock__monotonic();
	usleep(30000);
	return time;
}

static void an_appended_line_takes_its_address_from_when_it_was_written(void **state)
{
	struct fixture *f = *state;
	uint64_t before;

	write_file(f->map, "w", "1000 10 old\n");
	jit__notice_process(f->jit, f->pid, f->start_time);
	before = moment();
	write_file(f->map, "a", "1000 10 new\n");
	assert_string_equal(name_at(f, 0x1000, moment()), "new");
	assert_string_equal(name_at(f, 0x1000, before), "old");
}

static void lines_that_were_long_unwatched_name_only_what_they_agree_on(void **state)
{
	struct fixture *f = *state;
	uint64_t unwatched;

	write_file(f->map, "w", "1000 10 first\n2000 10 only\n3000 10 same\n");
	usleep(1100000);
	unwatched = moment();
	write_file(f->map, "a", "1000 10 second\n3000 10 same\n1000 10 third\n");
	assert_string_equal(name_at(f, 0x1000, unwatched), "(none)");
	assert_string_equal(name_at(f, 0x2000, unwatched), "only");
	assert_string_equal(name_at(f, 0x3000, unwatched), "same");
	assert_string_equal(name_at(f, 0x1000, moment()), "third");

	/* The file's time dates its last line, however late that is seen. */
	usleep(1100000);
	unwatched = moment();
	write_file(f->map, "a", "2000 10 other\n1000 10 fourth\n");
	assert_string_equal(name_at(f, 0x1000, unwatched), "third");
	assert_string_equal(name_at(f, 0x2000, unwatched), "(none)");
	assert_string_equal(name_at(f, 0x2000, moment()), "other");
}

static void each_notice_brings_a_search_even_if_the_runtime_is_read(void **state)
{
	struct fixture *f = *state;
	const struct process_key key = { .pid = f->pid, .start_time = f->start_time };
	uint64_t earlier = metric__sum("jit_maps", NULL);

	jit__notice_reading(f->jit, &key, NULL, true, "");
	jit__notice_process(f->jit, f->pid, f->start_time);
	write_file(f->map, "w", "1000 10 late\n");
	jit__notice_process(f->jit, f->pid, f->start_time);
	assert_int_equal(metric__sum("jit_maps", NULL), earlier + 1);
}

static void a_map_that_is_rewritten_or_replaced_is_read_again(void **state)
{
	static const char *const versions[] = { "1000 10 a\n", "1000 10 b\n",
						"1000 10 longer\n2000 10 more\n", "1000 10 c\n",
						"1000 10 replaced\n" };
	static const char *const names[] = { "a", "b", "longer", "c", "replaced" };
	struct fixture *f = *state;
	uint64_t times[ARRAY_SIZE(versions)];

	for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
		if (i == ARRAY_SIZE(versions) - 1)
			unlink(f->map);
		write_file(f->map, "w", versions[i]);
		times[i] = moment();
		assert_string_equal(name_at(f, 0x1000, times[i]), names[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		assert_string_equal(name_at(f, 0x1000, times[i]), names[i]);
	assert_int_equal(errors(f), 0);
}

static void names_outlive_the_process_and_its_files_until_trimmed(void **state)
{
	struct fixture *f = *state;
	FILE *dump = fopen(f->dump, "w");

	jit__notice_mapping(f->jit, f->pid, f->dump);
	unlink(f->dump);
	dump__header(dump, 0);
	dump__load(dump, clock__monotonic(), 0x1000, 16, "julia_late_1");
	fclose(dump);
	end_child(f);
	jit__poll(f->jit);
	assert_string_equal(name_at(f, 0x1000, clock__monotonic()), "late");
	jit__trim(f->jit, clock__monotonic());
	assert_int_equal(metric__sum("jit_map_bytes", NULL), 0);
}

static void buns_jitdumps_are_read_and_checked_like_any_other(void **state)
{
	static const char *const endings[] = { ".dump", "-UGDN1j.dump" };
	struct fixture *f = *state;

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		FILE *dump;

		snprintf(f->dump, sizeof(f->dump), "/tmp/jit-%d-%d%s", f->pid + 1, f->pid,
			 endings[i]);
		dump = fopen(f->dump, "w");
		dump__header(dump, 0);
		dump__load(dump, clock__monotonic(), 0x1000 * (i + 1), 16, "work");
		fclose(dump);
		jit__notice_mapping(f->jit, f->pid, f->dump);
		unlink(f->dump);
		assert_string_equal(name_at(f, 0x1000 * (i + 1), clock__monotonic()), "work");
	}
	assert_int_equal(errors(f), 0);
	snprintf(f->dump, sizeof(f->dump), "/tmp/jit-1-%d.dump", f->pid);
	assert_int_equal(mkfifo(f->dump, 0600), 0);
	jit__notice_mapping(f->jit, f->pid, f->dump);
	assert_int_equal(errors(f), 1);
}

static void a_process_that_ended_unseen_is_named_from_our_own_tmp(void **state)
{
	struct fixture *f = *state;

	write_file(f->map, "w", "1000 10 brief\n");
	end_child(f);
	assert_string_equal(name_at(f, 0x1000, 0), "brief");
}

static void the_map_of_an_earlier_holder_of_the_pid_is_not_used(void **state)
{
	struct fixture *f = *state;
	struct timeval earlier[2] = { { time(NULL) - 60, 1 }, { time(NULL) - 60, 1 } };

	write_file(f->map, "w", "1000 10 stale\n");
	utimes(f->map, earlier);
	assert_string_equal(name_at(f, 0x1000, 0), "(none)");
	write_file(f->map, "w", "1000 10 fresh\n");
	assert_string_equal(name_at(f, 0x1000, 0), "fresh");
}

static void a_fork_is_named_from_its_parents_map(void **state)
{
	struct fixture *f = *state;
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	write_file(path, "w", "1000 10 inherited\n2000 10 parents\n");
	write_file(f->map, "w", "2000 10 own\n");
	jit__notice_process(f->jit, f->pid, f->start_time);
	unlink(path);
	assert_string_equal(name_at(f, 0x1000, 0), "inherited");
	assert_string_equal(name_at(f, 0x2000, 0), "own");
}

static void a_fifo_and_a_link_are_each_refused_once(void **state)
{
	struct fixture *f = *state;

	assert_int_equal(mkfifo(f->map, 0600), 0);
	assert_int_equal(symlink(f->map, f->dump), 0);
	jit__notice_mapping(f->jit, f->pid, f->dump);
	assert_string_equal(name_at(f, 0x1000, 0), "(none)");
	assert_string_equal(name_at(f, 0x1000, 0), "(none)");
	assert_int_equal(errors(f), 2);
}

static void a_huge_map_keeps_its_newest_names_within_the_budget(void **state)
{
	struct fixture *f = *state;
	FILE *map = fopen(f->map, "w");

	fseek(map, 4 * (long)GIB, SEEK_SET);
	for (int i = 0; i <= 50000; i++)
		fprintf(map, "\n%x 10 f%d\n", i * 16, i);
	fclose(map);
	assert_string_equal(name_at(f, 50000 * 16L, 0), "f50000");
	assert_string_equal(name_at(f, 16, 0), "(none)");
	assert_in_range(metric__sum("jit_map_bytes", NULL), MEMORY_LIMIT / 4, MEMORY_LIMIT);
}

static void replaced_code_does_not_pile_up(void **state)
{
	struct fixture *f = *state;

	for (int i = 0; i < 200; i++) {
		write_file(f->map, "a", "1000 10 again\n");
		assert_string_equal(name_at(f, 0x1000, clock__monotonic()), "again");
		jit__trim(f->jit, clock__monotonic());
	}
	assert_in_range(metric__sum("jit_map_bytes", NULL), 1, 300);
}

static void add_hint(void *context, const char *line)
{
	struct fixture *f = context;

	strncat(f->hints, line, sizeof(f->hints) - strlen(f->hints) - 1);
}

static void the_hint_outlives_its_process(void **state)
{
	struct fixture *f = *state;

	jit__notice_mapping(f->jit, f->pid, "/usr/lib/julia/libjulia-internal.so.1.12.5");
	assert_string_equal(name_at(f, 0x1000, 0), "(none)");
	jit__count_frames(f->jit, f->pid, f->start_time, 0, 5);
	end_child(f);
	jit__poll(f->jit);
	jit__trim(f->jit, clock__monotonic());
	jit__hints(f->jit, add_hint, f);
	assert_non_null(strstr(f->hints, "ENABLE_JITPROFILING=1"));
}

static void the_users_own_choices_are_left_alone(void **state)
{
	char *theirs[] = { "ENABLE_JITPROFILING=0", "PYTHON_PERF_JIT_SUPPORT=1",
			   "NODE_OPTIONS=--perf-prof", "JDK_JAVA_OPTIONS=-Xmx1g", NULL };
	struct jit_environment *environment;
	char *const *settings;

	(void)state;
	assert_int_equal(jit_environment__new(theirs, geteuid(), true, &environment), 0);
	settings = jit_environment__settings(environment);
	assert_non_null(strstr(settings[0], "-XX:+PreserveFramePointer"));
	assert_string_equal(strrchr(settings[0], ' '), " -Xmx1g");
	assert_null(settings[1]);
	jit_environment__free(environment);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(an_appended_line_takes_its_address_from_when_it_was_written),
		TEST(lines_that_were_long_unwatched_name_only_what_they_agree_on),
		TEST(each_notice_brings_a_search_even_if_the_runtime_is_read),
		TEST(a_map_that_is_rewritten_or_replaced_is_read_again),
		TEST(names_outlive_the_process_and_its_files_until_trimmed),
		TEST(buns_jitdumps_are_read_and_checked_like_any_other),
		TEST(a_process_that_ended_unseen_is_named_from_our_own_tmp),
		TEST(the_map_of_an_earlier_holder_of_the_pid_is_not_used),
		TEST(a_fork_is_named_from_its_parents_map),
		TEST(a_fifo_and_a_link_are_each_refused_once),
		TEST(a_huge_map_keeps_its_newest_names_within_the_budget),
		TEST(replaced_code_does_not_pile_up),
		TEST(the_hint_outlives_its_process),
		cmocka_unit_test(the_users_own_choices_are_left_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
