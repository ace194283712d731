/* Private to this folder: counts the targets' traps, and warns once if they feel them. */
#pragma once

#include <stdint.h>

#include "user/probes/trap_cost.h"

struct programs;

/* The kernel's tallies at one time. */
struct trap_counts {
	uint64_t time, emulated, stepped, timed_traps, timed_cpu;
};

struct slowdown {
	const struct programs *programs;
	struct trap_meter meter;
	struct trap_counts last;
	struct metric *traps, *stepped_traps;
	bool is_settled; /* it has warned, or has been stopped */
};

void slowdown__init(struct slowdown *slowdown, const struct programs *programs);

/* Each call judges the time since the one before. */
void slowdown__update(struct slowdown *slowdown);

/* Returns false if its thread is abandoned. */
bool slowdown__stop(struct slowdown *slowdown);
