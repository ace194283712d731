/* Measures what a uprobe costs on this machine, by probing two instructions of our own. */
#pragma once

#include <stdbool.h>

#include "base/thread.h"

struct bpf_program;

/* In nanoseconds of CPU time. */
struct trap_cost {
	double emulated, stepped;
};

/* A thread does it, since the kernel may keep us waiting for a target's locks. */
struct trap_meter {
	const struct bpf_program *program;
	uint64_t cookie;
	struct thread thread; /* its lock is for all below */
	int result;
	struct trap_cost cost;
};

/* The program is run at the start of a function whose first argument is 0. */
struct trap_meter trap_meter__new(const struct bpf_program *program, uint64_t cookie);

/* The first call measures, and waits a moment for that. -EINPROGRESS: ask again later. */
int trap_meter__read(struct trap_meter *meter, struct trap_cost *out);

/* Returns false if the thread is abandoned. */
bool trap_meter__stop(struct trap_meter *meter);
