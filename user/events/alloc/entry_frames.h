/* The functions that allocate, by the frames inside them. Any thread may use it. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"
#include "kernel/abi/records.h"
#include "user/events/alloc/allocators.h"

struct entry_frame {
	uint64_t start, end; /* frames */
	const struct entry_point *function;
	bool is_wrapper; /* it has no probe, and leaves each call to a function that has */
	bool has_helper; /* the wrapper jumps to code of its file that makes the call */
	bool is_helper;  /* this is not `function`, but code that it jumps to */
};

struct entry_frames {
	pthread_mutex_t lock;
	VECTOR(struct entry_frame) entries; /* ascending */
};

#define ENTRY_FRAMES_EMPTY ((struct entry_frames){ .lock = PTHREAD_MUTEX_INITIALIZER })

void entry_frames__free(struct entry_frames *frames);
int entry_frames__add(struct entry_frames *frames, struct entry_frame entry);

/* Has no function if the frame is in none. */
struct entry_frame entry_frames__find(struct entry_frames *frames, uint64_t frame);

/* The same for a wrapper of that name, preferably in the file of the frame `near`. */
struct entry_frame entry_frames__find_wrapper(struct entry_frames *frames,
					      const struct entry_point *function, uint64_t near);

/* The name of the function whose first instruction this is, or NULL. */
const char *entry_frames__name(struct entry_frames *frames, uint64_t frame);

/* Whether any wrapper in the frame's file has a helper. */
bool entry_frames__have_helper_near(struct entry_frames *frames, uint64_t frame);
