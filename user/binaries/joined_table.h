/* Private to this folder: one table for a file, from its own and those of the files inside it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/hashmap.h"
#include "base/vector.h"
#include "unwind_tables/format.h"

struct unwind_table;

/* The arrays of unwind_tables/format.h. A zeroed one is empty. */
struct joined_table {
	uint32_t first_page;
	VECTOR(uint32_t) index;
	VECTOR(uint16_t) cells;
	VECTOR(struct unwind_shortcut) shortcuts;
	VECTOR(struct unwind_rule) rules;
	struct hashmap numbers; /* of the rules */
};

/*
 * Adds the table of a file that begins at `start`, a multiple of UNWIND_PAGE_SIZE. -EINVAL: its
 * code does not lie past all that was added before. After -ENOMEM it can only be freed.
 */
int joined_table__add(struct joined_table *joined, const struct unwind_table *table,
		      uint32_t start);

/* The caller frees *out. -ENODATA: it is empty. */
int joined_table__write(const struct joined_table *joined, void **out, size_t *size,
			struct unwind_layout *layout);
void joined_table__free(struct joined_table *joined);
