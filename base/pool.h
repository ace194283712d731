/*
 * The string pool: it keeps one copy of each string, or of any other run of bytes, and numbers
 * them from 0 in order of arrival. A copy never moves, is aligned to 8 bytes and is followed by a
 * NUL. A zeroed pool is empty.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/vector.h"

struct pool_entry {
	const void *bytes;
	uint32_t size;
	uint32_t hash;
};

struct pool {
	VECTOR(struct pool_entry) entries;
	VECTOR(char *) blocks;
	char *spare; /* the unused end of a block */
	size_t spare_size, block_bytes;
	uint32_t *slots; /* id + 1, or 0 */
	size_t slot_count;
};

/* Leaves it empty and usable. */
void pool__free(struct pool *pool);

/* These return the id, or -ENOMEM. */
int pool__add(struct pool *pool, const void *bytes, size_t size);
int pool__add_string(struct pool *pool, const char *string);

/* Returns the id, or -ENOENT. */
int pool__find(const struct pool *pool, const void *bytes, size_t size);

size_t pool__bytes(const struct pool *pool);

static inline uint32_t pool__count(const struct pool *pool)
{
	return (uint32_t)pool->entries.count;
}

static inline const void *pool__get(const struct pool *pool, uint32_t id)
{
	return pool->entries.items[id].bytes;
}

static inline size_t pool__size(const struct pool *pool, uint32_t id)
{
	return pool->entries.items[id].size;
}
