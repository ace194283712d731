/* The thread that empties the ring of samples into a batch. It waits for nothing else. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct batch;
struct drain;
struct entry_frames;
struct programs;
struct programs_config;

int drain__start(struct programs *programs, const struct programs_config *config,
		 struct entry_frames *entries, struct drain **out);
void drain__free(struct drain *drain);

/* The kernel wakes the thread only when the ring is filling up; this reads it now. */
void drain__catch_up(struct drain *drain);

size_t drain__batch_bytes(struct drain *drain);

/* Catches up, counts the waits that have not ended up to `time`, and moves the batch to *out. */
void drain__take(struct drain *drain, uint64_t time, struct batch *out);

/* Adds the allocations that have not been freed to the batch. */
void drain__count_blocks(struct drain *drain);
