#include "base/pool.h"

#include <errno.h>

#include "base/hash.h"
#include "base/macros.h"

#define SMALLEST_BLOCK KIB
#define LARGEST_BLOCK (256 * KIB)

static uint32_t hash_of(const void *bytes, size_t size)
{
	return size ? (uint32_t)hash__bytes(bytes, size) : 0;
}

/* Returns the slot that holds these bytes, or the empty one where they belong. */
static uint32_t *probe(const struct pool *pool, const void *bytes, size_t size, uint32_t hash)
{
	size_t mask = pool->slot_count - 1;
	size_t slot = hash & mask;

	for (; pool->slots[slot]; slot = (slot + 1) & mask) {
		const struct pool_entry *entry = &pool->entries.items[pool->slots[slot] - 1];

		if (entry->hash == hash && entry->size == size &&
		    (!size || memcmp(entry->bytes, bytes, size) == 0))
			break;
	}
	return &pool->slots[slot];
}

static int grow_slots(struct pool *pool)
{
	size_t slot_count = pool->slot_count ? pool->slot_count * 2 : 64;
	uint32_t *slots = calloc(slot_count, sizeof(*slots));

	if (!slots)
		return -ENOMEM;
	free(pool->slots);
	pool->slots = slots;
	pool->slot_count = slot_count;
	for (uint32_t id = 0; id < pool->entries.count; id++) {
		const struct pool_entry *entry = &pool->entries.items[id];

		*probe(pool, entry->bytes, entry->size, entry->hash) = id + 1;
	}
	return 0;
}

static char *add_block(struct pool *pool, size_t size)
{
	char *block = malloc(size);

	if (!block || vector__push(&pool->blocks, block)) {
		free(block);
		return NULL;
	}
	pool->block_bytes += size;
	return block;
}

static char *allocate(struct pool *pool, size_t size)
{
	size_t block_size = MIN(MAX(pool->block_bytes, SMALLEST_BLOCK), LARGEST_BLOCK);

	if (size > pool->spare_size) {
		char *block;

		if (size > block_size / 4)
			return add_block(pool, size);
		block = add_block(pool, block_size);
		if (!block)
			return NULL;
		pool->spare = block;
		pool->spare_size = block_size;
	}
	pool->spare += size;
	pool->spare_size -= size;
	return pool->spare - size;
}

int pool__add(struct pool *pool, const void *bytes, size_t size)
{
	struct pool_entry entry = { .size = (uint32_t)size, .hash = hash_of(bytes, size) };
	uint32_t *slot;
	char *copy;

	if (size >= INT32_MAX || pool->entries.count >= INT32_MAX)
		return -ENOMEM;
	if (pool->entries.count * 2 >= pool->slot_count && grow_slots(pool))
		return -ENOMEM;
	slot = probe(pool, bytes, size, entry.hash);
	if (*slot)
		return (int)*slot - 1;

	copy = allocate(pool, ROUND_UP(size + 1, 8));
	if (!copy)
		return -ENOMEM;
	if (size)
		memcpy(copy, bytes, size);
	copy[size] = '\0';
	entry.bytes = copy;
	if (vector__push(&pool->entries, entry))
		return -ENOMEM;
	*slot = (uint32_t)pool->entries.count;
	return (int)*slot - 1;
}

int pool__add_string(struct pool *pool, const char *string)
{
	return pool__add(pool, string, strlen(string));
}

int pool__find(const struct pool *pool, const void *bytes, size_t size)
{
	uint32_t found = pool->slot_count ? *probe(pool, bytes, size, hash_of(bytes, size)) : 0;

	return found ? (int)found - 1 : -ENOENT;
}

size_t pool__bytes(const struct pool *pool)
{
	return pool->block_bytes + vector__bytes(&pool->entries) + vector__bytes(&pool->blocks) +
	       pool->slot_count * sizeof(*pool->slots);
}

void pool__free(struct pool *pool)
{
	vector__for_each(&pool->blocks, block)
		free(*block);
	vector__free(&pool->blocks);
	vector__free(&pool->entries);
	free(pool->slots);
	*pool = (struct pool){};
}
