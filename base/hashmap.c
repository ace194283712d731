#include "base/hashmap.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/macros.h"

/* A live slot's tag holds seven bits of its hash, which spares most key comparisons. */
enum {
	TAG_EMPTY = 0,
	TAG_REMOVED = 1,
	TAG_LIVE = 0x80
};

static size_t value_offset(const struct hashmap *map)
{
	return ROUND_UP(map->key_size, 8);
}

static size_t entry_size(const struct hashmap *map)
{
	return value_offset(map) + ROUND_UP(map->value_size, 8);
}

static char *entry_at(const struct hashmap *map, size_t slot)
{
	return map->entries + slot * entry_size(map);
}

static size_t slot_of(const struct hashmap *map, const void *value)
{
	return (size_t)((const char *)hashmap__key(map, value) - map->entries) / entry_size(map);
}

static uint8_t tag_of(uint64_t hash)
{
	return TAG_LIVE | (uint8_t)(hash >> 57);
}

static uint64_t word_at(const void *key)
{
	uint64_t word;

	memcpy(&word, key, sizeof(word));
	return word;
}

/* Frames and addresses are one word, and are looked up far more often than any other key. */
static inline uint64_t hash_of(const struct hashmap *map, const void *key)
{
	return map->key_size == sizeof(uint64_t) ? hash__word(word_at(key))
						 : hash__bytes(key, map->key_size);
}

static inline bool are_equal(const struct hashmap *map, const void *left, const void *right)
{
	return map->key_size == sizeof(uint64_t) ? word_at(left) == word_at(right)
						 : memcmp(left, right, map->key_size) == 0;
}

static inline void *find(const struct hashmap *map, const void *key, uint64_t hash)
{
	size_t mask = map->capacity - 1;

	if (!map->count)
		return NULL;
	for (size_t slot = hash & mask; map->tags[slot] != TAG_EMPTY; slot = (slot + 1) & mask)
		if (map->tags[slot] == tag_of(hash) && are_equal(map, entry_at(map, slot), key))
			return entry_at(map, slot) + value_offset(map);
	return NULL;
}

static char *claim(struct hashmap *map, uint64_t hash)
{
	size_t mask = map->capacity - 1;
	size_t slot = hash & mask;

	while (map->tags[slot] & TAG_LIVE)
		slot = (slot + 1) & mask;
	map->occupied += map->tags[slot] == TAG_EMPTY;
	map->count++;
	map->tags[slot] = tag_of(hash);
	return entry_at(map, slot);
}

static bool rebuild(struct hashmap *map)
{
	struct hashmap old = *map;
	size_t capacity = 16;
	char *entries;

	while (capacity < map->count * 2)
		capacity *= 2;
	entries = calloc(capacity, entry_size(map) + 1);
	if (!entries)
		return false;
	map->entries = entries;
	map->tags = (uint8_t *)entries + capacity * entry_size(map);
	map->capacity = capacity;
	map->count = map->occupied = 0;
	for (size_t slot = 0; slot < old.capacity; slot++) {
		const char *entry = entry_at(&old, slot);

		if (old.tags[slot] & TAG_LIVE)
			memcpy(claim(map, hash_of(map, entry)), entry, entry_size(map));
	}
	free(old.entries);
	return true;
}

void hashmap__free(struct hashmap *map)
{
	free(map->entries);
	*map = (struct hashmap){ .key_size = map->key_size, .value_size = map->value_size };
}

void *hashmap__find(const struct hashmap *map, const void *key)
{
	return map->count ? find(map, key, hash_of(map, key)) : NULL;
}

void *hashmap__insert(struct hashmap *map, const void *key, bool *added)
{
	uint64_t hash = hash_of(map, key);
	char *entry = find(map, key, hash);

	if (added)
		*added = !entry;
	if (entry)
		return entry;
	if (map->occupied * 4 >= map->capacity * 3 && !rebuild(map))
		return NULL;
	entry = claim(map, hash);
	memset(entry, 0, entry_size(map));
	memcpy(entry, key, map->key_size);
	return entry + value_offset(map);
}

bool hashmap__remove(struct hashmap *map, const void *key)
{
	const void *value = hashmap__find(map, key);

	if (!value)
		return false;
	map->tags[slot_of(map, value)] = TAG_REMOVED;
	map->count--;
	return true;
}

void *hashmap__next(const struct hashmap *map, const void *previous)
{
	for (size_t slot = previous ? slot_of(map, previous) + 1 : 0; slot < map->capacity; slot++)
		if (map->tags[slot] & TAG_LIVE)
			return entry_at(map, slot) + value_offset(map);
	return NULL;
}

const void *hashmap__key(const struct hashmap *map, const void *value)
{
	return (const char *)value - value_offset(map);
}

size_t hashmap__bytes(const struct hashmap *map)
{
	return map->capacity * (entry_size(map) + 1);
}
