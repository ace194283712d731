/*
 * Private to this folder: finds the allocator function that the program called. A sample's probe
 * may be in another, which that one reached. One thread uses it at a time.
 */
#pragma once

#include "base/hashmap.h"
#include "user/events/alloc/entry_frames.h"

struct binaries;

struct call_sites {
	struct binaries *binaries;
	struct entry_frames *entries;
	struct hashmap callees; /* from a caller's frame to its entry_point, or NULL */
	VECTOR(uint64_t) copy;  /* of a record */
};

struct call_sites call_sites__new(struct binaries *binaries, struct entry_frames *entries);
void call_sites__free(struct call_sites *sites);

/* Whether the sampled call was made on behalf of another one, which had its own chance. */
bool call_sites__are_nested(struct call_sites *sites, const struct sample_record *record);

/* The record, or a copy that lasts until the next call. NULL without memory. */
const struct sample_record *call_sites__trim(struct call_sites *sites,
					     const struct sample_record *record);
