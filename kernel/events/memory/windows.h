/* Which blocks of a process's windows are resident, by its page tables. */
#pragma once

#include "kernel/abi/rss.h"
#include "kernel/page_tables.h"

#define HOLES_PER_STEP 128

/* Where each read is a call, unrolling gains nothing and takes a slot of the stack for each. */
#ifdef WITHOUT_RDONLY_CAST
#define ON_HOT_PATH static __attribute__((noinline))
#define UNROLL_ON_HOT_PATH CLANG_LOOP("clang loop unroll(disable)")
#else
#define ON_HOT_PATH INLINE
#define UNROLL_ON_HOT_PATH CLANG_LOOP("unroll")
#endif

/* MADV_FREE clears both. Before Linux 6.4, splitting a huge page clears the first. */
INLINE __u64 entry__is_used(__u64 entry)
{
	__u64 is_used = ENTRY_IS_DIRTY(entry) | ENTRY_IS_ACCESSED(entry);

	barrier_var(is_used);
	return is_used;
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
