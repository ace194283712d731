/* What the backends are told of a crash. Every string is UTF-8, and "" when it is not known. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/vector.h"

struct crash_frame {
	uint64_t address;
	uint64_t elf_address;
	const char *module, *build_id;
	const char *function, *file;
	int line;
};

struct crash_thread {
	pid_t tid;
	const char *name;
	bool complete;
	VECTOR(struct crash_frame) frames; /* innermost first */
};

struct crash_report {
	uint64_t time; /* Unix time, in nanoseconds */
	pid_t pid;
	int signal, code;
	const char *signal_name; /* "SIGSEGV" */
	bool has_address;
	uint64_t address;
	const char *summary;                 /* one line */
	const char *text;                    /* the stacks, as they were logged */
	VECTOR(struct crash_thread) threads; /* never empty; the one that crashed is first */
};
