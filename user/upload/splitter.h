/*
 * Decides how many rows fit one request, without encoding them. Its estimate is never below the
 * uncompressed size in any backend's format.
 */
#pragma once

#include "user/upload/backends/backend.h"

/* Each table notes, for each entry of the profile, the last part that paid for it. */
struct splitter {
	const struct target *target;
	const struct profile *profile;
	const struct namesakes *namesakes;
	size_t max_size;
	size_t label_size;
	uint32_t part;
	uint32_t *strings, *functions, *mappings, *locations;
	uint32_t *lone_sizes; /* by location: with all that it refers to; 0 until it is needed */
};

int splitter__init(struct splitter *splitter, const struct target *target,
		   const struct profile *profile, const struct namesakes *namesakes,
		   size_t max_size);
void splitter__free(struct splitter *splitter);

/* Returns at least 1: a stack that is too large by itself loses its outermost frames. */
size_t splitter__next(struct splitter *splitter, struct row *rows, size_t count);
