/*
 * Private to this folder: makes a sample end in the function that the program called. The probe
 * may be in another, which that one reached through wrappers. One thread uses it at a time.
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

/* The record, or a copy that lasts until the next call. NULL without memory. */
const struct sample_record *call_sites__trim(struct call_sites *sites,
					     const struct sample_record *record);
