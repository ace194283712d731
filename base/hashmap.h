/*
 * A hash map with keys and values of fixed size, stored in place. Keys compare as bytes, so they
 * must have no padding. An insertion moves the entries; a removal does not, so it is safe inside
 * hashmap__for_each.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hashmap {
	size_t key_size, value_size;
	size_t count;
	size_t occupied; /* count, and the slots of removed entries */
	size_t capacity;
	uint8_t *tags;
	char *entries;
};

/* An empty map; it allocates at the first insertion. */
#define HASHMAP(key_type, value_type) \
	((struct hashmap){ .key_size = sizeof(key_type), .value_size = sizeof(value_type) })

/* Leaves it empty and usable. */
void hashmap__free(struct hashmap *map);

/* Returns the key's value, or NULL. */
void *hashmap__find(const struct hashmap *map, const void *key);

/* Returns the key's value, zeroed if it is new, or NULL without memory. `added` may be NULL. */
void *hashmap__insert(struct hashmap *map, const void *key, bool *added);

bool hashmap__remove(struct hashmap *map, const void *key);

/* Returns the value after `previous` (the first after NULL), or NULL at the end. */
void *hashmap__next(const struct hashmap *map, const void *previous);

/* The key of a value that is in the map. */
const void *hashmap__key(const struct hashmap *map, const void *value);

size_t hashmap__bytes(const struct hashmap *map);

/* Declares `value`, a pointer to each value in turn, in no fixed order. */
#define hashmap__for_each(map, type, value)                                 \
	for (__typeof__(type) *(value) = hashmap__next(map, NULL); (value); \
	     (value) = hashmap__next(map, value))
