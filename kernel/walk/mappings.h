/*
 * Finds the mapping of an address by walking the process's maple tree or red-black tree, without a
 * lock. Nodes, VMAs and files may be freed and used again under us, so all is probed and checked.
 */
#pragma once

#include "kernel/compat/kernel_memory.h"

#define MAPLE_NODE_SIZE 256
#define MAPLE_MAX_HEIGHT 8
#define RED_BLACK_MAX_HEIGHT 48 /* 2 log2(n), for 16 million mappings */
#define MAX_VMA_SIZE 512

/* The newest object is not loaded on a kernel without one. */
#define HAS_MAPLE_TREE (!READS_ARE_CALLS || bpf_core_field_exists(struct mm_struct, mm_mt))

/*
 * Since Linux 6.4, whoever changes or removes a VMA first locks it, by copying the address space's
 * count of changes into it. So while that copy stands, the VMA is as it was.
 */
struct vma_stamp {
	__u64 vma; /* 0 if nothing vouches for it */
	__u32 locked_at;
};

struct vma_search {
	__u64 mm;
	__u64 entry;        /* of the tree: a tagged node, and at last a VMA */
	__u64 below, above; /* the nearest VMAs that the way down a red-black tree has passed */

	/* The result. */
	__u64 start, end, flags, offset, file;
	struct file_key key;
	struct vma_stamp stamp; /* set by vma_search__stamp */

	__u64 moved_start, moved_end; /* for moved_text.h, whose callers have no stack to spare */

	__u64 copy[MAX_VMA_SIZE / 8];
};

enum descent {
	DESCENT_NODE,
	DESCENT_LEAF,
	DESCENT_FAILED,
};

/* Where each read is a helper's call, one call copies the whole node or VMA. */
INLINE bool object__load(struct vma_search *search, __u64 object, __u32 size)
{
	return !READS_ARE_CALLS ||
	       (size <= MAX_VMA_SIZE && !bpf_probe_read_kernel(search->copy, size, (void *)object));
}

INLINE __u64 object__word(const struct vma_search *search, __u64 object, __u64 offset)
{
	return !READS_ARE_CALLS ? kernel__word(object + offset)
				: search->copy[offset / 8 % (MAX_VMA_SIZE / 8)];
}

#define VMA_FIELD(search, vma, field) \
	object__word(search, vma, bpf_core_field_offset(struct vm_area_struct, field))

#define MAPLE_CHILD(search, type, node, address)                                \
	maple__child(search, node, address, bpf_core_field_offset(type, pivot), \
		     bpf_core_field_size(type, pivot) / 8, bpf_core_field_offset(type, slot))

/* Unused pivots are 0; the slot after the last used one reaches to the end of the node. */
INLINE __u64 maple__child(const struct vma_search *search, __u64 node, __u64 address, __u32 pivots,
			  __u32 pivot_count, __u32 slots)
{
	__u64 slot = 0;

	for (; slot < pivot_count; slot++) {
		__u64 pivot = object__word(search, node, pivots + 8 * slot);

		if (pivot >= address || (!pivot && slot))
			break;
	}
	return object__word(search, node, slots + 8 * slot);
}

VERIFIED_ONCE int maple__descend(struct vma_search *search, __u64 address)
{
	__u64 node, type, parent;
	bool leaf;

	if (!search || !HAS_MAPLE_TREE)
		return DESCENT_FAILED;
	node = search->entry & ~(MAPLE_NODE_SIZE - 1ULL);
	type = search->entry >> 3 & 15;
	leaf = type == bpf_core_enum_value(enum maple_type, maple_leaf_64);
	if (!object__load(search, node, MAPLE_NODE_SIZE))
		return DESCENT_FAILED;
	if (type == bpf_core_enum_value(enum maple_type, maple_arange_64))
		search->entry = MAPLE_CHILD(search, struct maple_arange_64, node, address);
	else if (leaf || type == bpf_core_enum_value(enum maple_type, maple_range_64))
		search->entry = MAPLE_CHILD(search, struct maple_range_64, node, address);
	else
		return DESCENT_FAILED;
	/* A dead node is its own parent. */
	parent = object__word(search, node, 0) & ~(MAPLE_NODE_SIZE - 1ULL);
	if (!parent || parent == node)
		return DESCENT_FAILED;
	return leaf ? DESCENT_LEAF : DESCENT_NODE;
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
	__u64 vma;

	if (!search)
		return REASON_MAPPING_BUSY;
	vma = search->entry;
	if (!vma)
		return REASON_NO_MAPPING;
	if (vma % 8 || !object__load(search, vma, bpf_core_type_size(struct vm_area_struct)))
		return REASON_MAPPING_BUSY;
	search->start = VMA_FIELD(search, vma, vm_start);
	search->end = VMA_FIELD(search, vma, vm_end);
	search->flags = VMA_FIELD(search, vma, vm_flags);
	search->offset = VMA_FIELD(search, vma, vm_pgoff) << settings.page_shift;
	search->file = VMA_FIELD(search, vma, vm_file);
	if (VMA_FIELD(search, vma, vm_mm) != search->mm || address < search->start ||
	    address >= search->end)
		return REASON_MAPPING_BUSY;
	if (search->file && (!file__read_key(search->file, &search->key) ||
			     READ_FIELD(struct vm_area_struct, vma, vm_file) != search->file))
		return REASON_MAPPING_BUSY;
	return REASON_NONE;
}

#ifdef WITHOUT_RDONLY_CAST

#define OLD_VMA_FIELD(search, vma, field) \
	object__word(search, vma, bpf_core_field_offset(struct vm_area_struct___5_10, field))

/* In the sorted list. The first comes after 0. */
INLINE __u64 vma__next(const struct vma_search *search, __u64 vma)
{
	return vma ? READ_FIELD(struct vm_area_struct___5_10, vma, vm_next)
		   : READ_FIELD(struct mm_struct___5_10, search->mm, mmap);
}

/*
 * A rotation can hide a subtree from us, and a VMA that was taken out keeps its fields. So the
 * list must agree: a gap's two sides are neighbours in it, and a VMA follows its predecessor.
 */
VERIFIED_ONCE int red_black__descend(struct vma_search *search, __u64 address)
{
	__u64 vma;

	if (!search || HAS_MAPLE_TREE)
		return DESCENT_FAILED;
	if (!search->entry)
		return vma__next(search, search->below) == search->above ? DESCENT_LEAF
									 : DESCENT_FAILED;
	vma = search->entry - bpf_core_field_offset(struct vm_area_struct___5_10, vm_rb);
	if (vma % 8 || !object__load(search, vma, bpf_core_type_size(struct vm_area_struct)) ||
	    VMA_FIELD(search, vma, vm_mm) != search->mm)
		return DESCENT_FAILED;
	if (address < VMA_FIELD(search, vma, vm_start)) {
		search->above = vma;
		search->entry = OLD_VMA_FIELD(search, vma, vm_rb.rb_left);
		return DESCENT_NODE;
	}
	if (address >= VMA_FIELD(search, vma, vm_end)) {
		search->below = vma;
		search->entry = OLD_VMA_FIELD(search, vma, vm_rb.rb_right);
		return DESCENT_NODE;
	}
	search->entry = vma;
	return vma__next(search, OLD_VMA_FIELD(search, vma, vm_prev)) == vma ? DESCENT_LEAF
									     : DESCENT_FAILED;
}

INLINE enum reason red_black__try(struct vma_search *search, __u64 address)
{
	search->entry = READ_FIELD(struct mm_struct___5_10, search->mm, mm_rb.rb_node);
	search->below = search->above = 0;
	CLANG_LOOP("clang loop unroll(disable)")
	for (int height = 0; height <= RED_BLACK_MAX_HEIGHT; height++) {
		enum descent descent = red_black__descend(search, address);

		if (descent == DESCENT_LEAF)
			return vma__read(search, address);
		if (descent != DESCENT_NODE)
			break;
	}
	return REASON_MAPPING_BUSY;
}

#else

#define red_black__try(search, address) REASON_MAPPING_BUSY

#endif

INLINE enum reason vma__try(struct vma_search *search, __u64 address)
{
	if (!HAS_MAPLE_TREE)
		return red_black__try(search, address);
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

#define HAS_VMA_LOCKS bpf_core_field_exists(struct vm_area_struct, vm_lock_seq)

/*
 * Of the VMA that has just been found. `changes` was read before the search: a VMA that has been
 * locked since may be half changed, and gets no stamp. Nor does one that was never locked, as after
 * a fork: its number is ~0, which a new VMA in the same memory would have too.
 */
INLINE void vma_search__stamp(struct vma_search *search, __u32 changes)
{
	__u32 locked_at =
		HAS_VMA_LOCKS ? READ_FIELD(struct vm_area_struct, search->entry, vm_lock_seq) : ~0U;

	search->stamp = (struct vma_stamp){ locked_at < changes ? search->entry : 0, locked_at };
}

/* The VMA may have been freed, and its memory used for anything. */
INLINE bool vma_stamp__holds(const struct vma_stamp *stamp, __u64 mm, __u64 start)
{
	return HAS_VMA_LOCKS && stamp->vma &&
	       !((READ_FIELD(struct vm_area_struct, stamp->vma, vm_lock_seq) ^ stamp->locked_at) |
		 (READ_FIELD(struct vm_area_struct, stamp->vma, vm_mm) ^ mm) |
		 (READ_FIELD(struct vm_area_struct, stamp->vma, vm_start) ^ start));
}
