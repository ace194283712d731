/* Private to this folder: where a file's allocator functions are, and which probes they get. */
#pragma once

#include "user/events/alloc/entry_frames.h"
#include "user/probes/plan.h"

/*
 * Also adds the file's allocator functions to `frames`. Most files have none, and get an empty
 * plan. The caller frees it even on failure.
 */
int probe_plan__make(const struct mapped_file *file, uint32_t file_id, bool inuse,
		     struct entry_frames *frames, struct probe_plan *out);
