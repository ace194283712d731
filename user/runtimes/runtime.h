/*
 * Everything that is particular to one language runtime. Each has a folder here that defines one
 * struct runtime, and a row in kernel/abi/runtimes.h. Wherever a runtime is passed, NULL is one
 * that we do not know.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "kernel/abi/runtimes.h"
#include "user/runtimes/advice.h"
#include "user/runtimes/launch.h"
#include "user/runtimes/name.h"

struct interpreter_reader;
struct site_reader;

/* The environment variable that makes a runtime name its generated code. */
struct runtime_variable {
	const char *name, *value;
	bool on_request; /* we can do without it, so only --jit-env sets it */
	/*
	 * If the variable is a list of options, ours go before the user's, unless those contain one
	 * of these words. Without any words, every value of the user's is left alone.
	 */
	const char *user_choices[2];
	const char *alternative; /* another variable in which the user may have chosen */
	/* With ours set, this one is set to a temporary folder for jitdumps. */
	const char *dump_folder;
	/* Whether the version that this environment would run fails to start with our value. */
	bool (*is_refused)(char *const *environment);
};

/* All but `name` and `files` may be left out. */
struct runtime {
	const char *name;            /* as users see it, in advice and in profiles */
	const char *otlp_frame_type; /* a conventional profile.frame.type, if it has one */

	/* ---- How to recognise it ---- */

	/*
	 * Its program or library, by the name up to the first dot: "libfoo" for libfoo.so.1. Any
	 * version may follow a last dash: "libfoo-" for libfoo-14.so.
	 */
	const char *files[4];
	/* Given the rest of that name, such as ".so.1". */
	bool (*is_supported_version)(const char *suffix);
	/* How its command's name begins and its scripts' names end: see command/forecast.h. */
	const char *command, *script_suffix;
	/* Other runtimes load it as a library. A process that has both belongs to the other. */
	bool often_embedded;

	/* ---- What `ebpfprof -- COMMAND` sets, and cleans up ---- */

	struct runtime_variable variable;
	/* Whether a process's own arguments ask for a perf map, which we must then not remove. */
	bool (*asks_for_map)(const struct string_block *arguments);
	/*
	 * Removes what our variable made a process leave in its working directory. A pid of 0
	 * stands for all of that user's processes that have ended.
	 */
	void (*clean_up)(const char *directory, uid_t uid, pid_t pid);

	/* ---- Which switches a process lacks ---- */

	/* Returns bits of the runtime's own choosing, which `advise` gets in facts->switches. */
	unsigned int (*read_switches)(const struct launch *launch);
	/* Calls jit_advice__add() for each thing that is lacking. */
	void (*advise)(const struct jit_facts *facts, struct jit_advice *advice);

	/* ---- How its map files behave ---- */

	/* Each version of the perf map lists the code of one moment, rather than growing. */
	bool map_is_snapshot;
	/* The perf map may first appear as the process exits, when its container is going away. */
	bool writes_map_at_exit;
	/* A fork is named from the jitdump that it has mapped too, not from its parent's files. */
	bool forks_map_parents_dump;

	/* ---- How a frame gets its name ---- */

	/* Returns false, with nothing written, for a name that is not in its format. */
	bool (*parse_name)(const char *raw, struct jit_name *out);
	/* A prefix tells its names from all others, so they are parsed in any process. */
	bool names_have_prefix;

	/* ---- For an INTERPRETER ---- */

	const struct interpreter_reader *interpreter;

	/* ---- For a runtime with its OWN step in the kernel ---- */

	const struct site_reader *sites;
};
