/* What a command will map, against what the dynamic loader says. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/pool.h"
#include "user/command/program.h"

static char folder[] = "/tmp/ebpfprof-test-XXXXXX";

static void note(const char *path, void *files)
{
	assert_true(pool__add_string(files, path) >= 0);
}

/* `programs` are the ELF programs that running `name` executes. */
static void assert_maps_what_ldd_says(const char *name, const char *programs)
{
	char path[PATH_MAX], script[512];
	struct pool files = {};
	uint32_t count = 0;
	FILE *expected;

	assert_int_equal(program__find(name, path), 0);
	program__each_file(path, (char *[]){ NULL }, note, &files);
	snprintf(script, sizeof(script),
		 "realpath %s $(ldd %s | grep -o '[[:space:]]/[^ ]*') | sort -u", programs,
		 programs);
	expected = popen(script, "r");
	for (; fscanf(expected, "%4095s", path) == 1; count++) {
		if (pool__find(&files, path, strlen(path)) < 0)
			fail_msg("%s was not found", path);
	}
	assert_int_equal(pclose(expected), 0);
	assert_int_equal(pool__count(&files), count);
	pool__free(&files);
}

static void a_programs_libraries_are_found_through_the_loaders_cache(void **state)
{
	(void)state;
	assert_maps_what_ldd_says("/usr/bin/git", "/usr/bin/git");
}

static void a_script_maps_its_interpreter_also_through_env(void **state)
{
	(void)state;
	assert_int_equal(system("echo '#! /usr/bin/env bash' >script && chmod +x script"), 0);
	assert_maps_what_ldd_says("./script", "/usr/bin/env /bin/bash");
}

static void search_paths_are_followed_in_the_loaders_order(void **state)
{
	char search[64];

	(void)state;
	assert_int_equal(
		system("mkdir a b && echo 'int main(void) { return 0; }' >m.c && "
		       "gcc -shared m.c -o a/libinner.so && "
		       "gcc -shared m.c -o a/libouter.so -Wl,--no-as-needed -La -linner && cp a/* "
		       "b && "
		       "gcc m.c -o runpath "
		       "-Wl,--no-as-needed,--enable-new-dtags,-rpath,'$ORIGIN/a' -La -louter "
		       "-linner && "
		       "gcc m.c -o rpath "
		       "-Wl,--no-as-needed,--disable-new-dtags,-rpath,'${ORIGIN}/a' -La -louter "
		       "-Wl,-rpath-link,a"),
		0);
	assert_maps_what_ldd_says("./runpath", "./runpath");
	snprintf(search, sizeof(search), "/missing:%s/b", folder);
	setenv("LD_LIBRARY_PATH", search, 1);
	assert_maps_what_ldd_says("./runpath", "./runpath");
	assert_maps_what_ldd_says("./rpath", "./rpath");
	unsetenv("LD_LIBRARY_PATH");
}

static void what_cannot_be_run_is_told_from_what_is_not_there(void **state)
{
	char path[PATH_MAX];

	(void)state;
	assert_int_equal(program__find("no-such-program", path), -ENOENT);
	assert_int_equal(program__find("", path), -ENOENT);
	assert_int_equal(program__find("/etc/passwd", path), -EACCES);
	assert_int_equal(program__find("/etc", path), -EISDIR);
}

static int enter_folder(void **state)
{
	(void)state;
	return !mkdtemp(folder) || chdir(folder);
}

static int remove_folder(void **state)
{
	char script[64];

	(void)state;
	snprintf(script, sizeof(script), "rm -r %s", folder);
	return chdir("/") || system(script);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_programs_libraries_are_found_through_the_loaders_cache),
		cmocka_unit_test(a_script_maps_its_interpreter_also_through_env),
		cmocka_unit_test(search_paths_are_followed_in_the_loaders_order),
		cmocka_unit_test(what_cannot_be_run_is_told_from_what_is_not_there),
	};

	return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}
