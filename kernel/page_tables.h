/*
 * Reads a process's page tables, without a lock. Unlike /proc/PID/pagemap this takes no right over
 * the process, and works in the middle of a fault or an exit.
 */
#pragma once

#include "kernel/abi/direct_map.h"
#include "kernel/compat/kernel_memory.h"

#define BITS_PER_LEVEL (settings.page_shift - 3)

/* An entry that NUMA balancing or PROT_NONE has made invalid still holds its page. */
#ifdef __TARGET_ARCH_arm64
#define ENTRY_ADDRESS_BITS 48
#define ENTRY_HAS_PAGE(entry) (((entry) | (entry) >> 1) & 1)
#define ENTRY_IS_SPECIAL(entry) ((entry) >> 56 & 1)
#define ENTRY_IS_TABLE(entry) (((entry)&3) == 3)
#define ENTRY_IS_WRITABLE(entry) ((entry) >> 51 & 1)
#define ENTRY_IS_ACCESSED(entry) ((entry) >> 10 & 1)
/* Software's mark, or writable and no longer read-only to the hardware. */
#define ENTRY_IS_DIRTY(entry) (((entry) >> 55 | ((entry) >> 51 & ~(entry) >> 7)) & 1)
#else
/* Higher bits may be a key of memory encryption. */
#define ENTRY_ADDRESS_BITS 46
#define ENTRY_HAS_PAGE(entry) (((entry) | (entry) >> 8) & 1)
#define ENTRY_IS_SPECIAL(entry) ((entry) >> 9 & 1)
#define ENTRY_IS_TABLE(entry) (((entry)&0x81) == 1)
#define ENTRY_IS_WRITABLE(entry) ((entry) >> 1 & 1)
#define ENTRY_IS_ACCESSED(entry) ((entry) >> 5 & 1)
/* With shadow stacks, a read-only entry keeps that bit in another place. */
#define ENTRY_IS_DIRTY(entry) (((entry) >> 6 | (entry) >> 58) & 1)
#endif

/* As try_direct_map found them. Physical address P is at direct_map + P. */
__u64 direct_map;
__u32 table_levels;
__u64 ordinary_entry; /* that of a page of ordinary memory; 0 until the others are right */

/* Most kernels do not mark its entries as special. try_direct_map learns it, or else a fault. */
__u64 huge_zero_page;

/* Where a walk from the root ended: at a page, a huge page or a hole. */
struct table_entry {
	__u64 value;
	__u64 slot;  /* its address */
	__u64 shift; /* it covers 1 << shift bytes */
};

INLINE __u64 entry__physical(__u64 entry)
{
	return (entry & ((1ULL << ENTRY_ADDRESS_BITS) - 1)) >> settings.page_shift
								       << settings.page_shift;
}

/* The zero page and devices' memory are special, and no part of the resident set. */
INLINE __u64 entry__is_resident(__u64 entry)
{
	__u64 has_page = ENTRY_HAS_PAGE(entry);

	/* Or it becomes a branch, and the verifier follows each value of a mask. */
	barrier_var(has_page);
	return has_page & ~ENTRY_IS_SPECIAL(entry);
}

INLINE __u64 table__root_shift(__u64 levels)
{
	return settings.page_shift + (levels - 1) * BITS_PER_LEVEL;
}

/* `address` is below the process's task_size, which bounds its index in the root. */
INLINE void page_table__find(struct table_entry *out, __u64 root, __u64 address)
{
	__u64 shift = table__root_shift(table_levels), slot = root + (address >> shift) * 8;
	__u64 value = kernel__word(slot);

	for (int level = 1; level < MOST_TABLE_LEVELS; level++) {
		if (shift <= settings.page_shift || !ENTRY_IS_TABLE(value))
			break;
		shift -= BITS_PER_LEVEL;
		slot = direct_map + entry__physical(value) +
		       (address >> shift & ((1ULL << BITS_PER_LEVEL) - 1)) * 8;
		value = kernel__word(slot);
	}
	*out = (struct table_entry){ value, slot, shift };
}

INLINE bool table_entry__is_huge(const struct table_entry *entry)
{
	return entry->shift > settings.page_shift;
}
