#include "user/events/alloc/entry_frames.h"

#include <errno.h>

#include "base/macros.h"

void entry_frames__free(struct entry_frames *frames)
{
	vector__free(&frames->entries);
}

static int compare_entries(const void *left, const void *right)
{
	return COMPARE(((const struct entry_frame *)left)->start,
		       ((const struct entry_frame *)right)->start);
}

int entry_frames__add(struct entry_frames *frames, struct entry_frame entry)
{
	int err;

	if (entry_frames__find(frames, entry.start).start == entry.start)
		return 0;
	pthread_mutex_lock(&frames->lock);
	err = vector__push(&frames->entries, entry);
	vector__sort(&frames->entries, compare_entries);
	pthread_mutex_unlock(&frames->lock);
	return err;
}

static int compare_frame(const void *key, const void *element)
{
	const struct entry_frame *entry = element;
	uint64_t frame = *(const uint64_t *)key;

	return frame < entry->start ? -1 : frame >= entry->end;
}

struct entry_frame entry_frames__find(struct entry_frames *frames, uint64_t frame)
{
	const struct entry_frame *found = NULL;
	struct entry_frame entry;

	pthread_mutex_lock(&frames->lock);
	if (frames->entries.count)
		found = bsearch(&frame, frames->entries.items, frames->entries.count,
				sizeof(*found), compare_frame);
	entry = found ? *found : (struct entry_frame){};
	pthread_mutex_unlock(&frames->lock);
	return entry;
}

struct entry_frame entry_frames__find_wrapper(struct entry_frames *frames,
					      const struct entry_point *function, uint64_t near)
{
	struct entry_frame found = {};

	pthread_mutex_lock(&frames->lock);
	vector__for_each(&frames->entries, entry)
		if (entry->function == function && entry->is_wrapper &&
		    FRAME_FILE_ID(found.start) != FRAME_FILE_ID(near))
			found = *entry;
	pthread_mutex_unlock(&frames->lock);
	return found;
}

const char *entry_frames__name(struct entry_frames *frames, uint64_t frame)
{
	struct entry_frame entry = entry_frames__find(frames, frame);

	return entry.function && entry.start == frame ? entry.function->name : NULL;
}

bool entry_frames__have_helper_near(struct entry_frames *frames, uint64_t frame)
{
	bool found = false;

	pthread_mutex_lock(&frames->lock);
	vector__for_each(&frames->entries, entry)
		found |= entry->has_helper && FRAME_FILE_ID(entry->start) == FRAME_FILE_ID(frame);
	pthread_mutex_unlock(&frames->lock);
	return found;
}
