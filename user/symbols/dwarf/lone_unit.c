#include "user/symbols/dwarf/lone_unit.h"

#include <dwarf.h>
#include <errno.h>

#include "base/elf/compression.h"
#include "base/macros.h"
#include "user/symbols/dwarf/packed_section.h"
#include "user/symbols/range_index.h"

#define LEAST_WORTH_PACKING (256 * KIB)
#define LONGEST_LENGTH 12 /* in 64-bit DWARF */

struct lone_units {
	struct packed_section info, abbreviations, lines;
	struct range_index abbreviation_tables;
};

static bool may_leave_unit(uint64_t form)
{
	return form == DW_FORM_ref_addr || form == DW_FORM_ref_sig8 || form == DW_FORM_ref_sup4 ||
	       form == DW_FORM_ref_sup8 || form == DW_FORM_GNU_ref_alt || form == DW_FORM_indirect;
}

/* Steps over one table. False if an attribute in it can refer to another unit. */
static bool is_self_contained(struct cursor *table)
{
	while (cursor__uleb(table)) {
		uint64_t name, form;

		cursor__uleb(table); /* the tag */
		cursor__byte(table); /* whether it has children */
		do {
			name = cursor__uleb(table);
			form = cursor__uleb(table);
			if (form == DW_FORM_implicit_const)
				cursor__sleb(table);
			if (may_leave_unit(form))
				return false;
		} while (name || form);
	}
	return true;
}

static int index_abbreviations(struct range_index *tables, const struct elf_file *elf,
			       const struct elf_section *section)
{
	struct bytes bytes = {};
	int err = compression__decompress(elf, section, &bytes);
	struct cursor cursor = cursor__at(bytes, 0);

	while (!err && cursor__left(&cursor)) {
		size_t start = cursor.position;

		/* A file of empty tables would have an index many times its size. */
		if (!is_self_contained(&cursor) || tables->ranges.count > bytes.size / 8)
			err = -EOPNOTSUPP;
		else
			err = range_index__add(tables, start,
					       bytes.size - cursor__left(&cursor) - start, 0);
	}
	compression__free(bytes);
	return err ?: range_index__sort(tables);
}

static const struct elf_section *compressed_section(const struct elf_file *elf, const char *name)
{
	const struct elf_section *section = elf_file__section(elf, name);

	return section && compression__full_size(elf, section) ? section : NULL;
}

int lone_units__new(const struct elf_file *elf, struct lone_units **out)
{
	const struct elf_section *info = compressed_section(elf, ".debug_info");
	const struct elf_section *abbreviations = compressed_section(elf, ".debug_abbrev");
	const struct elf_section *lines = compressed_section(elf, ".debug_line");
	struct lone_units *units;
	int err;

	if (!info || !abbreviations || !lines ||
	    compression__full_size(elf, info) < LEAST_WORTH_PACKING)
		return -EOPNOTSUPP;
	units = calloc(1, sizeof(*units));
	if (!units)
		return -ENOMEM;
	err = index_abbreviations(&units->abbreviation_tables, elf, abbreviations);
	err = err ?: packed_section__load(&units->abbreviations, elf, abbreviations);
	err = err ?: packed_section__load(&units->info, elf, info);
	err = err ?: packed_section__load(&units->lines, elf, lines);
	elf_file__release_pages(elf);
	if (err)
		lone_units__free(units);
	else
		*out = units;
	return err;
}

void lone_units__free(struct lone_units *units)
{
	if (!units)
		return;
	packed_section__free(&units->info);
	packed_section__free(&units->abbreviations);
	packed_section__free(&units->lines);
	vector__free(&units->abbreviation_tables.ranges);
	free(units);
}

size_t lone_units__memory(const struct lone_units *units)
{
	if (!units)
		return 0;
	return packed_section__memory(&units->info) + packed_section__memory(&units->lines) +
	       packed_section__memory(&units->abbreviations) +
	       vector__bytes(&units->abbreviation_tables.ranges);
}

/* Takes the length that begins a unit or a line table, and gives the size of its offsets. */
static uint64_t take_length(struct cursor *cursor, size_t *offset_size)
{
	uint64_t length = cursor__uint(cursor, 4);

	*offset_size = length == UINT32_MAX ? 8 : 4;
	return length == UINT32_MAX ? cursor__uint(cursor, 8) : length;
}

static size_t entry_size(struct packed_section *section, uint64_t offset)
{
	uint8_t start[LONGEST_LENGTH];
	size_t left = section->size - MIN(offset, section->size), offset_size;
	struct cursor cursor = cursor__at((struct bytes){ start, MIN(left, sizeof(start)) }, 0);
	uint64_t length;

	if (!packed_section__read(section, offset, cursor__left(&cursor), start))
		return 0;
	length = take_length(&cursor, &offset_size);
	return length && length <= left - cursor.position ? cursor.position + length : 0;
}

size_t lone_units__size_at(struct lone_units *units, uint64_t offset)
{
	return entry_size(&units->info, offset);
}

static int copy_part(struct packed_section *section, uint64_t offset, size_t size,
		     struct bytes *out)
{
	uint8_t *copy = size ? malloc(size) : NULL;

	if (!copy || !packed_section__read(section, offset, size, copy)) {
		free(copy);
		return size ? -ENOMEM : -EBADMSG;
	}
	*out = (struct bytes){ copy, size };
	return 0;
}

/* Returns an offset that the copy of the unit holds, and sets it to 0, where its target now is. */
static uint64_t take_offset(const struct lone_unit *unit, size_t position, size_t size)
{
	struct bytes field = bytes__slice(unit->bytes[DEBUG_INFO], position, size);
	uint64_t offset;

	if (!field.size)
		return UINT64_MAX;
	offset = bytes__uint(field, 0, size);
	memset((uint8_t *)field.data, 0, size);
	return offset;
}

static int add_abbreviations(struct lone_unit *unit, struct lone_units *units, size_t *offset_size)
{
	struct cursor header = cursor__at(unit->bytes[DEBUG_INFO], 0);
	const struct range *table;
	uint64_t offset;

	take_length(&header, offset_size);
	/* Since version 5, the unit's type and the size of an address come first. */
	if (cursor__uint(&header, 2) >= 5)
		cursor__skip(&header, 2);
	offset = take_offset(unit, header.position, *offset_size);
	table = range_index__find(&units->abbreviation_tables, offset);
	if (!table)
		return -EBADMSG;
	return copy_part(&units->abbreviations, offset, table->start + table->size - offset,
			 &unit->bytes[DEBUG_ABBREV]);
}

static int begin_libdw(struct lone_unit *unit)
{
	size_t header_size;
	Dwarf_Off next;
	int err;

	dwarf_handle__close(&unit->handle);
	err = dwarf_handle__open(&unit->handle, unit->bytes);
	if (!err && (dwarf_nextcu(unit->handle.dwarf, 0, &next, &header_size, NULL, NULL, NULL) ||
		     !dwarf_offdie(unit->handle.dwarf, header_size, &unit->root)))
		return -EBADMSG;
	return err;
}

/* libdw finds the attribute, and must then begin again to see the section. */
static int add_lines(struct lone_unit *unit, struct lone_units *units, size_t offset_size)
{
	Dwarf_Attribute list;
	uint64_t offset;
	size_t size;

	if (!dwarf_attr(&unit->root, DW_AT_stmt_list, &list))
		return 0;
	if (list.form == DW_FORM_data4 || list.form == DW_FORM_data8)
		offset_size = list.form == DW_FORM_data4 ? 4 : 8;
	else if (list.form != DW_FORM_sec_offset)
		return 0;
	offset = take_offset(unit, list.valp - unit->bytes[DEBUG_INFO].data, offset_size);
	size = entry_size(&units->lines, offset);
	if (!size)
		return 0;
	return copy_part(&units->lines, offset, size, &unit->bytes[DEBUG_LINE])
		       ?: begin_libdw(unit);
}

int lone_unit__open(struct lone_units *units, const struct debug_sections *shared, uint64_t offset,
		    struct lone_unit **out)
{
	struct lone_unit *unit = calloc(1, sizeof(*unit));
	size_t offset_size = 0;
	int err;

	if (!unit)
		return -ENOMEM;
	for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
		if (!(LONE_UNIT_SECTIONS >> i & 1))
			unit->bytes[i] = shared->bytes[i];
	err = copy_part(&units->info, offset, lone_units__size_at(units, offset),
			&unit->bytes[DEBUG_INFO]);
	err = err ?: add_abbreviations(unit, units, &offset_size);
	err = err ?: begin_libdw(unit);
	err = err ?: add_lines(unit, units, offset_size);
	if (err)
		lone_unit__free(unit);
	else
		*out = unit;
	return err;
}

int lone_unit__copy_lines(struct lone_unit *unit)
{
	int err = line_table__copy(&unit->lines, &unit->root);

	dwarf_handle__close(&unit->handle);
	free((void *)unit->bytes[DEBUG_LINE].data);
	unit->bytes[DEBUG_LINE] = (struct bytes){};
	return err ?: begin_libdw(unit);
}

void lone_unit__free(struct lone_unit *unit)
{
	if (!unit)
		return;
	dwarf_handle__close(&unit->handle);
	for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
		if (LONE_UNIT_SECTIONS >> i & 1)
			free((void *)unit->bytes[i].data);
	line_table__free(&unit->lines);
	free(unit);
}
