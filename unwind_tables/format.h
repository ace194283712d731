/*
 * The compiled form of a binary's unwind rules, shared by the compiler, the host and BPF.
 *
 * A table is one run of bytes with four arrays:
 *
 *	index		u32 for each page of code and one more: the page's first cell
 *	cells		u16, by ascending file offset: an offset in the page, and a digit of 6 bits
 *	shortcuts	struct unwind_shortcut for each rule
 *	rules		struct unwind_rule for each rule, the most used first
 *
 * A row is an offset and a rule's number, and holds until the next one, across pages. It takes one,
 * two or four cells, which all have its offset. The digit D of its last cell says which:
 *
 *	D < 56		the number is D; nine rows in ten are such
 *	56 <= D < 63	it is (D - 56) * 64 + the digit before
 *	D = 63		it is the three digits before, the highest first
 *
 * Four cells of 0 come before the first page. Rule 0 is UNWIND_NONE, for the gaps.
 */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#include <stdbool.h>
#endif

#define UNWIND_PAGE_SHIFT 10
#define UNWIND_PAGE_SIZE (1U << UNWIND_PAGE_SHIFT)
#define UNWIND_DIGIT_BITS (16 - UNWIND_PAGE_SHIFT)
#define UNWIND_DIGITS (1U << UNWIND_DIGIT_BITS)
#define UNWIND_ONE_CELL_RULES 56U
#define UNWIND_FOUR_CELLS (UNWIND_DIGITS - 1)
#define UNWIND_TWO_CELL_RULES ((UNWIND_FOUR_CELLS - UNWIND_ONE_CELL_RULES) * UNWIND_DIGITS)
#define UNWIND_MAX_RULES (1U << 3 * UNWIND_DIGIT_BITS)
#define UNWIND_MAX_ROW_CELLS 4

#define UNWIND_CELL(offset, digit) ((__u16)((offset) << UNWIND_DIGIT_BITS | (digit)))
#define UNWIND_CELL_OFFSET(cell) ((__u32)(cell) >> UNWIND_DIGIT_BITS)
#define UNWIND_CELL_DIGIT(cell) ((cell) & (UNWIND_DIGITS - 1))

/* Where a table's arrays are, in bytes from its start. The index is at 0. */
struct unwind_layout {
	__u32 first_page; /* a file offset >> UNWIND_PAGE_SHIFT; code lies in the first 4 GiB */
	__u32 page_count;
	__u32 cells;
	__u32 shortcuts; /* a multiple of 8 */
	__u32 rules;     /* a multiple of 8 */
};

enum unwind_kind {
	UNWIND_NONE,        /* no rule covers the address */
	UNWIND_UNSUPPORTED, /* there is a rule, which this format cannot express */
	UNWIND_ROOT,        /* the outermost frame */
	UNWIND_SIGNAL,      /* a signal trampoline: the kernel's signal frame is at sp */
	UNWIND_GENERAL,     /* the fields of struct unwind_rule say what to do */
	UNWIND_FROM_SP,     /* in shortcuts only: the CFA is sp + cfa_slots */
	UNWIND_FROM_FP,     /* in shortcuts only: the CFA is the frame pointer + cfa_slots */
};

/* Registers go by their DWARF numbers, all below this. */
#define UNWIND_REGISTERS 32

/* Where a caller's register is: 2 bits say how, 6 give a base and 24 a signed offset. */
enum unwind_how {
	UNWIND_SAME,      /* unchanged; the whole location is 0 */
	UNWIND_UNDEFINED, /* lost */
	UNWIND_AT,        /* in memory at base + offset */
	UNWIND_IS,        /* base + offset itself */
};

#define UNWIND_BASE_CFA UNWIND_REGISTERS /* other bases are the callee's registers */
#define UNWIND_MAX_OFFSET ((1 << 23) - 1)

#define UNWIND_LOCATION(how, base, offset) ((__u32)(offset) << 8 | (__u32)(base) << 2 | (how))
#define UNWIND_HOW(location) ((location)&3)
#define UNWIND_BASE(location) ((location) >> 2 & 63)
#define UNWIND_OFFSET(location) ((__s32)(location) >> 8)

/* The slots of unwind_rule.saved. */
enum {
	UNWIND_SLOT_RA, /* never UNWIND_SAME: a leaf on arm64 has UNWIND_IS x30 + 0 */
	UNWIND_SLOT_SP, /* UNWIND_SAME means the CFA */
	UNWIND_SLOT_FP,
	UNWIND_SLOT_OTHERS, /* the other callee-saved registers, in the order below */
	UNWIND_SLOTS = 13,
};

/* The register of a slot from UNWIND_SLOT_OTHERS on: rbx, r12 to r15; x19 to x28. */
#define UNWIND_X86_64_SLOTS 8
#define UNWIND_X86_64_SLOT_REGISTER(slot) ((slot) == UNWIND_SLOT_OTHERS ? 3 : (slot) + 8)
#define UNWIND_ARM64_SLOTS 13
#define UNWIND_ARM64_SLOT_REGISTER(slot) ((slot) + 16)

/* Bits of unwind_rule.cfa_mode. */
#define UNWIND_CFA_SHIFT_MASK 3   /* the index is shifted left by this much */
#define UNWIND_CFA_LOADED_TWICE 1 /* without an index: the loaded word is loaded from in turn */
#define UNWIND_CFA_INDEXED 4
#define UNWIND_CFA_LOADED 8
/* Go's asmcgocall: like a load, of the goroutine's sp from the pair of words saved there. */
#define UNWIND_CFA_GOROUTINE 16
/* The return address was planted by a signal handler, and is the next instruction to run. */
#define UNWIND_CALLER_INTERRUPTED 32
/* Around clone's system call: the frame is a root if register 0 is zero, as in the child. */
#define UNWIND_ROOT_IN_CHILD 64
/* In a loop that copies the stack down: sp replaces cfa_register unless the index is zero. */
#define UNWIND_CFA_SP_IF_INDEX 128

/*
 * CFA = cfa_register + cfa_offset [+ (index_register << shift)], and if UNWIND_CFA_LOADED, the
 * word at that address + cfa_addend. Unused fields are 0, so rules compare as bytes.
 *
 * A caller's frame must lie above its callee's, unless the rule can move to another stack: its
 * CFA is loaded or not based on sp, or it has a location for sp. The step removes arm64's pointer
 * authentication bits from every return address, so no rule has to say which are signed.
 */
struct unwind_rule {
	__u8 kind;
	__u8 cfa_mode;
	__u8 cfa_register;
	__u8 index_register;
	__s32 cfa_offset;
	__s32 cfa_addend;
	__u32 saved[UNWIND_SLOTS];
};

static inline bool unwind_rule__loads_twice(const struct unwind_rule *rule)
{
	return (rule->cfa_mode & (UNWIND_CFA_LOADED_TWICE | UNWIND_CFA_INDEXED)) ==
	       UNWIND_CFA_LOADED_TWICE;
}

/*
 * What most walks need of a rule: its effect on pc, sp and the frame pointer. Offsets count
 * 8-byte slots. A rule that does not fit has the kind UNWIND_GENERAL here.
 */
struct unwind_shortcut {
	__u8 kind;
	__u8 unused;
	__u16 cfa_slots;
	__s16 ra_slot; /* from the CFA; on arm64, 0 if it is still in the link register */
	__s16 fp_slot; /* from the CFA; 0 if the frame pointer is unchanged */
};

_Static_assert(sizeof(struct unwind_rule) == 64, "a rule has no padding");
_Static_assert(sizeof(struct unwind_shortcut) == 8, "a shortcut is one word");

/* The frame record that a frame pointer points to, on both architectures. */
#define UNWIND_FRAME_POINTER_SHORTCUT \
	((struct unwind_shortcut){    \
		.kind = UNWIND_FROM_FP, .cfa_slots = 2, .ra_slot = -1, .fp_slot = -2 })

/* The code around a pc for which there is no rule; what could not be read is 0. */
#define JIT_CODE_BEFORE 32
#define JIT_CODE_SIZE 96
struct jit_code {
	__u8 bytes[JIT_CODE_SIZE]; /* bytes[JIT_CODE_BEFORE] is at the pc, or the return address */
} __attribute__((aligned(8)));

/* Writes a row's cells, and returns how many they are. */
static inline __u32 unwind_row__write(__u16 *cells, __u32 offset, __u32 rule)
{
	if (rule < UNWIND_ONE_CELL_RULES) {
		cells[0] = UNWIND_CELL(offset, rule);
		return 1;
	}
	if (rule < UNWIND_TWO_CELL_RULES) {
		cells[0] = UNWIND_CELL(offset, rule % UNWIND_DIGITS);
		cells[1] = UNWIND_CELL(offset, UNWIND_ONE_CELL_RULES + rule / UNWIND_DIGITS);
		return 2;
	}
	cells[0] = UNWIND_CELL(offset, rule / UNWIND_DIGITS / UNWIND_DIGITS);
	cells[1] = UNWIND_CELL(offset, rule / UNWIND_DIGITS % UNWIND_DIGITS);
	cells[2] = UNWIND_CELL(offset, rule % UNWIND_DIGITS);
	cells[3] = UNWIND_CELL(offset, UNWIND_FOUR_CELLS);
	return 4;
}

/* The number of the rule of the row that ends in `last`. */
static inline __u32 unwind_row__rule(const __u16 *last)
{
	__u32 digit = UNWIND_CELL_DIGIT(last[0]), high;

	if (digit < UNWIND_ONE_CELL_RULES)
		return digit;
	high = digit - UNWIND_ONE_CELL_RULES;
	if (digit == UNWIND_FOUR_CELLS)
		high = UNWIND_CELL_DIGIT(last[-3]) * UNWIND_DIGITS + UNWIND_CELL_DIGIT(last[-2]);
	return high * UNWIND_DIGITS + UNWIND_CELL_DIGIT(last[-1]);
}

/* It shows the verifier a bound. A page has at most half as many cells. */
#define UNWIND_CELL_MASK (2 * UNWIND_MAX_ROW_CELLS * UNWIND_PAGE_SIZE - 1)

/*
 * Returns the number of the rule for an offset in a page. Its `count` cells follow `before`, the
 * last UNWIND_MAX_ROW_CELLS cells of the earlier pages.
 */
static inline __u32 unwind_cells__search(const __u16 *before, __u32 count, __u32 offset)
{
	const __u16 *cells = before + UNWIND_MAX_ROW_CELLS - 1;
	__u32 limit = UNWIND_CELL(offset, UNWIND_DIGITS - 1);
	__u64 found = 0, left = count + 1;

	for (int turn = 0; turn <= UNWIND_PAGE_SHIFT + 2 && left > 1; turn++) {
		__u64 half = left / 2;
		__u64 cell = cells[(found + half) & UNWIND_CELL_MASK];

		/* Arithmetic: a branch would be mispredicted, and would fork the verifier. */
		found += half & (__u64)((__s64)(cell - limit - 1) >> 63);
		left -= half;
	}
	return unwind_row__rule(&cells[found & UNWIND_CELL_MASK]);
}
