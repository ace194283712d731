/* Finds the names of pods and containers in files, without asking any runtime or API server. */
#pragma once

#include "user/processes/membership.h"
#include "user/processes/root_table.h"

/* Fills in what it can of the names that are missing. `pid` is, or was, in that cgroup. */
void names__find(const struct proc *proc, struct root_table *roots, pid_t pid,
		 struct membership *membership);

/* From the files that Docker, containerd, CRI-O and Podman keep under `host`. */
void names__from_runtimes(struct root *host, struct workload *workload);

/* Sets a name that is still empty. `value` may be NULL. */
void names__offer(char *name, size_t size, const char *value);

#define OFFER_NAME(field, value) names__offer(field, sizeof(field), value)
