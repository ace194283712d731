/* What the two ways to make memory resident share: a fault, and a populated mapping. */
#pragma once

#include "kernel/events/memory/spaces.h"

#define TMPFS_MAGIC 0x01021994
#define HUGETLBFS_MAGIC 0x958458f6

/* `is_copy`: a private mapping has written to the page. */
INLINE enum memory_kind file__memory_kind(__u64 file, bool is_copy)
{
	__u64 inode = READ_FIELD(struct file, file, f_inode);
	__u32 magic =
		READ_FIELD(struct super_block, READ_FIELD(struct inode, inode, i_sb), s_magic);

	if (magic == HUGETLBFS_MAGIC)
		return MEMORY_HUGETLB;
	if (!file || is_copy)
		return MEMORY_ANONYMOUS;
	return magic == TMPFS_MAGIC ? MEMORY_SHARED : MEMORY_FILE;
}

#define STAGED_UNDECIDED 0x100

/*
 * Puts the touch in the walker, and returns what touch__begin_sample needs, which is never 0. The
 * two are apart so that the verifier does not check the second for each path to the first.
 */
INLINE int touch__stage(const struct touch *touch, struct walker *walker, struct space *space,
			enum memory_kind kind)
{
	space->has_touches = true;
	*(struct touch *)walker__frames(walker) = *touch;
	return TOUCHED_KIND(kind) | (space->is_undecided ? STAGED_UNDECIDED : 0);
}

/* NULL if nothing was staged. */
INLINE struct walker *touch__begin_sample(enum rss_walker which, int staged)
{
	struct walker *walker = staged ? rss_walkers__get(which) : NULL;
	struct task_struct *task = task__current();

	if (!walker)
		return NULL;
	sample__begin(walker, task, task__pid(task), EVENT_RSS, CGROUP_STATE_TARGET);
	walker->record.flags |= (staged & STAGED_UNDECIDED) / STAGED_UNDECIDED * SAMPLE_UNDECIDED;
	walker->record.wait_state = staged % STAGED_UNDECIDED;
	return walker;
}

INLINE void touch__keep_within(struct touch *touch, const struct vma_search *search)
{
	if (touch->start < search->start)
		touch->start = search->start;
	if (touch->end > search->end)
		touch->end = search->end;
}
