/* Which runtimes a command line is expected to start. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#include "user/bpf/runtime_set.h"
#include "user/command/forecast.h"

#define FORECAST(...) forecast__runtimes((char *[]){ __VA_ARGS__, NULL })
#define OF(code) RUNTIME_BIT(RUNTIME_##code)

static void a_native_command_needs_none(void **state)
{
	(void)state;
	assert_int_equal(FORECAST("true"), 0);
	assert_int_equal(FORECAST("/bin/sh", "-ec", "while :; do /opt/cc -O2 x.cc; done"), 0);
	assert_int_equal(FORECAST("", "", "--"), 0);
}

static void commands_and_scripts_are_known_by_their_names(void **state)
{
	(void)state;
	assert_int_equal(FORECAST("/opt/bin/python3.13", "-m", "shop"), OF(PYTHON));
	assert_int_equal(FORECAST("timeout", "5", "/opt/bin/java", "Main"), OF(HOTSPOT));
	assert_int_equal(FORECAST("/bin/sh", "-c", "cd /; ./a.rb|(/opt/nodejs)"),
			 OF(RUBY) | OF(V8));
}

static void shell_scripts_and_builds_may_start_any(void **state)
{
	(void)state;
	assert_int_equal(FORECAST("make", "-j8"), ALL_RUNTIMES);
	assert_int_equal(FORECAST("nice", "./run.sh"), ALL_RUNTIMES);
	assert_int_equal(FORECAST("/bin/bash", "--norc", "-x", "run"), ALL_RUNTIMES);
	assert_int_equal(FORECAST("/bin/sh"), ALL_RUNTIMES);
}

static unsigned int forecast_script(const char *first_line)
{
	char path[] = "/tmp/ebpfprof-test-XXXXXX", relative[sizeof(path)];
	int fd = mkstemp(path);
	unsigned int runtimes;

	assert_true(dprintf(fd, "%s\n", first_line) > 0);
	assert_int_equal(fchmod(fd, 0700), 0);
	close(fd);
	runtimes = FORECAST(path);
	assert_int_equal(chdir("/tmp"), 0);
	snprintf(relative, sizeof(relative), ".%s", path + strlen("/tmp"));
	assert_int_equal(FORECAST("nice", relative), runtimes);
	unlink(path);
	return runtimes;
}

static void a_script_is_known_by_its_first_line(void **state)
{
	(void)state;
	assert_int_equal(forecast_script("#!/usr/bin/perl -w"), OF(PERL));
	assert_int_equal(forecast_script("#!/usr/bin/env -S julia -O3"), OF(JULIA));
	assert_int_equal(forecast_script("#!/usr/bin/env bash"), ALL_RUNTIMES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_native_command_needs_none),
		cmocka_unit_test(commands_and_scripts_are_known_by_their_names),
		cmocka_unit_test(shell_scripts_and_builds_may_start_any),
		cmocka_unit_test(a_script_is_known_by_its_first_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
