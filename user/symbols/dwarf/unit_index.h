/* Which compilation unit an address is in. */
#pragma once

#include <elfutils/libdw.h>

#include "base/cursor.h"
#include "base/hashmap.h"
#include "user/symbols/range_index.h"

struct unit_index {
	/* Code outside of this was discarded by the linker. */
	uint64_t text_start, text_end;
	/* How many more ranges may be read. */
	size_t ranges_left;
	/* The values are offsets of units' headers. Sort it after adding. */
	struct range_index index;
};

void unit_index__add_aranges(struct unit_index *units, struct bytes aranges);
/* `offset` is that of the unit's header in the file's .debug_info. */
void unit_index__add_unit(struct unit_index *units, Dwarf_Die *root, uint64_t offset);

/* Fills a map from uint64_t with the offset of each unit that .debug_aranges lists. */
int unit_index__list_units(struct bytes aranges, struct hashmap *offsets);

Dwarf_Off unit__header_offset(Dwarf_Die *root);

/* Takes the data of one entry of a DWARF section from after its length. */
struct bytes cursor__dwarf_entry(struct cursor *section, size_t *offset_size);
