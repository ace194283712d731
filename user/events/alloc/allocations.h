/* Weighs alloc samples, and for --inuse keeps them for as long as the kernel lists their blocks. */
#pragma once

#include "user/events/source.h"

/* A block is listed only when its call returns. */
#define LONGEST_CALL SECOND

struct processes;
struct programs;

struct allocations {
	struct processes *processes;
	uint64_t interval;
	int blocks_fd; /* -1 without --inuse */
	struct kept_records records;
	struct hashmap kept;  /* by struct allocation_id */
	struct hashmap heaps; /* as the last sweep found them */
	/* The last sample's time. A much older block that has no sample is of a nested call. */
	uint64_t newest;
	size_t sweep_at; /* how many may be kept before the freed ones are looked for */
};

struct allocations allocations__new(const struct programs *programs, struct processes *processes,
				    size_t budget);
void allocations__free(struct allocations *allocations);

/* The record is followed by its frames. Returns 0 or -ENOMEM. */
int allocations__add(struct allocations *allocations, const struct sample_record *record,
		     struct batch *batch);

/* Adds each block in use to the batch. Those of a process that has ended are added a last time. */
void allocations__count_blocks(struct allocations *allocations, struct batch *batch);

void allocations__each_kept(const struct allocations *allocations, held_sample_fn *visit,
			    void *context);
