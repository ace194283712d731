/*
 * Lets user space find the kernel's map of all physical memory. The kernel tells nobody where that
 * is, but the root of the caller's page tables lies in it.
 */
#pragma once

#include "kernel/maps.h"
#include "kernel/page_tables.h"

#ifdef __TARGET_ARCH_arm64

/* The table below the root is less than the memory's size away from it. */
INLINE enum trial_result direct_map__suppose(const struct direct_map_trial *trial, __u64 root)
{
	__u64 shift = table__root_shift(trial->levels), top;

	/* A root with too few levels would be too large. */
	if (shift >= 64 || trial->address >> shift >> BITS_PER_LEVEL)
		return TRIAL_WRONG_LEVELS;
	top = kernel__word(root + (trial->address >> shift) * 8);
	if (!ENTRY_IS_TABLE(top))
		return TRIAL_WRONG_LEVELS;
	table_levels = trial->levels;
	direct_map = ((root - entry__physical(top)) & -DIRECT_MAP_STEP) +
		     trial->distance * DIRECT_MAP_STEP;
	return TRIAL_RIGHT;
}

#else

#define LOWEST_KERNEL_ADDRESS_OF_4_LEVELS 0xffff800000000000ULL
#define LOWEST_DIRECT_MAP_OF_4_LEVELS 0xffff888000000000ULL
#define BIOS_DATA_AREA 0x400

/*
 * The map always has the first megabyte of memory, and nothing is mapped just below it. So the
 * first address that can be read on the way up is its start. No other page is touched: to read one
 * that a guest has not accepted, or has unplugged, can end the guest.
 */
INLINE enum trial_result direct_map__suppose(const struct direct_map_trial *trial, __u64 root)
{
	__u64 start = (root & -DIRECT_MAP_STEP) + trial->distance * DIRECT_MAP_STEP, word;
	bool has_5_levels = root < LOWEST_KERNEL_ADDRESS_OF_4_LEVELS;

	/* Some kernels log a warning for an address that is not canonical with their levels. */
	if (!has_5_levels && start < LOWEST_DIRECT_MAP_OF_4_LEVELS)
		return TRIAL_UNMAPPED;
	if (bpf_probe_read_kernel(&word, sizeof(word), (void *)(start + BIOS_DATA_AREA)))
		return TRIAL_UNMAPPED;
	table_levels = has_5_levels ? 5 : 4;
	direct_map = start;
	return TRIAL_RIGHT;
}

#endif

/* Run by BPF_PROG_TEST_RUN. A place is right if it leads from an address to the word there. */
SEC("raw_tp")
int try_direct_map(const struct direct_map_trial *trial)
{
	__u64 mm = READ_FIELD(struct task_struct, bpf_get_current_task(), mm);
	__u64 root = READ_FIELD(struct mm_struct, mm, pgd), address = trial->address;
	enum trial_result result = direct_map__suppose(trial, root);
	struct table_entry entry = {};

	if (result != TRIAL_RIGHT)
		return result;
	page_table__find(&entry, root, address);
	if (table_entry__is_huge(&entry) || !entry__is_resident(entry.value))
		return TRIAL_WRONG;
	if (kernel__word(direct_map + entry__physical(entry.value) +
			 (address & ((1ULL << settings.page_shift) - 1))) != trial->word)
		return TRIAL_WRONG;
	ordinary_entry = entry.value;
	if (!trial->zeros)
		return TRIAL_RIGHT;
	page_table__find(&entry, root, trial->zeros);
	if (table_entry__is_huge(&entry) && !ENTRY_IS_WRITABLE(entry.value))
		huge_zero_page = entry__physical(entry.value);
	return TRIAL_RIGHT;
}
