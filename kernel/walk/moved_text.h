/*
 * Servers copy their code to large pages, and map those in its place. The mapping then has no file,
 * or one of hugetlbfs or shared memory, while the code is still that of the file that was there.
 */
#pragma once

#include "kernel/walk/files.h"

#define LARGE_PAGE_SIZE (2ULL << 20)

INLINE bool vma_search__has_plain_file(const struct vma_search *search)
{
	return search->file && !(search->flags & (VM_MAYSHARE | VM_HUGETLB));
}

/* Makes the result say that these addresses are of the file that it has just found. */
INLINE void vma_search__move(struct vma_search *search, __u64 start, __u64 end, __u64 offset)
{
	search->start = start;
	search->end = end;
	search->offset = offset;
	search->flags = VM_EXEC;
}

/* A function of its own, so that its stack is not added to that of every search. */
VERIFIED_ONCE int vma_search__take_exe_file(struct vma_search *search)
{
	if (!search)
		return false;
	search->file = READ_FIELD(struct mm_struct, search->mm, exe_file);
	return file__read_key(search->file, &search->key);
}

/* On overlayfs, exe_file is not the file that mappings have. So that of the data comes first. */
INLINE bool moved_text__find_program(struct vma_search *search)
{
	return (vma__find(search, READ_FIELD(struct mm_struct, search->mm, start_data)) ==
			REASON_NONE &&
		vma_search__has_plain_file(search)) ||
	       vma_search__take_exe_file(search);
}

/* The kernel remembers where it put the program's code. Until its offset is known, it asks. */
INLINE bool moved_text__of_program(struct vma_search *search, const struct sample_record *sample)
{
	__u64 code = READ_FIELD(struct mm_struct, search->mm, start_code);
	__u64 limit = READ_FIELD(struct mm_struct, search->mm, end_code);
	struct file_entry *entry;
	struct file_key key;
	__u32 offset;

	search->moved_start = search->start > code ? search->start : code;
	search->moved_end = search->end < limit ? search->end : limit;
	if (!moved_text__find_program(search))
		return false;
	key = search->key;
	entry = file__find_or_add(&key);
	if (!entry)
		return false;
	offset = entry->text_offset;
	vma_search__move(search, search->moved_start, search->moved_end,
			 offset - 1 + (search->moved_start - code));
	if (!offset)
		file__note_use(entry, search, sample->pid, sample->time);
	return offset;
}

/* A library's: whole large pages in a hole between two mappings that continue each other. */
INLINE bool moved_text__of_library(struct vma_search *search)
{
	__u64 file, bias;

	search->moved_start = search->start;
	search->moved_end = search->end;
	if (vma__find(search, search->moved_start - 1) != REASON_NONE ||
	    !vma_search__has_plain_file(search))
		return false;
	file = search->file;
	bias = search->start - search->offset;
	if (vma__find(search, search->moved_end) != REASON_NONE || search->file != file ||
	    search->start - search->offset != bias)
		return false;
	vma_search__move(search, search->moved_start, search->moved_end,
			 search->moved_start - bias);
	return true;
}

/* Follows vma__find. If the mapping is of moved code, gives the result its file. Returns a reason.
 */
INLINE enum reason moved_text__find_file(struct vma_search *search, __u64 address,
					 const struct sample_record *sample)
{
	bool found;

	if (likely(vma_search__has_plain_file(search)) || !(search->flags & VM_EXEC))
		return REASON_NONE;
	if (address >= READ_FIELD(struct mm_struct, search->mm, start_code) &&
	    address < READ_FIELD(struct mm_struct, search->mm, end_code))
		found = moved_text__of_program(search, sample);
	else if ((search->start | search->end) % LARGE_PAGE_SIZE == 0)
		found = moved_text__of_library(search);
	else
		return REASON_NONE;
	/* The answer depends on other VMAs too. */
	search->stamp.vma = 0;
	return found ? REASON_NONE : vma__find(search, address);
}
