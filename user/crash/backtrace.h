/* Unwinds the dying process's threads with libdw, reading its memory through the socket. */
#pragma once

#include "base/pool.h"
#include "user/crash/snapshot.h"
#include "user/upload/crash_report.h"

struct dying_process {
	const struct snapshot *snapshot;
	char *maps;
	int socket;
	uint64_t deadline;
};

/* Adds each thread to the report, with what frames can be found. Their strings go in the pool. */
int backtrace__collect(const struct dying_process *process, struct pool *strings,
		       struct crash_report *report);
