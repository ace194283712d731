/*
 * Finds the mapping of an address by walking the process's maple tree, without a lock. Nodes,
 * VMAs and files may be freed and used again under us, so all of it is probed and checked.
 */
#pragma once

#include "kernel/maps.h"

#define MAPLE_NODE_SIZE 256
#define MAPLE_MAX_HEIGHT 8
#define MAX_VMA_SIZE 512

struct vma_search {
	__u64 mm;
	__u64 entry; /* of the tree: a tagged node, and at last a VMA */

	/* The result. */
	__u64 start, end, flags, offset, file;
	struct file_key key;

	__u64 copy[MAX_VMA_SIZE / 8];
};

enum descent {
	DESCENT_NODE,
	DESCENT_LEAF,
	DESCENT_FAILED,
};

#define COPIED_FIELD(search, type, field) \
	(*(__u64 *)((char *)(search)->copy + bpf_core_field_offset(type, field)))

#define FIELD_END(type, field) \
	(bpf_core_field_offset(type, field) + bpf_core_field_size(type, field))

/* Unused pivots are 0; the slot after the last used one reaches to the end of the node. */
#define MAPLE_CHILD(search, type, address)                                                         \
	({                                                                                         \
		const __u64 *pivots_ = &COPIED_FIELD(search, type, pivot);                         \
		__u32 count_ = bpf_core_field_size(type, pivot) / 8, slot_ = 0;                    \
		while (slot_ < count_ && pivots_[slot_] < (address) && (pivots_[slot_] || !slot_)) \
			slot_++;                                                                   \
		(&COPIED_FIELD(search, type, slot))[slot_];                                        \
	})

VERIFIED_ONCE int maple__descend(struct vma_search *search, __u64 address)
{
	__u64 node, type;

	if (!search)
		return DESCENT_FAILED;
	node = search->entry & ~(MAPLE_NODE_SIZE - 1ULL);
	type = search->entry >> 3 & 15;
	if (type == bpf_core_enum_value(enum maple_type, maple_arange_64)) {
		if (bpf_probe_read_kernel(search->copy, FIELD_END(struct maple_arange_64, slot),
					  (void *)node))
			return DESCENT_FAILED;
		search->entry = MAPLE_CHILD(search, struct maple_arange_64, address);
	} else if (type == bpf_core_enum_value(enum maple_type, maple_leaf_64) ||
		   type == bpf_core_enum_value(enum maple_type, maple_range_64)) {
		if (bpf_probe_read_kernel(search->copy, MAPLE_NODE_SIZE, (void *)node))
			return DESCENT_FAILED;
		search->entry = MAPLE_CHILD(search, struct maple_range_64, address);
	} else {
		return DESCENT_FAILED;
	}
	/* A dead node is its own parent. */
	if ((search->copy[0] & ~(MAPLE_NODE_SIZE - 1ULL)) == node)
		return DESCENT_FAILED;
	return type == bpf_core_enum_value(enum maple_type, maple_leaf_64) ? DESCENT_LEAF
									   : DESCENT_NODE;
}

INLINE __u64 inode__mtime(__u64 inode)
{
	__u64 seconds, nanoseconds;

	if (bpf_core_field_exists(struct inode, i_mtime_sec)) {
		seconds = READ_FIELD(struct inode, inode, i_mtime_sec);
		nanoseconds = READ_FIELD(struct inode, inode, i_mtime_nsec);
	} else if (bpf_core_field_exists(struct inode___6_7, __i_mtime)) {
		seconds = READ_FIELD(struct inode___6_7, inode, __i_mtime.tv_sec);
		nanoseconds = READ_FIELD(struct inode___6_7, inode, __i_mtime.tv_nsec);
	} else {
		seconds = READ_FIELD(struct inode___6_1, inode, i_mtime.tv_sec);
		nanoseconds = READ_FIELD(struct inode___6_1, inode, i_mtime.tv_nsec);
	}
	return seconds * 1000000000 + nanoseconds;
}

INLINE bool file__read_key(__u64 file, struct file_key *key)
{
	__u64 inode = READ_FIELD(struct file, file, f_inode);

	key->inode = READ_FIELD(struct inode, inode, i_ino);
	key->size = READ_FIELD(struct inode, inode, i_size);
	key->mtime = inode__mtime(inode);
	key->generation = READ_FIELD(struct inode, inode, i_generation);
	key->device = READ_FIELD(struct super_block, READ_FIELD(struct inode, inode, i_sb), s_dev);
	return inode != 0;
}

VERIFIED_ONCE int vma__read(struct vma_search *search, __u64 address)
{
	__u32 size = bpf_core_type_size(struct vm_area_struct);
	__u64 vma;

	if (!search || size > MAX_VMA_SIZE)
		return REASON_MAPPING_BUSY;
	vma = search->entry;
	if (!vma)
		return REASON_NO_MAPPING;
	if (vma % 8 || bpf_probe_read_kernel(search->copy, size, (void *)vma))
		return REASON_MAPPING_BUSY;
	search->start = COPIED_FIELD(search, struct vm_area_struct, vm_start);
	search->end = COPIED_FIELD(search, struct vm_area_struct, vm_end);
	search->flags = COPIED_FIELD(search, struct vm_area_struct, vm_flags);
	search->offset = COPIED_FIELD(search, struct vm_area_struct, vm_pgoff)
			 << settings.page_shift;
	search->file = COPIED_FIELD(search, struct vm_area_struct, vm_file);
	if (COPIED_FIELD(search, struct vm_area_struct, vm_mm) != search->mm ||
	    address < search->start || address >= search->end)
		return REASON_MAPPING_BUSY;
	if (search->file && (!file__read_key(search->file, &search->key) ||
			     READ_FIELD(struct vm_area_struct, vma, vm_file) != search->file))
		return REASON_MAPPING_BUSY;
	return REASON_NONE;
}

INLINE enum reason vma__try(struct vma_search *search, __u64 address)
{
	search->entry = READ_FIELD(struct mm_struct, search->mm, mm_mt.ma_root);
	for (int height = 0; height < MAPLE_MAX_HEIGHT; height++) {
		enum descent descent = maple__descend(search, address);

		if (descent == DESCENT_LEAF)
			return vma__read(search, address);
		if (descent != DESCENT_NODE)
			break;
	}
	return REASON_MAPPING_BUSY;
}

/* Looks in search->mm. Returns a reason. */
VERIFIED_ONCE int vma__find(struct vma_search *search, __u64 address)
{
	if (!search)
		return REASON_MAPPING_BUSY;
	return vma__try(search, address) == REASON_NONE ? REASON_NONE : vma__try(search, address);
}
