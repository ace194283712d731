/* One process, from its start to its exit, and the JIT files that it writes. */
#pragma once

#include "user/runtimes/advice.h"
#include "user/runtimes/environment.h"
#include "user/runtimes/map_files/file.h"
#include "user/runtimes/map_files/images.h"

struct jit_process {
	struct jit_writer writer;
	struct jit_files *shared;
	struct jit_environment *environment;
	VECTOR(struct jit_file *) files; /* the perf map, then jitdumps in order of appearance */
	struct jit_images images;
	bool wanted;  /* it was sampled in generated code, so its files are worth reading */
	bool sampled; /* anywhere, so its user is worth advising */
	uint64_t next_search, search_interval;
	uint64_t exit_time; /* when we noticed, or 0 */
	uint64_t named, unnamed;
	bool is_read;
	char problem[READING_PROBLEM_SIZE];

	/* Where our variable may make it leave files, or NULL, and the hook that removes them. */
	char *working_directory;
	void (*clean_up)(const char *directory, uid_t uid, pid_t pid);

	/* For jit_table. */
	TAILQ_ENTRY(jit_process) link;
	struct jit_process *older;  /* an earlier holder of the pid */
	struct jit_process *parent; /* whose code it has, as a fork */
	size_t children;
	uint64_t round; /* the refresh that it has caught up with */
};

/* Returns NULL without memory. */
struct jit_process *jit_process__new(struct jit_files *shared, struct processes *processes,
				     struct jit_environment *environment, pid_t pid,
				     uint64_t start_time);
void jit_process__free(struct jit_process *process);

/* Whether a mapping of this path would tell anything. */
bool jit_process__cares_about(const char *path);
void jit_process__add_mapping(struct jit_process *process, const char *path);

/* What became of reading its runtime's own structures. */
void jit_process__note_reading(struct jit_process *process, const struct runtime *runtime,
			       bool is_read, const char *problem);

/* False if its runtime names its code, or none is sampled, and it has no file to tidy or follow. */
bool jit_process__may_need_files(const struct jit_process *process);

/* Makes it wanted: finds its runtime and files from its present mappings. */
void jit_process__want(struct jit_process *process);

/*
 * Reads what is new, until a deadline on this thread's CPU clock. Files that have long been missing
 * are looked for ever more rarely, unless the update is thorough.
 */
void jit_process__update(struct jit_process *process, bool thorough, uint64_t deadline);

/* For a process that has ended: reads the rest, and lets go of everything but the names. */
void jit_process__finish(struct jit_process *process, uint64_t deadline);

/* Sets the match's times even when it finds nothing. */
bool jit_process__find(struct jit_process *process, uint64_t address, uint64_t time,
		       struct code_match *out);

struct jit_facts jit_process__facts(struct jit_process *process);
