/*
 * Reads the units of a file with compressed DWARF one at a time. libdw is shown a copy of one unit,
 * its abbreviations and its line table, as if the file had no other. So the three largest sections
 * stay compressed, and libdw keeps nothing for the thousands of units that are never sampled.
 */
#pragma once

#include "user/symbols/dwarf/line_table.h"
#include "user/symbols/dwarf/sections.h"

/* The bits of the sections that it holds in place of a struct debug_sections. */
#define LONE_UNIT_SECTIONS (1U << DEBUG_INFO | 1U << DEBUG_ABBREV | 1U << DEBUG_LINE)

struct lone_units;

/*
 * -EOPNOTSUPP if the sections are small or not compressed, or if a unit may refer to another, as
 * after dwz or link-time optimization. Bound the sections' full sizes first.
 */
int lone_units__new(const struct elf_file *elf, struct lone_units **out);
void lone_units__free(struct lone_units *units);
size_t lone_units__memory(const struct lone_units *units);

/* With its header, so that the next unit follows it. 0 if there is no whole unit at `offset`. */
size_t lone_units__size_at(struct lone_units *units, uint64_t offset);

struct lone_unit {
	struct bytes bytes[DEBUG_SECTION_COUNT];
	struct dwarf_handle handle;
	Dwarf_Die root;
	struct line_table lines;
};

/* `shared` has the other sections, and must outlive the unit. Returns 0 or a negative errno. */
int lone_unit__open(struct lone_units *units, const struct debug_sections *shared, uint64_t offset,
		    struct lone_unit **out);
void lone_unit__free(struct lone_unit *unit);

/* Moves its lines from libdw into `lines`, which gives it a new handle and root. */
int lone_unit__copy_lines(struct lone_unit *unit);
