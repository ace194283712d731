/*
 * The command of `ebpfprof -- COMMAND`. It is forked at once and held just before exec, so that its
 * pid can be targeted and its tables loaded first.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

/* Exit statuses, as env(1) uses them. */
enum {
	COMMAND_PROFILER_FAILED = 125,
	COMMAND_CANNOT_RUN = 126,
	COMMAND_NOT_FOUND = 127,
};

struct command;
struct jit_environment;

struct command_config {
	char *const *argv;
	const char *user; /* a name or uid; NULL for whoever called sudo, else ourselves */
	bool stdout_to_stderr;
	/* Whether to keep a NAME=VALUE entry of our environment from it. NULL hides nothing. */
	bool (*is_secret)(const char *entry);
	bool jit_environment;   /* ask runtimes to name their JIT code */
	bool all_jit_variables; /* also those that we can read without */
};

/*
 * Call it before any thread starts and before signals or limits are changed: the command inherits
 * them as they are now. Returns 0, or logs why not and returns the exit status to end with.
 */
int command__start(const struct command_config *config, struct command **out);

/* A command that was never released ends without having run. A released one is left alone. */
void command__free(struct command *command);

pid_t command__pid(const struct command *command);

/* NULL without config.jit_environment. It lasts until command__free(). */
struct jit_environment *command__jit_environment(const struct command *command);

/* Readable once the command has ended. It stays ours. */
int command__pidfd(const struct command *command);

/*
 * Visits the files that the command will map at start-up: its program or that program's `#!`
 * interpreter, the dynamic loader, and the libraries that these need. Nothing is run.
 */
void command__each_file(const struct command *command,
			void (*visit)(const char *path, void *context), void *context);

/* The runtimes that it is likely to start: see forecast.h. */
unsigned int command__forecast(const struct command *command);

/*
 * Lets it run, and returns once exec has succeeded. Otherwise logs why not and returns a negative
 * errno; command__wait() then gives 126 or 127.
 */
int command__release(struct command *command);

/*
 * Passes on a signal that we received, unless the command has had it too, as it has a terminal's
 * Ctrl-C or a kill of our process group. `code` is the signal's si_code.
 */
void command__forward(struct command *command, int signal, int code);

/* Blocks until it ends. Returns its exit status, or 128+N for signal N. May be called again. */
int command__wait(struct command *command);
