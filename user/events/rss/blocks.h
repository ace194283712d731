/* The blocks of one address space that were touched during the run, and by which sample. */
#pragma once

#include "kernel/abi/rss.h"
#include "user/collect/batch.h"
#include "user/events/rss/touchers.h"

/* What all spaces share. */
struct block_store {
	struct touchers touchers;
	unsigned int page_shift;
	size_t window_count;
};

struct blocks {
	struct block_store *store;
	uint64_t seed;
	struct hashmap windows; /* by number */
};

struct block_totals {
	uint64_t resident[MEMORY_KINDS];
	uint64_t lazily_freed;
};

struct blocks blocks__new(struct block_store *store, uint64_t seed);
void blocks__free(struct blocks *blocks);

/* The record begins with its struct touch. Returns 0 or -ENOMEM. */
int blocks__touch(struct blocks *blocks, const struct sample_record *record);

void blocks__forget(struct blocks *blocks, uint64_t start, uint64_t end);
void blocks__move(struct blocks *blocks, uint64_t start, uint64_t end, uint64_t to);

/* Gives each window of the range this WINDOW_STATE. */
void blocks__set_state(struct blocks *blocks, uint64_t start, uint64_t end, uint32_t state);

/* Returns the WINDOW_STATE at an address. */
typedef uint32_t window_reader(const void *context, uint64_t address);

/* Reads each window's state, and lets go of what was given back. Stops at WINDOW_GONE. */
void blocks__check(struct blocks *blocks, window_reader *read, const void *context);

/*
 * Follows a new state. mlock maps pages without a fault, so if the space's `locked` has changed
 * since a fault on a file, the pages that it only may have mapped are no longer its own.
 */
void blocks__settle_guesses(struct blocks *blocks, uint16_t locked);

/* Adds those that are resident to the batch. */
struct block_totals blocks__count(const struct blocks *blocks, struct batch *batch);
