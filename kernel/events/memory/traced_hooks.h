/*
 * Samples a fault by one tracepoint, at its start, on x86-64: merely to be called at its end costs
 * as much as all else. So it foresees which pages the fault may map, and claims the sampled ones
 * that are absent. A claim counts only while the page is resident, and a later fault that may map
 * the page takes it over. A page that was not foreseen is not attributed.
 */
#pragma once

#include "kernel/events/memory/fault.h"
#include "kernel/events/memory/fault_slots.h"
#include "kernel/events/memory/page_cache.h"

#define X86_PF_WRITE 2
#define X86_PF_USER 4

/* The kernel's default. Only debugfs can change it. */
#define FAULT_AROUND_BYTES 65536

/* An absent page's entry has a type in its top five bits. The first types are swap files. */
#define ENTRY_IS_SWAPPED(entry) ((entry) && !ENTRY_HAS_PAGE(entry) && !((entry) >> 63))

/*
 * The commonest fault writes to the page after the thread's last one. If that mapped a single page
 * of the same window, so does this, and only a sampled page matters.
 */
INLINE bool fault__extends_streak(struct task_struct *task, __u64 address, __u64 error_code)
{
	struct fault_slot *slot = fault_slot__of(task);

	if (!slot || slot->tid != (__u32)FIELD(task, pid) || !(error_code & X86_PF_WRITE) ||
	    address >> settings.page_shift != (slot->address >> settings.page_shift) + 1 ||
	    (address ^ slot->address) >= WINDOW_BYTES || address__is_sampled(address, slot->space))
		return false;
	slot->address = address;
	return true;
}

INLINE void fault__begin_streak(__u64 address, __u64 space_id)
{
	struct task_struct *task = task__current();
	struct fault_slot *slot = fault_slot__of(task);

	if (!slot)
		return;
	slot->address = address;
	slot->space = space_id;
	slot->tid = FIELD(task, pid);
}

/* Not if its page is resident, or only being migrated. Huge entries are judged by their VMA. */
INLINE bool table_entry__can_grow(const struct table_entry *entry, bool is_write)
{
	if (table_entry__is_huge(entry))
		return !entry->value || (is_write && !ENTRY_IS_DIRTY(entry->value));
	return !entry->value || ENTRY_IS_SWAPPED(entry->value) ||
	       (ENTRY_HAS_PAGE(entry->value) && ENTRY_IS_SPECIAL(entry->value) && is_write);
}

/* This and the next return the size of the aligned range that the fault may map, or 0. */
INLINE __u64 anonymous_fault__reach(const struct vma_search *vma, const struct table_entry *entry,
				    __u64 address, bool is_write)
{
	__u64 window = address & -WINDOW_BYTES;

	/* A read of a new page maps the zero page. */
	if (!is_write)
		return entry->value ? 1ULL << settings.page_shift : 0;
	if (!table_entry__is_huge(entry))
		return 1ULL << settings.page_shift;
	/* Only a guess: a page that was lazily freed before a fork looks the same. */
	if (!huge_zero_page && entry->value && !vma->file && !ENTRY_IS_WRITABLE(entry->value))
		huge_zero_page = entry__physical(entry->value);
	if (vma->start <= window && vma->end >= window + WINDOW_BYTES &&
	    !(vma->flags & VM_NOHUGEPAGE) && (settings.huge_by_default || vma->flags & VM_HUGEPAGE))
		return WINDOW_BYTES;
	return 1ULL << settings.page_shift;
}

INLINE int vma__cached_page(const struct vma_search *vma, __u64 address)
{
	return page_cache__find(vma->file,
				(address - vma->start + vma->offset) >> settings.page_shift);
}

/*
 * A large folio is mapped whole, and a read maps the cached pages around its own. What is not
 * cached may come in a folio of any size, but shared memory has a huge page only in an empty
 * window.
 */
INLINE __u64 file_fault__reach(const struct vma_search *vma, const struct table_entry *entry,
			       __u64 address, bool is_write, enum memory_kind kind)
{
	__u64 around = address & -FAULT_AROUND_BYTES;
	int own = vma__cached_page(vma, address);

	if (own == CACHED_IN_LARGE_FOLIO ||
	    (own == NOT_CACHED && (kind != MEMORY_SHARED || table_entry__is_huge(entry))))
		return WINDOW_BYTES;
	if (is_write)
		return 1ULL << settings.page_shift;
	/* In a VMA's first part, the kernel begins at its start and goes on as far as usual. */
	if (around < vma->start || (vma__cached_page(vma, around) |
				    vma__cached_page(vma, around + FAULT_AROUND_BYTES - 1)) &
					   CACHED_IN_LARGE_FOLIO)
		return WINDOW_BYTES;
	return FAULT_AROUND_BYTES;
}

/* Sets the touch's range to what the fault may map. Returns its kind, or MEMORY_KINDS for nothing.
 */
VERIFIED_ONCE_IF_ABLE int touch__foresee(struct touch *touch, struct vma_search *vma,
					 const struct table_entry *entry, __u64 address,
					 bool is_write)
{
	enum memory_kind kind;
	enum reason reason;
	__u64 reach;

	if (!touch || !vma || !entry)
		return MEMORY_KINDS;
	reason = vma__find(vma, address);
	/* A stack's mapping has yet to grow over the page. */
	if (reason == REASON_NO_MAPPING) {
		vma->start = address & -(1ULL << settings.page_shift);
		vma->end = vma->start + (1ULL << settings.page_shift);
		vma->flags = VM_WRITE;
		vma->file = 0;
	} else if (reason != REASON_NONE) {
		return MEMORY_KINDS;
	}
	if (vma->flags & (VM_PFNMAP | VM_IO | VM_HUGETLB) || (is_write && !(vma->flags & VM_WRITE)))
		return MEMORY_KINDS;
	kind = file__memory_kind(vma->file, ENTRY_IS_SWAPPED(entry->value) ||
						    (is_write && !(vma->flags & VM_MAYSHARE)));
	reach = kind == MEMORY_ANONYMOUS ? anonymous_fault__reach(vma, entry, address, is_write)
					 : file_fault__reach(vma, entry, address, is_write, kind);
	if (!reach)
		return MEMORY_KINDS;
	if (reach < FAULT_AROUND_BYTES && kind != MEMORY_FILE)
		fault__begin_streak(address, touch->space);
	touch->start = address & -reach;
	touch->end = touch->start + reach;
	touch->is_written = is_write && kind == MEMORY_ANONYMOUS;
	touch__keep_within(touch, vma);
	return kind;
}

/* The absent blocks whose sampled page is in the touch's range, which is within one window. */
VERIFIED_ONCE_IF_ABLE int touch__absent_blocks(const struct touch *touch,
					       const struct table_entry *entry, __u64 address)
{
	__u64 hash, inside = 0;

	if (!touch || !entry)
		return 0;
	hash = window__hash(touch->start, touch->space);
	for (__u32 block = 0; block < WINDOW_BLOCKS; block++) {
		__u64 offset = window__sampled_offset(hash, block) - touch->start % WINDOW_BYTES;
		/* 1 if 0 <= offset < size, without a branch for the verifier to follow. */
		__u64 is_inside = ~offset & (offset - (touch->end - touch->start));

		barrier_var(is_inside);
		inside |= is_inside >> 63 << block;
	}
	return inside ? (int)inside & ~window__resident(entry, address, touch->space) : 0;
}

/* Returns as touch__stage, or 0 if the fault can map no sampled page. */
VERIFIED_ONCE int fault__stage_foreseen(__u64 address, __u64 error_code)
{
	struct task_struct *task = task__current();
	struct touch touch = { .is_foreseen = true };
	bool is_write = error_code & X86_PF_WRITE;
	struct table_entry entry;
	struct space *space = fault__locate(task, address, &entry);
	struct walker *walker;
	int kind;

	/* Such a fault is not served. It may be one of our own reads. */
	if (!space || FIELD(task, pagefault_disabled) || !table_entry__can_grow(&entry, is_write))
		return 0;
	walker = rss_walkers__get(WALKER_OF_FAULTS);
	if (!walker)
		return 0;
	walker->search.mm = READ_FIELD(struct task_struct, task, mm);
	touch.space = space->id;
	touch.locked = mm__locked_mebibytes(walker->search.mm);
	kind = touch__foresee(&touch, &walker->search, &entry, address, is_write);
	if (kind == MEMORY_KINDS)
		return 0;
	touch.blocks = touch__absent_blocks(&touch, &entry, address);
	return touch.blocks ? touch__stage(&touch, walker, space, kind) : 0;
}

/* At page_fault_user and page_fault_kernel. */
SEC("raw_tp")
int trace_fault(__u64 *arguments)
{
	struct task_struct *task = task__current();
	__u64 address = arguments[0], error_code = arguments[2];
	struct walker *walker;

	if (fault__extends_streak(task, address, error_code))
		return 0;
	walker = touch__begin_sample(WALKER_OF_FAULTS, fault__stage_foreseen(address, error_code));
	if (!walker)
		return 0;
	fault__walk(arguments, !(error_code & X86_PF_USER), walker, task, TOUCH_WORDS);
	sample__send(walker);
	return 0;
}
