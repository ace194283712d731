/* Which probes a file gets, and who decides that. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

struct mapped_file;

struct probe {
	uint64_t offset;
	uint64_t cookie;
};

typedef VECTOR(struct probe) probe_list;

struct probe_plan {
	probe_list calls;
};

static inline void probe_plan__free(struct probe_plan *plan)
{
	vector__free(&plan->calls);
}

/* Its functions are called on the prober's thread. */
struct probe_planner {
	const char *thread_name;
	const char *call_program;
	const char *purpose; /* goes on with " in only 256 processes" */
	/* Once for each file. *out is empty, and most stay so. */
	int (*plan)(void *context, uint32_t file_id, const struct mapped_file *file,
		    struct probe_plan *out);
	/* After that, whatever the plan. May be NULL. */
	void (*review)(void *context, const char *path, const struct mapped_file *file,
		       const struct probe_plan *plan);
	/* Logs the first failure to attach. */
	void (*explain)(const char *path, int err, bool ever_attached);
};
