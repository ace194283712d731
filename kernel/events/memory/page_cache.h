/* Looks into a file's page cache without a lock. The answer is only a hint. */
#pragma once

#include "kernel/compat/kernel_memory.h"

#define XARRAY_SLOTS (bpf_core_field_size(struct xa_node, slots) / 8)
#define XARRAY_MAX_HEIGHT 6

/* An internal entry is a node, or a small number that names the first slot of a large folio. */
#define XARRAY_IS_INTERNAL(entry) (((entry)&3) == 2)
#define XARRAY_IS_NODE(entry) (XARRAY_IS_INTERNAL(entry) && (entry) > 4096)
#define XARRAY_IS_POINTER(entry) ((entry) && !((entry)&3))

/* Bits, so that the answers for several pages can be joined. */
enum cached_page {
	CACHED_ALONE = 0,
	CACHED_IN_LARGE_FOLIO = 1,
	NOT_CACHED = 2,
};

INLINE __u64 xarray_node__slot(__u64 node, __u64 index)
{
	return kernel__word(node + bpf_core_field_offset(struct xa_node, slots) +
			    (index & (XARRAY_SLOTS - 1)) * 8);
}

/* Returns the enum cached_page of the file's page number `index`. */
VERIFIED_ONCE int page_cache__find(__u64 file, __u64 index)
{
	__u64 entry = READ_FIELD(struct address_space, READ_FIELD(struct file, file, f_mapping),
				 i_pages.xa_head);
	__u64 node = 0, shift = 0;

	for (int height = 0; height < XARRAY_MAX_HEIGHT && XARRAY_IS_NODE(entry); height++) {
		node = entry - 2;
		shift = READ_FIELD(struct xa_node, node, shift);
		/* The tree is only as high as its last cached page needs. */
		if (!height && index >> shift >= XARRAY_SLOTS)
			return NOT_CACHED;
		entry = xarray_node__slot(node, index >> shift);
	}
	if (XARRAY_IS_INTERNAL(entry))
		return CACHED_IN_LARGE_FOLIO;
	if (!XARRAY_IS_POINTER(entry) || (!node && index))
		return NOT_CACHED;
	/* A folio is aligned to its size, so its first slot is an even one. */
	return shift || XARRAY_IS_INTERNAL(xarray_node__slot(node, index | 1))
		       ? CACHED_IN_LARGE_FOLIO
		       : CACHED_ALONE;
}
