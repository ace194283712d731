/*
 * Usage: restarts LIBPYTHON embedded|main|reloaded. Starts Python again and again, with scripts
 * that differ only in a name or in a line: by itself, by Py_BytesMain, or by that of a new mapping.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static const char *path, *how;

static void run(char *script)
{
	void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
	int (*python_main)(int, char **) = dlsym(library, "Py_BytesMain");
	void (*initialize)(int) = dlsym(library, "Py_InitializeEx");
	int (*run_string)(const char *) = dlsym(library, "PyRun_SimpleString");
	void (*finalize)(void) = dlsym(library, "Py_Finalize");

	if (strcmp(how, "embedded")) {
		python_main(4, (char *[]){ "python", "-S", "-c", script, NULL });
	} else {
		initialize(0);
		run_string(script);
		finalize();
	}
	if (!strcmp(how, "reloaded"))
		dlclose(library);
}

/* Its code is too large for Python's own allocator, whose arenas outlast the library. */
#define TEN(text) text text text text text text text text text text
#define JOB(name) "def " name "(): " TEN(TEN("a = 1; ")) "sum(range(1000000))\n"

/* The native stack tells which script runs. */
#define DEFINE_RUN(function, script)                     \
	__attribute__((noinline)) void function(void)    \
	{                                                \
		run(script);                             \
		__asm__ volatile(""); /* no tail call */ \
	}

DEFINE_RUN(runs_job_a_1, JOB("job_a") "\njob_a()")
DEFINE_RUN(runs_job_b_1, JOB("job_b") "\njob_b()")
DEFINE_RUN(runs_job_a_2, "\n" JOB("job_a") "job_a()")

int main(int argc, char **argv)
{
	void (*const runs[])(void) = { runs_job_a_1, runs_job_b_1, runs_job_a_2 };

	if (argc != 3)
		return 2;
	path = argv[1];
	how = argv[2];
	puts("ready");
	fflush(stdout);
	for (unsigned int turn = 0;; turn++)
		runs[turn % 3]();
}
