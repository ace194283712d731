/* The samples that first touched blocks. Equal ones are kept once, and shared. */
#pragma once

#include "base/hashmap.h"
#include "base/vector.h"
#include "user/collect/records.h"

struct toucher {
	struct sample_record *record; /* its time is for the reader to set */
	uint64_t hash;
	size_t references;
};

struct touchers {
	struct kept_records records;
	struct hashmap by_hash; /* of struct toucher * */
	VECTOR(char) scratch;
};

struct touchers touchers__new(size_t budget);
/* After the last reference has gone. */
void touchers__free(struct touchers *touchers);

/* Returns a reference to the record without its struct touch; NULL without memory. */
struct toucher *touchers__get(struct touchers *touchers, const struct sample_record *record);
void touchers__put(struct touchers *touchers, struct toucher *toucher); /* or NULL */
