/* Private to this folder: the stages from the kernel's samples to a profile, joined up. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "user/runtimes/map_files/jit.h"

struct pipeline;
struct processes;
struct profile;
struct session_config;

/*
 * Loads the programs and the tables of the targets' files, and samples nothing yet. Logs why not.
 * The caller closes *out even then.
 */
int pipeline__open(const struct session_config *config, struct processes *processes,
		   struct pipeline **out);

/* Returns false if a thread is abandoned: it then still uses `processes` and the config's lists. */
bool pipeline__close(struct pipeline *pipeline);

/* Whether it samples at the ticks of a clock. */
bool pipeline__has_ticks(const struct pipeline *pipeline);

/* How many descendants the processes of -p had at the start that are no targets. */
size_t pipeline__children_left_out(const struct pipeline *pipeline);

int pipeline__start(struct pipeline *pipeline);
void pipeline__stop(struct pipeline *pipeline);

/*
 * Call at pipeline__next_tick, and when pipeline__tick_fd is readable: updates the counters, and
 * keeps memory within its limit. Returns true if an agent should take its profile now, as it is
 * full.
 */
bool pipeline__tick(struct pipeline *pipeline);
int pipeline__tick_fd(const struct pipeline *pipeline);

/* In a second; for an agent whose targets hardly run, in up to five. */
uint64_t pipeline__next_tick(const struct pipeline *pipeline);

/* Hands over the profile of the time since the last call. Sampling goes on. Logs why it fails. */
int pipeline__take_profile(struct pipeline *pipeline, struct profile **out);

/* What the user could change to get better stacks, a line at a time. */
void pipeline__hints(struct pipeline *pipeline, jit_hint_fn emit, void *context);

/* The events' own lines of the closing summary. */
void pipeline__summarize(struct pipeline *pipeline, jit_hint_fn emit, void *context);
