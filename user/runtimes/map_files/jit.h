/*
 * Names for generated code, from the perf map and jitdump files that runtimes write.
 *
 * Every function but jit__free() may be called from any thread. Times are CLOCK_MONOTONIC
 * nanoseconds, except a process's start_time: its leader's start_boottime in nanoseconds.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "user/runtimes/runtime.h"

struct jit;
struct jit_environment;
struct processes;

struct jit_config {
	struct processes *processes;
	size_t memory_limit; /* for all processes' names and lines together; 0 means 256 MiB */
	/* Optional, and borrowed: the files that its switches cause are removed once read. */
	struct jit_environment *environment;
};

/* The strings are never NULL, and last until the next jit__trim(). */
struct jit_symbol {
	const char *name;              /* as a person would write it: "foo" */
	const char *raw_name;          /* as the runtime wrote it */
	const char *file;              /* "" when not known */
	uint32_t line;                 /* 0 when not known */
	uint32_t start_line;           /* of the function, if its raw name says */
	const struct runtime *runtime; /* NULL when not known */
	/* The answer, also "no name", holds for valid_from <= time < valid_until, until the next
	 * jit__refresh(). */
	uint64_t valid_from;
	uint64_t valid_until;
};

int jit__new(const struct jit_config *config, struct jit **out);
void jit__free(struct jit *jit);

/* A process that was sampled in generated code. Cheap when repeated. */
void jit__notice_process(struct jit *jit, pid_t pid, uint64_t start_time);

/* An executable mapping of a target, by its path there. For most files, a few comparisons. */
void jit__notice_mapping(struct jit *jit, pid_t pid, const char *path);

/* What became of reading a process's runtime itself, for the hints. `problem` may be empty. */
void jit__notice_reading(struct jit *jit, const struct process_key *key,
			 const struct runtime *runtime, bool is_read, const char *problem);

/* When jit__poll() must be called a few times a second. */
enum jit_watch {
	JIT_WATCH_NEVER,
	JIT_WATCH_WHILE_BUSY,
	/* A perf map's lines have no times, and are dated by the polls between which they came. */
	JIT_WATCH_ALWAYS,
};

/* Reads a bounded part of what is new, and notes exits. */
enum jit_watch jit__poll(struct jit *jit);

/* Reads everything that has been written so far. Call it before a round of jit__resolve(). */
void jit__refresh(struct jit *jit);

/* Returns whether the address had a name at that time. Sets the runtime and times either way. */
bool jit__resolve(struct jit *jit, pid_t pid, uint64_t start_time, uint64_t address, uint64_t time,
		  struct jit_symbol *out);

/* The address by which jit__resolve() knows a byte of a precompiled .NET library, or 0. */
uint64_t jit__image_address(struct jit *jit, pid_t pid, uint64_t start_time, const char *path,
			    uint64_t offset);

/* Counts a stack's JIT frames, even if it has none: only a sampled process gets a hint. */
void jit__count_frames(struct jit *jit, pid_t pid, uint64_t start_time, uint64_t named,
		       uint64_t unnamed);

/* Promises that no time before before_time will be asked about, and frees what that allows. */
void jit__trim(struct jit *jit, uint64_t before_time);

typedef void (*jit_hint_fn)(void *context, const char *line);

/* For the closing summary: at most a few lines, each naming a sampled process's missing flag. */
void jit__hints(struct jit *jit, jit_hint_fn emit, void *context);
