/*
 * Samples a fault by perf's events at its start and its end. They need not know what the kernel
 * does in between: fault-around, huge pages of any size, the zero page and copy-on-write all come
 * out right.
 */
#pragma once

#include "kernel/events/memory/fault.h"
#include "kernel/events/memory/fault_slots.h"

INLINE void fault_slot__note_neighbours(struct fault_slot *slot, const struct table_entry *entry,
					__u64 address)
{
	__u64 page = address % WINDOW_BYTES >> settings.page_shift;

	slot->entry = 0;
	if (table_entry__is_huge(entry) || address__is_sampled(address, slot->space) || page == 0 ||
	    page == (WINDOW_BYTES >> settings.page_shift) - 1)
		return;
	slot->before = kernel__word(entry->slot - 8);
	slot->after = kernel__word(entry->slot + 8);
	if (!slot->before || !slot->after)
		slot->entry = entry->slot;
}

/*
 * The commonest fault maps one page, and leaves the entries next to it as they were. Fault-around
 * could pass over an empty one whose page is not cached: what it maps beyond is not attributed.
 */
INLINE bool fault_slot__mapped_no_sample(const struct fault_slot *slot)
{
	return slot->entry && kernel__word(slot->entry - 8) == slot->before &&
	       kernel__word(slot->entry + 8) == slot->after;
}

/*
 * The blocks of a window that are in one piece with the page of `address`, whose entry is `own`.
 * Other threads fault in the same window, but an anonymous fault maps only one folio.
 */
VERIFIED_ONCE int window__same_folio(__u64 entries, __u64 own, __u64 address, __u64 seed)
{
	__u64 hash = window__hash(address, seed), page = 1ULL << settings.page_shift;
	__u64 others = 0;

	for (__u32 block = 0; block < WINDOW_BLOCKS; block++) {
		__u64 offset = window__sampled_offset(hash, block) & -page;
		__u64 apart =
			(entry__physical(window__entry(entries, offset)) - entry__physical(own)) ^
			(offset - (address % WINDOW_BYTES & -page));

		/* 1 unless it is 0, without a branch for the verifier to follow. */
		apart |= -apart;
		barrier_var(apart);
		apart >>= 63;
		barrier_var(apart);
		others |= apart << block;
	}
	return (int)(ALL_BLOCKS & ~others);
}

/* Narrows `touch` to what this fault has mapped. Returns its kind, or MEMORY_KINDS for nothing. */
VERIFIED_ONCE_IF_ABLE int touch__bound(struct touch *touch, struct vma_search *search,
				       const struct table_entry *entry, __u64 address)
{
	enum memory_kind kind;
	__u64 size;

	if (!touch || !search || !entry || vma__find(search, address) != REASON_NONE)
		return MEMORY_KINDS;
	kind = file__memory_kind(search->file,
				 !(search->flags & VM_MAYSHARE) && ENTRY_IS_WRITABLE(entry->value));
	size = table_entry__is_huge(entry) ? 1ULL << entry->shift : WINDOW_BYTES;
	touch->start = address & -size;
	touch->end = touch->start + size;
	touch__keep_within(touch, search);
	if (kind != MEMORY_ANONYMOUS)
		return kind;
	touch->is_written = ENTRY_IS_DIRTY(entry->value);
	if (!table_entry__is_huge(entry)) {
		touch->blocks &= window__same_folio(window__entries(entry, address), entry->value,
						    address, touch->space);
	} else if (!ENTRY_IS_WRITABLE(entry->value) && !touch->is_written) {
		if (search->flags & VM_WRITE)
			huge_zero_page = entry__physical(entry->value);
		return MEMORY_KINDS;
	}
	return touch->blocks ? kind : MEMORY_KINDS;
}

/* Returns as touch__stage, or 0 if no sampled page has appeared. */
VERIFIED_ONCE int fault__stage(__u64 address, __u32 were_resident, __u64 space_id)
{
	struct task_struct *task = task__current();
	__u64 mm = READ_FIELD(struct task_struct, task, mm);
	struct table_entry entry;
	struct touch touch = { .space = space_id };
	struct walker *walker;
	struct space *space;
	int kind;

	page_table__find(&entry, READ_FIELD(struct mm_struct, mm, pgd), address);
	touch.blocks = window__resident(&entry, address, space_id) & ~were_resident;
	if (!touch.blocks)
		return 0;
	walker = rss_walkers__get(WALKER_OF_FAULTS);
	space = bpf_map_lookup_elem(&rss_spaces, &mm);
	if (!walker || !space)
		return 0;
	walker->search.mm = mm;
	kind = touch__bound(&touch, &walker->search, &entry, address);
	if (kind == MEMORY_KINDS)
		return 0;
	return touch__stage(&touch, walker, space, kind);
}

/* At PERF_COUNT_SW_PAGE_FAULTS. */
SEC("perf_event")
int note_fault_start(struct fault *fault)
{
	struct task_struct *task = task__current();
	struct table_entry entry;
	const struct space *space = fault__locate(task, fault->address, &entry);
	struct fault_slot *slot = space ? fault_slot__of(task) : NULL;

	if (!slot)
		return 0;
	slot->space = space->id;
	slot->address = fault->address;
	slot->resident = window__resident(&entry, slot->address, slot->space);
	slot->tid = FIELD(task, pid);
	fault_slot__note_neighbours(slot, &entry, slot->address);
	return 0;
}

/* At PERF_COUNT_SW_PAGE_FAULTS_MIN and _MAJ, which come once, when the fault has been served. */
SEC("perf_event")
int note_fault_end(struct fault *fault)
{
	struct task_struct *task = task__current();
	struct fault_slot *slot = fault_slot__of(task);
	struct walker *walker;

	if (!slot || slot->tid != (__u32)FIELD(task, pid) ||
	    (slot->address ^ fault->address) >> settings.page_shift)
		return 0;
	slot->tid = 0;
	if (likely(fault_slot__mapped_no_sample(slot)))
		return 0;
	walker = touch__begin_sample(WALKER_OF_FAULTS,
				     fault__stage(fault->address, slot->resident, slot->space));
	if (!walker)
		return 0;
	fault__add_frames(fault, walker, task, TOUCH_WORDS);
	sample__send(walker);
	return 0;
}
