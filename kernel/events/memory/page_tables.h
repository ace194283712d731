/*
 * Reads a process's page tables, without a lock. Unlike /proc/PID/pagemap this takes no right over
 * the process, and works in the middle of a fault or an exit.
 */
#pragma once

#include "kernel/abi/rss.h"
#include "kernel/compat/kernel_memory.h"

#define HOLES_PER_STEP 128
#define BITS_PER_LEVEL (settings.page_shift - 3)

/* Where each read is a call, unrolling gains nothing and takes a slot of the stack for each. */
#ifdef WITHOUT_RDONLY_CAST
#define ON_HOT_PATH static __attribute__((noinline))
#define UNROLL_ON_HOT_PATH CLANG_LOOP("clang loop unroll(disable)")
#else
#define ON_HOT_PATH INLINE
#define UNROLL_ON_HOT_PATH CLANG_LOOP("unroll")
#endif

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

/* MADV_FREE clears both. Before Linux 6.4, splitting a huge page clears the first. */
INLINE __u64 entry__is_used(__u64 entry)
{
	__u64 is_used = ENTRY_IS_DIRTY(entry) | ENTRY_IS_ACCESSED(entry);

	barrier_var(is_used);
	return is_used;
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

/* Where the entries of the window around `address` begin, given its last-level one. */
INLINE __u64 window__entries(const struct table_entry *entry, __u64 address)
{
	return entry->slot - 8 * (address % WINDOW_BYTES >> settings.page_shift);
}

INLINE __u64 window__entry(__u64 entries, __u64 offset)
{
	return kernel__word(entries + 8 * (offset >> settings.page_shift));
}

/* A huge page is split before it is swapped out, so an entry that is not 0 has one. */
INLINE bool huge_entry__is_resident(__u64 entry)
{
	return entry && !ENTRY_IS_SPECIAL(entry) && entry__physical(entry) != huge_zero_page;
}

/* The resident blocks around `address`, whose entry this is. */
ON_HOT_PATH __u32 window__resident(const struct table_entry *entry, __u64 address, __u64 seed)
{
	__u64 hash = window__hash(address, seed);
	__u64 entries = window__entries(entry, address), resident = 0;

	if (table_entry__is_huge(entry))
		return huge_entry__is_resident(entry->value) ? ALL_BLOCKS : 0;
	UNROLL_ON_HOT_PATH
	for (__u32 block = 0; block < WINDOW_BLOCKS; block++)
		resident |= entry__is_resident(
				    window__entry(entries, window__sampled_offset(hash, block)))
			    << block;
	return resident;
}

/* The WINDOW_STATE around `address`, whose entry this is. */
VERIFIED_ONCE_IF_ABLE int window__read(const struct table_entry *entry, __u64 address, __u64 seed)
{
	__u64 hash = window__hash(address, seed), resident, used = 0;

	if (!entry)
		return 0;
	resident = window__resident(entry, address, seed);
	if (!resident || table_entry__is_huge(entry))
		return WINDOW_STATE(resident, entry__is_used(entry->value) ? 0 : resident);
	for (__u32 block = 0; block < WINDOW_BLOCKS; block++)
		used |= entry__is_used(window__entry(window__entries(entry, address),
						     window__sampled_offset(hash, block)))
			<< block;
	return WINDOW_STATE(resident, resident & ~used);
}

/* How many entries from this one on are empty, up to the end of its table. */
VERIFIED_ONCE int table__count_holes(__u64 slot, __u64 most)
{
	__u64 left = (-(slot + 8) & ((1ULL << settings.page_shift) - 1)) / 8 + 1;
	int count = 1;

	if (left > most)
		left = most;
	while (count < HOLES_PER_STEP && (__u64)count < left &&
	       !kernel__word(slot + 8 * (__u64)count))
		count++;
	return count;
}

/*
 * Run by BPF_PROG_TEST_RUN. The kernel tells nobody where its direct map is, but the root table is
 * in it, and the table below the root is less than the memory's size away. A guess is right if it
 * leads from an address of the caller's to the word that is there.
 */
SEC("raw_tp")
int try_direct_map(const struct direct_map_trial *trial)
{
	__u64 mm = READ_FIELD(struct task_struct, bpf_get_current_task(), mm);
	__u64 root = READ_FIELD(struct mm_struct, mm, pgd), address = trial->address;
	__u64 shift = table__root_shift(trial->levels), top;
	struct table_entry entry = {};

	/* A root with too few levels would be too large. */
	if (shift >= 64 || address >> shift >> BITS_PER_LEVEL)
		return TRIAL_WRONG_LEVELS;
	top = kernel__word(root + (address >> shift) * 8);
	if (!ENTRY_IS_TABLE(top))
		return TRIAL_WRONG_LEVELS;
	table_levels = trial->levels;
	direct_map = ((root - entry__physical(top)) & -DIRECT_MAP_STEP) +
		     trial->distance * DIRECT_MAP_STEP;
	page_table__find(&entry, root, address);
	if (table_entry__is_huge(&entry) || !entry__is_resident(entry.value))
		return TRIAL_WRONG;
	if (kernel__word(direct_map + entry__physical(entry.value) +
			 (address & ((1ULL << settings.page_shift) - 1))) != trial->word)
		return TRIAL_WRONG;
	page_table__find(&entry, root, trial->zeros);
	if (table_entry__is_huge(&entry) && !ENTRY_IS_WRITABLE(entry.value))
		huge_zero_page = entry__physical(entry.value);
	return TRIAL_RIGHT;
}
