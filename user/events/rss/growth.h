/* How much processes really grew, beside what was attributed, for the summary. */
#pragma once

#include "user/events/rss/blocks.h"
#include "user/events/source.h"

#define LISTED_PROCESSES 5

struct process_growth {
	char name[COMM_SIZE];
	uint32_t pid;
	int64_t real[MEMORY_KINDS]; /* in bytes */
	struct block_totals attributed;
};

/* A zeroed one is empty. */
struct growth {
	size_t process_count;
	struct process_growth sum;
	struct process_growth largest[LISTED_PROCESSES]; /* in order */
};

void growth__add(struct growth *growth, const struct process_growth *process);
void growth__set_metrics(const struct growth *growth);
void growth__describe(const struct growth *growth, event_hint_fn *emit, void *context);
