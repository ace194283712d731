#include "user/symbols/dwarf/unit_index.h"

#include <errno.h>

#include "base/macros.h"

/* The padding between two functions. */
#define SMALL_GAP 64
#define MAX_LISTED_UNITS (256 * KIB)

static void add_range(struct unit_index *units, uint64_t start, uint64_t size, uint64_t unit)
{
	size_t count = units->index.ranges.count;
	struct range *last = count ? &units->index.ranges.items[count - 1] : NULL;

	if (!size || start < units->text_start || start >= units->text_end || unit > UINT32_MAX)
		return;
	/* With a section for each function, as in Rust, each has a range of its own. */
	if (last && last->value == unit && start - (last->start + last->size) < SMALL_GAP)
		last->size = MIN(start - last->start + size, UINT32_MAX);
	else
		range_index__add(&units->index, start, size, unit);
}

static bool may_read(struct unit_index *units)
{
	return units->ranges_left && units->ranges_left--;
}

struct bytes cursor__dwarf_entry(struct cursor *section, size_t *offset_size)
{
	uint64_t length = cursor__uint(section, 4);

	*offset_size = length == UINT32_MAX ? 8 : 4;
	return cursor__bytes(section, length == UINT32_MAX ? cursor__uint(section, 8) : length);
}

/* dwarf_getaranges() keeps every range, and gives up at the first flaw. */
void unit_index__add_aranges(struct unit_index *units, struct bytes aranges)
{
	struct cursor section = cursor__at(aranges, 0);

	while (cursor__left(&section) && may_read(units)) {
		size_t offset_size, length_size;
		struct cursor set = cursor__at(cursor__dwarf_entry(&section, &offset_size), 2);
		uint64_t unit = cursor__uint(&set, offset_size);
		size_t word = cursor__byte(&set);

		if ((word != 4 && word != 8) || cursor__byte(&set))
			continue;
		length_size = offset_size == 8 ? 12 : 4;
		cursor__skip(&set, -(length_size + set.position) % (2 * word));
		while (cursor__left(&set) >= 2 * word && may_read(units)) {
			uint64_t start = cursor__uint(&set, word);

			add_range(units, start, cursor__uint(&set, word), unit);
		}
	}
}

int unit_index__list_units(struct bytes aranges, struct hashmap *offsets)
{
	struct cursor section = cursor__at(aranges, 0);

	while (cursor__left(&section) && offsets->count < MAX_LISTED_UNITS) {
		size_t offset_size;
		struct cursor set = cursor__at(cursor__dwarf_entry(&section, &offset_size), 2);
		uint64_t unit = cursor__uint(&set, offset_size);

		if (cursor__left(&set) && !hashmap__insert(offsets, &unit, NULL))
			return -ENOMEM;
	}
	return 0;
}

Dwarf_Off unit__header_offset(Dwarf_Die *root)
{
	return dwarf_dieoffset(root) - dwarf_cuoffset(root);
}

void unit_index__add_unit(struct unit_index *units, Dwarf_Die *root, uint64_t offset)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t next = 0;

	while (may_read(units) && (next = dwarf_ranges(root, next, &base, &start, &end)) > 0)
		if (start < end)
			add_range(units, start, end - start, offset);
}
