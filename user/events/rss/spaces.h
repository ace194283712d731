/* Follows the targets' address spaces, and adds up what has become resident in each. */
#pragma once

#include "user/events/rss/growth.h"

struct spaces {
	int map_fd, reader_fd;
	struct block_store store;
	struct hashmap by_id;
	size_t check_at; /* how many windows may be kept before those that are gone are looked for
			  */
	struct growth growth; /* of those that have ended since the last count */
};

/* It must not move afterwards. */
void spaces__init(struct spaces *spaces, const struct programs *programs, size_t budget);
void spaces__free(struct spaces *spaces);

/* Returns 0 or -ENOMEM. */
int spaces__add_sample(struct spaces *spaces, const struct sample_record *record);

/* A space whose process has exited is added to the batch, once. */
void spaces__add_record(struct spaces *spaces, const struct space_record *record,
			struct batch *batch);

/* Asks the kernel what is still resident. */
void spaces__check(struct spaces *spaces);

/*
 * Adds each space to the batch. Call it after a check, once the ring has been read again, since a
 * space that the check did not find has left its last state there.
 */
struct growth spaces__count(struct spaces *spaces, uint64_t time, struct batch *batch);

void spaces__each_sample(const struct spaces *spaces, held_sample_fn *visit, void *context);
