/* A copy of one unit's lines and files, in about an eighth of the memory that libdw's take. */
#pragma once

#include <elfutils/libdw.h>

#include "base/vector.h"

struct line_row {
	uint64_t address;
	uint32_t file; /* past the last file if it has none, or if a sequence ends here */
	uint32_t line;
};

/* A zeroed one is empty. */
struct line_table {
	VECTOR(struct line_row) rows;
	VECTOR(size_t) files; /* offsets in `names` */
	VECTOR(char) names;
};

/* It stays empty if libdw cannot read the lines. Returns 0 or -ENOMEM. Free it even then. */
int line_table__copy(struct line_table *table, Dwarf_Die *root);
void line_table__free(struct line_table *table);

/* As dwarf_getsrc_die() and dwarf_filesrc(). */
const struct line_row *line_table__find(const struct line_table *table, uint64_t address);
const char *line_table__file(const struct line_table *table, size_t number);

size_t line_table__memory(const struct line_table *table);
