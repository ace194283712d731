#include "user/symbols/debug_info.h"

#include <dwarf.h>
#include <errno.h>
#include <stdio.h>

#include "base/hashmap.h"
#include "base/macros.h"
#include "user/symbols/range_index.h"
#include "user/symbols/residency.h"
#include "user/symbols/split_unit.h"

/* libdw takes about 150 bytes a row while it sorts a line table, and a row is about 4 bytes. */
#define LINE_TABLE_GROWTH 40
/* The padding between two functions. */
#define SMALL_GAP 64
#define MAX_UNIT_RANGES (4 * MIB)

struct loaded_unit {
	struct debug_unit *unit;
	struct split_unit *split;
};

struct debug_info {
	struct debug_info_config config;
	struct debug_sections sections, supplement_sections;
	/* The values are offsets of units' headers. */
	struct range_index unit_ranges;
	bool all_units_indexed;
	struct debug_info_gaps gaps;
	struct split_context split;

	/* Only between a lookup and the next rest. */
	struct dwarf_handle handle, supplement_handle;
	struct hashmap units;
	size_t unit_memory;
	struct residency residency;
	/* How far libdw has got through the units' headers. */
	Dwarf_CU *last_known;
	Dwarf_Off last_known_offset;
};

static void release_pages(struct debug_info *info)
{
	elf_file__release_pages(info->config.elf);
	elf_file__release_pages(info->config.supplement);
	elf_file__release_pages(info->split.package.elf);
}

/* Pages of a large file would stay resident once read, and count against our memory. */
static void limit_residency(void *context)
{
	struct debug_info *info = context;

	if (residency__has_grown(&info->residency, elf_file__size(info->config.elf) +
							   elf_file__size(info->config.supplement) +
							   elf_file__size(info->split.package.elf)))
		release_pages(info);
}

/* Linkers move discarded code to address 0 or 1, or to the top. */
static uint64_t text_start(const struct debug_info *info)
{
	return MAX(info->config.binary->text_start, (uint64_t)2);
}

static void add_unit_range(struct debug_info *info, uint64_t start, uint64_t size, uint64_t unit)
{
	size_t count = info->unit_ranges.ranges.count;
	struct range *last = count ? &info->unit_ranges.ranges.items[count - 1] : NULL;

	if (!size || start < text_start(info) || start >= info->config.binary->text_end ||
	    unit > UINT32_MAX)
		return;
	/* With a section for each function, as in Rust, each has a range of its own. */
	if (last && last->value == unit && start - (last->start + last->size) < SMALL_GAP)
		last->size = MIN(start - last->start + size, UINT32_MAX);
	else if (count < MIN(MAX_UNIT_RANGES, info->config.limit / sizeof(*last)))
		range_index__add(&info->unit_ranges, start, size, unit);
}

/* Takes the data of one entry of a section from after its length. */
static struct bytes next_entry(struct cursor *section, size_t *offset_size)
{
	uint64_t length = cursor__uint(section, 4);

	*offset_size = length == UINT32_MAX ? 8 : 4;
	return cursor__bytes(section, length == UINT32_MAX ? cursor__uint(section, 8) : length);
}

/* dwarf_getaranges() would read the header of every unit, and gives up at the first flaw. */
static void index_by_aranges(struct debug_info *info)
{
	struct cursor section = cursor__at(info->sections.bytes[DEBUG_ARANGES], 0);

	while (cursor__left(&section)) {
		size_t offset_size, length_size;
		struct cursor set = cursor__at(next_entry(&section, &offset_size), 2);
		uint64_t unit = cursor__uint(&set, offset_size);
		size_t word = cursor__byte(&set);

		if ((word != 4 && word != 8) || cursor__byte(&set))
			continue;
		limit_residency(info);
		length_size = offset_size == 8 ? 12 : 4;
		cursor__skip(&set, -(length_size + set.position) % (2 * word));
		while (cursor__left(&set) >= 2 * word) {
			uint64_t start = cursor__uint(&set, word);

			add_unit_range(info, start, cursor__uint(&set, word), unit);
		}
	}
	range_index__sort(&info->unit_ranges);
}

static Dwarf_Off header_offset(Dwarf_Die *root)
{
	return dwarf_dieoffset(root) - dwarf_cuoffset(root);
}

/* clang writes no .debug_aranges, so a binary may have them for some of its units or for none. */
static void index_all_units(struct debug_info *info)
{
	size_t ranges_left = MAX_UNIT_RANGES;
	Dwarf_CU *unit = NULL;
	Dwarf_Die root;

	info->all_units_indexed = true;
	while (!dwarf_get_units(info->handle.dwarf, unit, &unit, NULL, NULL, &root, NULL)) {
		Dwarf_Addr base, start, end;
		ptrdiff_t next = 0;

		limit_residency(info);
		while (root.cu && ranges_left &&
		       (next = dwarf_ranges(&root, next, &base, &start, &end)) > 0) {
			if (start < end)
				add_unit_range(info, start, end - start, header_offset(&root));
			ranges_left--;
		}
	}
	range_index__sort(&info->unit_ranges);
}

int debug_info__open(const struct debug_info_config *config, struct debug_info **out)
{
	struct debug_info *info = calloc(1, sizeof(*info));
	int err;

	if (!info)
		return -ENOMEM;
	info->config = *config;
	info->units = HASHMAP(uint32_t, struct loaded_unit);
	info->split = (struct split_context){ .search = config->search,
					      .skeletons = &info->sections,
					      .limit = config->limit };
	err = debug_sections__load(&info->sections, config->elf, false, config->limit);
	if (!err && config->supplement)
		err = debug_sections__load(&info->supplement_sections, config->supplement, false,
					   config->limit - info->sections.memory);
	if (err) {
		debug_info__free(info);
		return err;
	}
	index_by_aranges(info);
	*out = info;
	return 0;
}

void debug_info__rest(struct debug_info *info)
{
	if (!info || !info->handle.dwarf)
		return;
	hashmap__for_each(&info->units, struct loaded_unit, loaded) {
		debug_unit__free(loaded->unit);
		if (loaded->split)
			split_unit__close(loaded->split);
		free(loaded->split);
	}
	hashmap__free(&info->units);
	dwarf_handle__close(&info->handle);
	dwarf_handle__close(&info->supplement_handle);
	info->unit_memory = 0;
	info->last_known = NULL;
	release_pages(info);
}

void debug_info__free(struct debug_info *info)
{
	if (!info)
		return;
	debug_info__rest(info);
	split_file__close(&info->split.package);
	debug_sections__free(&info->sections);
	debug_sections__free(&info->supplement_sections);
	vector__free(&info->unit_ranges.ranges);
	free(info);
}

static bool wake(struct debug_info *info)
{
	if (info->handle.dwarf)
		return true;
	if (dwarf_handle__open(&info->handle, info->sections.bytes))
		return false;
	if (info->config.supplement &&
	    !dwarf_handle__open(&info->supplement_handle, info->supplement_sections.bytes))
		dwarf_setalt(info->handle.dwarf, info->supplement_handle.dwarf);
	return true;
}

/* libdw would go through the headers before this one by itself, and leave their pages resident. */
static bool find_root(struct debug_info *info, Dwarf_Off offset, Dwarf_Die *root)
{
	Dwarf *dwarf = info->handle.dwarf;
	size_t header_size;
	Dwarf_Off next;

	while ((!info->last_known || info->last_known_offset < offset) &&
	       !dwarf_get_units(dwarf, info->last_known, &info->last_known, NULL, NULL, root,
				NULL)) {
		info->last_known_offset = root->cu ? header_offset(root) : 0;
		limit_residency(info);
	}
	if (dwarf_nextcu(dwarf, offset, &next, &header_size, NULL, NULL, NULL))
		return false;
	limit_residency(info);
	return dwarf_offdie(dwarf, offset + header_size, root) && header_offset(root) == offset;
}

static bool line_table_fits(struct debug_info *info, Dwarf_Die *root)
{
	Dwarf_Attribute attribute;
	struct cursor section;
	Dwarf_Word offset;
	size_t offset_size;

	if (dwarf_formudata(dwarf_attr(root, DW_AT_stmt_list, &attribute), &offset))
		return false;
	section = cursor__at(info->sections.bytes[DEBUG_LINE], offset);
	if (next_entry(&section, &offset_size).size <= info->config.limit / LINE_TABLE_GROWTH * 2)
		return true;
	info->gaps.line_table_too_large = true;
	return false;
}

static struct split_unit *open_split(struct debug_info *info, struct debug_unit_source *source)
{
	const char *name = split_unit__name(&source->root);
	struct split_unit *split = name ? malloc(sizeof(*split)) : NULL;
	char *missing = info->gaps.missing_split_file;

	if (!split)
		return NULL;
	if (split_unit__open(split, &info->split, &source->root)) {
		if (!missing[0])
			snprintf(missing, sizeof(info->gaps.missing_split_file), "%s", name);
		free(split);
		return NULL;
	}
	source->split = true;
	source->functions = split->root;
	source->info = split->bytes[DEBUG_INFO];
	source->range_lists = split->bytes[DEBUG_RNGLISTS];
	limit_residency(info);
	if (split->object.elf)
		info->unit_memory += split->object.sections.memory + split->object.elf->bytes.size +
				     elf_file__memory(split->object.elf);
	return split;
}

static void load_unit(struct debug_info *info, Dwarf_Off offset, struct loaded_unit *loaded)
{
	struct debug_unit_source source = {
		.info = info->sections.bytes[DEBUG_INFO],
		.text_start = text_start(info),
		.text_end = info->config.binary->text_end,
		.between_reads = limit_residency,
		.context = info,
	};

	if (!find_root(info, offset, &source.root))
		return;
	source.functions = source.root;
	source.read_lines = line_table_fits(info, &source.root);
	loaded->split = open_split(info, &source);
	loaded->unit = debug_unit__load(&source);
	if (loaded->unit)
		info->unit_memory += debug_unit__memory(loaded->unit);
}

static struct debug_unit *unit_at(struct debug_info *info, uint64_t address)
{
	const struct range *range = range_index__find(&info->unit_ranges, address);
	struct loaded_unit *loaded;

	if (!range && !info->all_units_indexed && wake(info)) {
		index_all_units(info);
		range = range_index__find(&info->unit_ranges, address);
	}
	if (!range)
		return NULL;
	loaded = hashmap__find(&info->units, &range->value);
	if (loaded)
		return loaded->unit;
	if (info->unit_memory > info->config.limit / 2)
		debug_info__rest(info);
	loaded = wake(info) ? hashmap__insert(&info->units, &range->value, NULL) : NULL;
	if (!loaded)
		return NULL;
	load_unit(info, range->value, loaded);
	return loaded->unit;
}

size_t debug_info__lookup(struct debug_info *info, uint64_t address, struct source_frame *frames,
			  size_t capacity)
{
	struct debug_unit *unit = unit_at(info, address);
	size_t count;

	if (!unit)
		return 0;
	info->unit_memory -= debug_unit__memory(unit);
	count = debug_unit__lookup(unit, address, frames, capacity);
	info->unit_memory += debug_unit__memory(unit);
	limit_residency(info);
	return count;
}

void debug_info__probe(struct debug_info *info)
{
	if (!info->unit_ranges.ranges.count)
		unit_at(info, 0);
	if (info->unit_ranges.ranges.count)
		unit_at(info, info->unit_ranges.ranges.items[0].start);
}

size_t debug_info__memory(const struct debug_info *info)
{
	if (!info)
		return 0;
	return sizeof(*info) + info->sections.memory + info->supplement_sections.memory +
	       info->split.package.sections.memory + vector__bytes(&info->unit_ranges.ranges) +
	       info->unit_memory;
}

const struct debug_info_gaps *debug_info__gaps(const struct debug_info *info)
{
	return &info->gaps;
}
