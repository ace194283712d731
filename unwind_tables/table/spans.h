/*
 * Runs of rows while a table is being built. Sorting, merging and clipping move these, so that a
 * row is written only twice: when it is added, and into the table.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"
#include "unwind_tables/format.h"

/* Until the table is written, a row is one word: an offset in its page, and a rule's id. */
#define ROW_RULE_BITS (32 - UNWIND_PAGE_SHIFT)
#define ROW(offset, rule) ((uint32_t)(offset) << ROW_RULE_BITS | (rule))
#define ROW_OFFSET(row) ((row) >> ROW_RULE_BITS)
#define ROW_RULE(row) ((row) & ((1U << ROW_RULE_BITS) - 1))

/* The file offsets [start, end), all in one page. Clipping may leave rows outside them. */
struct span {
	uint32_t start;
	uint32_t end;
	uint32_t first_row;
	uint16_t row_count;
	uint8_t source;
};

typedef VECTOR(struct span) span_vector;

/* Sorts them, and clips each that overlaps one which starts lower. Returns 0 or -ENOMEM. */
int spans__normalize(span_vector *spans);

/* Both are normalized. Where they overlap, `added` wins if it `replaces`. Returns 0 or -ENOMEM. */
int spans__merge(span_vector *spans, const span_vector *added, bool replaces);

/* The index of the first normalized span that ends after `offset`, or their count. */
size_t spans__find(const span_vector *spans, uint64_t offset);
