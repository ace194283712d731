/* Private to this folder: from a raw frame to a location in the profile, looked up once. */
#pragma once

#include <stdint.h>

#include "base/hashmap.h"
#include "base/vector.h"

struct batch;
struct batch_task;

struct locations {
	const struct name_sources *sources;
	struct profile *profile;
	struct hashmap native;      /* from a frame */
	struct hashmap shared;      /* the set of those frames that are in folded functions */
	struct hashmap calls;       /* from such a frame and its caller's */
	struct hashmap kernel;      /* from an address */
	struct hashmap generated;   /* from a process and an address */
	struct hashmap of_runtimes; /* from a frame's words, as two */
	VECTOR(uint64_t) scratch;   /* for a struct profile_location */
};

struct locations locations__new(const struct name_sources *sources, struct profile *profile);
void locations__free(struct locations *locations);

/* Names every frame of the batch that is in a file, a file at a time. Returns 0 or -ENOMEM. */
int locations__name_files(struct locations *locations, const struct batch *batch);

/* These return a location, or -ENOMEM. `end` is the end of the frame's stack. */
int locations__kernel(struct locations *locations, uint64_t address);
int locations__user(struct locations *locations, const struct batch_task *task,
		    const uint64_t *frame, const uint64_t *end, uint64_t time);
/* A frame that is only a name. */
int locations__mark(struct locations *locations, const char *name);
int locations__kernel_mark(struct locations *locations, const char *name);
