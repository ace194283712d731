/* Private to this folder: which process has probes in which file. One thread uses it. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/hashmap.h"
#include "user/probes/misses.h"
#include "user/probes/plan.h"

struct probed {
	struct programs *programs;
	struct binaries *binaries;
	struct processes *system;
	const struct probe_planner *planner;
	void *context;
	struct hashmap plans;     /* by file id */
	struct hashmap processes; /* by pid */
	size_t probed_count;      /* of those that have probes */
	bool warned_of_limit;
	/* Other threads may use the rest. */
	atomic_bool has_begun;  /* the targets are sampled, so a probe that is set now is late */
	atomic_bool is_closing; /* no more probes are set */
	_Atomic uint64_t misses[MISS_COUNT];
	atomic_bool ever_attached;
	atomic_int refusal; /* the first error in attaching */
};

struct probed probed__new(struct programs *programs, struct binaries *binaries,
			  struct processes *processes, const struct probe_planner *planner,
			  void *context);
void probed__free(struct probed *probed);

void probed__add_file(struct probed *probed, pid_t pid, uint32_t file_id);

/* A child has its parent's files, and none of its probes. */
void probed__add_child(struct probed *probed, pid_t pid, pid_t parent);

/* The kernel ties a process's probes to one of its threads, so they may have to move. */
void probed__end_thread(struct probed *probed, pid_t pid, pid_t tid);

/* Removes the probes of one process that has ended. Returns false if there is none. */
bool probed__tidy(struct probed *probed);
