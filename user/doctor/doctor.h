/* `ebpfprof doctor`: can profiling work here, and what will a process's stacks lack? */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include "user/symbols/symbol_file.h"

struct doctor_config {
	/* Processes whose files are examined too. */
	const pid_t *pids;
	size_t pid_count;
	struct debug_dirs debug_dirs;
	bool allow_unsafe_kernel;
	bool json;
};

/*
 * Writes the report to out. Returns 0 if profiling can work, else a negative errno; the report or
 * the log has then said why.
 */
int doctor__run(const struct doctor_config *config, FILE *out);
