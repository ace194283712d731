/* A run of a growing file's bytes, as both parsers take it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "user/runtimes/map_files/code_map.h"

/* A chunk is this long, unless the file ends first. */
#define JIT_CHUNK_SIZE (256 * (size_t)1024)

struct jit_chunk {
	const uint8_t *data;
	size_t size;
	uint64_t available; /* how much the file holds from here on; at least `size` */
	uint64_t written_from, written_until; /* when those bytes were written */
	/* So many of them were written too long unwatched to be dated: only `doubt` is known. */
	uint64_t undated;
	struct code_doubt doubt;

	/* The parser's answer. */
	uint64_t consumed; /* at most `available`; 0 means that it waits for more */
	uint64_t errors;
	const char *problem; /* the first error, as a phrase */
	bool fatal;          /* nothing after it can be read */
};

/* When the byte before this position was written, supposing that the file grew evenly. */
static inline uint64_t jit_chunk__time(const struct jit_chunk *chunk, uint64_t position)
{
	unsigned __int128 span = chunk->written_until - chunk->written_from;

	return chunk->written_from + (uint64_t)(span * position / chunk->available);
}

static inline void jit_chunk__complain(struct jit_chunk *chunk, const char *problem)
{
	if (!chunk->errors++)
		chunk->problem = problem;
}
