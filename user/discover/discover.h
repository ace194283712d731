/*
 * The thread that follows what targets do: it hears of new mappings, files, cgroups and generated
 * code, and tells the modules that own them while the processes are still there to ask.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct command;
struct discover;

struct discover_config {
	struct programs *programs;
	struct events *events;
	struct binaries *binaries;
	struct processes *processes;
	struct jit *jit;
	struct sites *sites; /* or NULL */
	unsigned int frequency;

	/* Whose files to load before sampling starts: the command's, and the running targets'. */
	const struct command *command;
	const pid_t *pids;
	size_t pid_count;
	bool search; /* there may be more targets than those */
};

int discover__start(const struct discover_config *config, struct discover **out);

/* Returns false if the thread is abandoned: it then still uses all of the config. */
bool discover__stop(struct discover *discover);
void discover__free(struct discover *discover);

/* While the targets hardly run, the thread sleeps for longer, unless one has a perf map. */
void discover__set_idle(struct discover *discover, bool is_idle);

/* Waits until all that has happened so far has been dealt with, or until the deadline. */
void discover__catch_up(struct discover *discover, uint64_t deadline);
