/*
 * Reads an interpreter's objects through its page tables and the kernel's direct map. On x86-64 the
 * helper that reads user memory has to switch SMAP off and on and to stop speculation, which costs
 * several times as much. All that is not a page of ordinary memory is left to that helper.
 *
 * It is only for walks with interrupts off: as in the kernel's get_user_pages_fast, no table is
 * then freed. A page can be, where TLBs are flushed by broadcast, so its entry is read again after
 * a copy.
 */
#pragma once

#include "kernel/page_tables.h"
#include "kernel/walk/walker.h"

#if defined(WITHOUT_RDONLY_CAST) || defined(__TARGET_ARCH_arm64)

#define READS_DIRECTLY false
#define direct__begin(walker, task)
#define direct__copy(walker, copy, size, address) false

#else

#define READS_DIRECTLY true
/* Without these events the verifier skips what only they use. */
#define WALKS_DIRECTLY (settings.events & DIRECT_EVENTS)
#define DIRECT_TABLE_SHIFT 21
#define IN_DIRECT_TABLE ((1ULL << DIRECT_TABLE_SHIFT) - 1)
#define USER_ADDRESS_BITS 47

#define ENTRY_HUGE 0x80
#define ENTRY_FRAME (((1ULL << ENTRY_ADDRESS_BITS) - 1) & -SMALLEST_PAGE)
/* A key of encryption, or a part of a high address. */
#define HIGH_ENTRY_BITS ((1ULL << 52) - (1ULL << ENTRY_ADDRESS_BITS))
/* Those, and present, user, the type of caching, huge and special. */
#define CHECKED_ENTRY_BITS (HIGH_ENTRY_BITS | 0x29d)

INLINE void direct__begin(struct walker *walker, struct task_struct *task)
{
	struct direct_reads *direct = &walker->interpreted.direct;

	direct->root = 0;
	if (!WALKS_DIRECTLY || !ordinary_entry || !walker->has_interrupts_off)
		return;
	direct->root = (__u64)FIELD(FIELD(task, mm), pgd);
	direct->copies = (__u64)walker->stack.window;
	for (int i = 0; i < DIRECT_TABLES; i++)
		direct->tables[i].last = 0;
	if (unlikely(++direct->stamp >= SMALLEST_PAGE)) {
		direct->stamp = 1;
		for (int i = 0; i < DIRECT_PAGES; i++)
			direct->pages[i].tag = 0;
	}
}

INLINE struct direct_table *direct__table(struct walker *walker, __u64 address)
{
	return &walker->interpreted.direct.tables[(address >> DIRECT_TABLE_SHIFT) % DIRECT_TABLES];
}

INLINE bool direct__is_table(__u64 entry)
{
	return ENTRY_IS_TABLE(entry) && !((entry ^ ordinary_entry) & HIGH_ENTRY_BITS);
}

/* Notes the last table on the way to an address. Returns false if there is none of use. */
VERIFIED_ONCE int direct__find_table(struct walker *walker, __u64 address)
{
	__u64 slot, entry, expected = ordinary_entry & CHECKED_ENTRY_BITS;
	__u64 last = address | IN_DIRECT_TABLE;
	struct direct_table *table;

	if (!walker || address >> USER_ADDRESS_BITS)
		return false;
	slot = walker->interpreted.direct.root;
	CLANG_LOOP("unroll")
	for (int shift = 48; shift > DIRECT_TABLE_SHIFT; shift -= 9) {
		if (shift == 48 && table_levels < 5)
			continue;
		entry = kernel__word(slot + (address >> shift) % 512 * 8);
		if (!direct__is_table(entry))
			return false;
		slot = direct_map + (entry & ENTRY_FRAME);
	}
	slot += (address >> DIRECT_TABLE_SHIFT) % 512 * 8;
	entry = kernel__word(slot);
	table = direct__table(walker, address);
	if (direct__is_table(entry))
		*table = (struct direct_table){ direct_map + (entry & ENTRY_FRAME),
						IN_DIRECT_TABLE & -SMALLEST_PAGE, expected, last };
	else
		*table = (struct direct_table){ slot, 0, expected | ENTRY_HUGE, last };
	return true;
}

/* Where a byte is in the direct map, and the entry that says so. */
struct direct_place {
	__u64 address, slot, entry;
};

INLINE bool direct__locate(struct walker *walker, __u64 address, struct direct_place *out)
{
	const struct direct_table *table = direct__table(walker, address);

	if (unlikely(table->last != (address | IN_DIRECT_TABLE)) &&
	    !direct__find_table(walker, address))
		return false;
	out->slot = table->slots + (address & table->mask) / (SMALLEST_PAGE / 8);
	out->entry = kernel__word(out->slot);
	out->address = direct_map + (out->entry & ENTRY_FRAME) +
		       (address & IN_DIRECT_TABLE & ~table->mask);
	return likely((out->entry & CHECKED_ENTRY_BITS) == table->expected);
}

INLINE bool direct_place__holds(const struct direct_place *place)
{
	return likely(kernel__word(place->slot) == place->entry);
}

/* Up to the end of its page; the next one in the direct map must not be touched. */
INLINE __u64 direct__room(__u64 address)
{
	return SMALLEST_PAGE - address % SMALLEST_PAGE;
}

/* 0 if it cannot be read so. */
INLINE __u64 direct__word(struct walker *walker, __u64 address)
{
	struct direct_place place;
	__u64 word;

	if (address % 8 || !direct__locate(walker, address, &place))
		return 0;
	word = kernel__word(place.address);
	return direct_place__holds(&place) ? word : 0;
}

INLINE bool direct__copy_in_page(struct walker *walker, __u64 first_word, __u64 size, __u64 address)
{
	__u64 *to = walker->stack.window + first_word % (WINDOW_SIZE / 8);
	struct direct_place place;

	if (!direct__locate(walker, address, &place))
		return false;
	CLANG_LOOP("clang loop unroll(disable)")
	for (__u64 at = 0; at < OBJECT_ROOM && at < size; at += 8)
		to[at / 8] = kernel__word(place.address + at);
	return direct_place__holds(&place);
}

/* As object__read, but it copies whole words, and may fail where that would not. */
VERIFIED_ONCE int direct__copy(struct walker *walker, __u64 copy, __u64 size, __u64 address)
{
	__u64 room = direct__room(address), first_word = copy * (OBJECT_ROOM / 8);

	if (!WALKS_DIRECTLY || !walker || !walker->interpreted.direct.root ||
	    size - 1 >= OBJECT_ROOM - 1)
		return false;
	if (unlikely(size > room - room % 8)) {
		if (room % 8 || !direct__copy_in_page(walker, first_word + room / 8, size - room,
						      address + room))
			return false;
		size = room;
	}
	return direct__copy_in_page(walker, first_word, size, address);
}

/*
 * Where kernel__word finds a byte; or 0. The page may have been freed since this walk first met it,
 * so check what is read there against what is known.
 */
INLINE __u64 direct__find(struct walker *walker, __u64 address)
{
	struct direct_reads *direct = &walker->interpreted.direct;
	struct direct_page *page = &direct->pages[address / SMALLEST_PAGE % DIRECT_PAGES];
	struct direct_place place;

	if (likely(page->tag == ((address & -SMALLEST_PAGE) | direct->stamp)))
		return address + page->distance;
	if (!direct__locate(walker, address, &place))
		return 0;
	*page = (struct direct_page){ (address & -SMALLEST_PAGE) | direct->stamp,
				      place.address - address };
	return place.address;
}

/* The same for so many bytes, which are whole words. Those in two pages are copied. */
INLINE __u64 direct__view(struct walker *walker, __u64 copy, __u64 size, __u64 address)
{
	if (likely(address % SMALLEST_PAGE + size <= SMALLEST_PAGE))
		return direct__find(walker, address);
	return direct__copy(walker, copy, size, address)
		       ? walker->interpreted.direct.copies + copy * OBJECT_ROOM
		       : 0;
}

#endif
