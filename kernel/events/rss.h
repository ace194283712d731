/*
 * The rss event. It takes a sample of each fault that makes one of a window's sampled pages
 * resident. Whether it still is, the page tables say later: see memory/spaces.h.
 */
#pragma once

#include "kernel/events/memory/areas.h"
#include "kernel/events/memory/perf_hooks.h"
#include "kernel/events/memory/traced_hooks.h"

/*
 * The kernel has found room for mmap or mremap. No fault tells of the pages that mremap moves
 * there, or that MAP_POPULATE maps. A hook on system calls would slow every one on the machine.
 */
SEC("raw_tp/vm_unmapped_area")
int note_new_area(const __u64 *arguments)
{
	__u64 found_size = READ_FIELD(struct vm_unmapped_area_info, arguments[1], length);
	struct walker *walker;

	if (!sampling || (__s64)arguments[0] < 0)
		return 0;
	walker = touch__begin_sample(WALKER_OF_AREAS, area__stage(arguments[0], found_size));
	if (!walker)
		return 0;
	walker->record.kernel_frames = TOUCH_WORDS;
	sample__add_user_frames(walker, task__current(), BUDGET_BURST);
	sample__send(walker);
	return 0;
}

/*
 * On many kernels sched_process_exit comes after the page tables have gone. In a space without
 * users, mmap_lock_start_locking comes before any has, and rss_stat when one has been emptied.
 */
SEC("raw_tp")
int note_space_end(const __u64 *arguments)
{
	if (unlikely(!mm__has_users(arguments[0])))
		space__end(arguments[0]);
	return 0;
}
