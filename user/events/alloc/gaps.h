/* Private to this folder: counts and explains the allocations that no probe could see. */
#pragma once

#include <pthread.h>

#include "user/events/source.h"
#include "user/probes/misses.h"

struct mapped_file;
struct metric;
struct prober;

#define MAX_HIDDEN_HEAPS 6

struct gaps {
	bool follows_blocks;
	struct metric *misses[MISS_COUNT], *hidden;

	pthread_mutex_t lock; /* for the lines, one for each kind of heap */
	const struct hidden_heap *kinds[MAX_HIDDEN_HEAPS];
	char lines[MAX_HIDDEN_HEAPS][512];
	size_t line_count;
};

void gaps__init(struct gaps *gaps, bool follows_blocks);

/* Looks for a heap without probes in a file that a target has mapped. Any thread may call it. */
void gaps__review_file(struct gaps *gaps, const char *path, const struct mapped_file *file,
		       bool has_probes);

void gaps__update_counts(struct gaps *gaps, const struct prober *prober);
void gaps__explain(struct gaps *gaps, const struct prober *prober, event_hint_fn *emit,
		   void *context);
