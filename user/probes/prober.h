/*
 * Puts uprobes on the files that targets have mapped, a process at a time, so that no other
 * process pays for them. A thread of its own does it, as the kernel is slow to add and remove them.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "user/probes/misses.h"

struct prober;
struct binaries;
struct probe_planner;
struct processes;
struct programs;

int prober__start(struct programs *programs, struct binaries *binaries, struct processes *processes,
		  const struct probe_planner *planner, void *context, struct prober **out);

/* Has the thread remove every probe and end. It waits only until the misses are counted. */
void prober__remove_probes(struct prober *prober);

/* Waits for it. Returns false if the thread is abandoned. */
bool prober__stop(struct prober *prober);
void prober__free(struct prober *prober);

/* A target has mapped a file, or will. */
void prober__on_mapping(struct prober *prober, pid_t pid, uint32_t file_id);
void prober__on_fork(struct prober *prober, pid_t pid, pid_t parent);
void prober__on_exit(struct prober *prober, pid_t pid, pid_t tid);
void prober__on_overflow(struct prober *prober);

/*
 * Waits for the probes asked for so far; any later one counts as late. If the kernel refused them
 * all, it has logged why.
 */
int prober__wait(struct prober *prober, uint64_t deadline);

bool prober__ever_attached(const struct prober *prober);

/* How many processes that has happened to. Each counts once for each cause. */
uint64_t prober__misses(const struct prober *prober, enum probe_miss cause);
