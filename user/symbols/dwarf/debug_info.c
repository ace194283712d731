#include "user/symbols/dwarf/debug_info.h"

#include <dwarf.h>
#include <errno.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/hashmap.h"
#include "base/heap.h"
#include "base/macros.h"
#include "user/symbols/dwarf/lone_unit.h"
#include "user/symbols/dwarf/split_unit.h"
#include "user/symbols/dwarf/unit_index.h"
#include "user/symbols/residency.h"

/* libdw takes about 150 bytes a row while it sorts a line table, and a row is about 4 bytes. */
#define LINE_TABLE_GROWTH 40
#define MAX_UNIT_RANGES (4 * MIB)
/* Each split unit takes a few of the process's 65,530 mappings. */
#define MAX_LOADED_UNITS 2048
/* For one file in one profile. Reading a whole gigabyte of DWARF takes a fraction of it. */
#define CPU_LIMIT (30 * SECOND)
#define RENEWED_CPU_LIMIT (SECOND / 2)
/* However low the limit, one address may take this much while the process has room for it. */
#define LEAST_FOR_LOOKUP (64 * MIB)
/* libdw cannot be refused memory, so room for it is made this far ahead. */
#define ROOM_AHEAD (512 * KIB)
#define MAX_KEPT_AFTER_TRIM (8 * MIB)

struct loaded_unit {
	struct debug_unit *unit;
	struct split_unit *split;
	struct lone_unit *lone;
};

struct debug_info {
	struct debug_info_config config;
	struct debug_sections sections, supplement_sections;
	struct lone_units *lone_units; /* if set, each unit has a handle of its own */
	struct unit_index unit_index;
	bool all_units_indexed;
	struct debug_info_gaps gaps;
	struct split_context split;

	unsigned int trims_after_use;

	/* These last from a lookup to the next trim, or longer if is_worth_keeping(). */
	struct dwarf_handle handle, supplement_handle;
	struct hashmap units;
	const struct split_unit *last_split;
	size_t unit_memory;
	struct residency residency;
	/* What our calls have allocated since libdw began: by now, and before this lookup. */
	ptrdiff_t allocated, allocated_at_lookup;
	ptrdiff_t room_until; /* a value of `allocated` */
	ptrdiff_t heap_mark;  /* heap__thread_bytes() when `allocated` was last right */
	uint64_t cpu_deadline;
	/*
	 * Most files keep a unit's code together, so a unit is not needed again once we are past
	 * it. Where one is, as after profile-guided ordering, the allowance for units grows by its
	 * size.
	 */
	struct hashmap units_read;
	size_t allowance;
};

static void release_pages(struct debug_info *info)
{
	elf_file__release_pages(info->config.elf);
	elf_file__release_pages(info->config.supplement);
	elf_file__release_pages(info->split.package.elf);
}

static void count_allocations(struct debug_info *info)
{
	ptrdiff_t now = heap__thread_bytes();

	info->allocated += now - info->heap_mark;
	info->heap_mark = now;
}

static bool make_room(struct debug_info *info, size_t bytes)
{
	bool fits;

	count_allocations(info);
	fits = symbol_room__make(&info->config.room, bytes + 2 * ROOM_AHEAD);
	/* What other files have freed for it was not ours. */
	info->heap_mark = heap__thread_bytes();
	info->room_until = info->allocated + (fits ? (ptrdiff_t)(bytes + ROOM_AHEAD) : 0);
	return fits;
}

static bool has_given_up(const struct debug_info *info)
{
	return info->gaps.too_costly || info->gaps.out_of_room;
}

/*
 * Called between reads. Units can share their tables, so a small file can make libdw take any time
 * and memory; and the pages of a large one would stay resident.
 */
static bool may_go_on(void *context)
{
	struct debug_info *info = context;
	struct residency *residency = &info->residency;

	if (has_given_up(info))
		return false;
	count_allocations(info);
	if (info->allocated - info->allocated_at_lookup >
	    (ptrdiff_t)(2 * info->config.limit + LEAST_FOR_LOOKUP))
		info->gaps.too_costly = true;
	else if (info->allocated > info->room_until && !make_room(info, 0))
		info->gaps.out_of_room = true;
	if (!residency__look(residency))
		return !has_given_up(info);
	if (residency__has_grown(residency))
		release_pages(info);
	if (clock__read(CLOCK_THREAD_CPUTIME_ID) > info->cpu_deadline)
		info->gaps.too_costly = true;
	return !has_given_up(info);
}

/*
 * Reads every unit's header, under our limits. Otherwise libdw would read them all in one call
 * that we cannot interrupt, at the first reference to a late unit.
 */
static void visit_units(struct debug_info *info, Dwarf *dwarf, struct unit_index *index)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die root;

	while (may_go_on(info) && !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL))
		if (index && root.cu)
			unit_index__add_unit(index, &root, unit__header_offset(&root));
}

/* NULL if it is damaged, or there is no room for it. */
static struct lone_unit *open_lone(struct debug_info *info, uint64_t offset)
{
	struct lone_unit *lone = NULL;

	if (!make_room(info, lone_units__size_at(info->lone_units, offset)) ||
	    lone_unit__open(info->lone_units, &info->sections, offset, &lone) == -ENOMEM)
		info->gaps.out_of_room = true;
	return lone;
}

/* Opening a unit alone is dear, so those that .debug_aranges has told of are left out. */
static void index_lone_units(struct debug_info *info)
{
	struct hashmap listed = HASHMAP(uint64_t, bool);
	size_t size;

	unit_index__list_units(info->sections.bytes[DEBUG_ARANGES], &listed);
	for (uint64_t offset = 0;
	     may_go_on(info) && (size = lone_units__size_at(info->lone_units, offset));
	     offset += size) {
		struct lone_unit *lone =
			hashmap__find(&listed, &offset) ? NULL : open_lone(info, offset);

		if (lone)
			unit_index__add_unit(&info->unit_index, &lone->root, offset);
		lone_unit__free(lone);
	}
	hashmap__free(&listed);
}

static bool sections_fit(const struct debug_info_config *config)
{
	size_t size = debug_sections__size(config->elf, false, config->limit);

	if (config->supplement)
		size += debug_sections__size(config->supplement, false, config->limit);
	return size <= config->limit && symbol_room__make(&config->room, size);
}

static int load_sections(struct debug_info *info)
{
	const struct debug_info_config *config = &info->config;
	int err;

	if (config->stays_compressed && !config->supplement &&
	    !lone_units__new(config->elf, &info->lone_units))
		return debug_sections__load_without(&info->sections, config->elf,
						    LONE_UNIT_SECTIONS, config->limit);
	err = debug_sections__load(&info->sections, config->elf, false, config->limit);
	if (err || !config->supplement)
		return err;
	return debug_sections__load(&info->supplement_sections, config->supplement, false,
				    config->limit - info->sections.memory);
}

int debug_info__open(const struct debug_info_config *config, struct debug_info **out)
{
	struct debug_info *info;
	int err;

	if (!sections_fit(config))
		return -E2BIG;
	info = calloc(1, sizeof(*info));
	if (!info)
		return -ENOMEM;
	info->config = *config;
	info->units_read = HASHMAP(uint32_t, bool);
	info->units = HASHMAP(uint32_t, struct loaded_unit);
	info->split =
		(struct split_context){ .search = config->search, .skeletons = &info->sections };
	err = load_sections(info);
	if (err) {
		debug_info__free(info);
		return err;
	}
	/* Linkers move discarded code to address 0 or 1, or to the top. */
	info->unit_index =
		(struct unit_index){ .text_start = MAX(config->binary->text_start, (uint64_t)2),
				     .text_end = config->binary->text_end,
				     .ranges_left = MAX_UNIT_RANGES };
	unit_index__add_aranges(&info->unit_index, info->sections.bytes[DEBUG_ARANGES]);
	range_index__sort(&info->unit_index.index);
	*out = info;
	return 0;
}

static void end_libdw(struct debug_info *info)
{
	if (!info->handle.dwarf && !info->units.count)
		return;
	hashmap__for_each(&info->units, struct loaded_unit, loaded) {
		debug_unit__free(loaded->unit);
		if (loaded->split)
			split_unit__close(loaded->split);
		free(loaded->split);
		lone_unit__free(loaded->lone);
	}
	hashmap__free(&info->units);
	info->last_split = NULL;
	dwarf_handle__close(&info->handle);
	dwarf_handle__close(&info->supplement_handle);
	info->unit_memory = 0;
	info->allocated = info->allocated_at_lookup = info->room_until = 0;
	info->heap_mark = heap__thread_bytes();
	release_pages(info);
}

static size_t libdw_memory(const struct debug_info *info)
{
	return (size_t)MAX(info->allocated, 0);
}

/* Keeps libdw's state for a file such as libc, where each profile has new addresses in old units.
 */
static bool is_worth_keeping(const struct debug_info *info)
{
	hashmap__for_each(&info->units, const struct loaded_unit, loaded)
		if (loaded->split)
			return false;
	return (info->trims_after_use > 1 || info->lone_units) && !has_given_up(info) &&
	       libdw_memory(info) <= MIN(MAX_KEPT_AFTER_TRIM, info->config.limit / 4);
}

void debug_info__trim(struct debug_info *info)
{
	if (!info)
		return;
	info->trims_after_use += info->cpu_deadline != 0;
	if (is_worth_keeping(info))
		release_pages(info);
	else
		end_libdw(info);
	hashmap__free(&info->units_read);
	info->cpu_deadline = 0;
	info->room_until = 0;
	/* The index may have been left unfinished. */
	info->all_units_indexed &= !info->gaps.out_of_room;
	info->gaps.out_of_room = false;
}

void debug_info__renew_time(struct debug_info *info)
{
	info->cpu_deadline = clock__read(CLOCK_THREAD_CPUTIME_ID) + RENEWED_CPU_LIMIT;
	info->allowance = MAX(info->allowance, info->config.limit / 2);
}

void debug_info__free(struct debug_info *info)
{
	if (!info)
		return;
	end_libdw(info);
	hashmap__free(&info->units_read);
	split_file__close(&info->split.package);
	lone_units__free(info->lone_units);
	debug_sections__free(&info->sections);
	debug_sections__free(&info->supplement_sections);
	vector__free(&info->unit_index.index.ranges);
	free(info);
}

static bool begin_libdw(struct debug_info *info)
{
	if (info->handle.dwarf || info->lone_units)
		return true;
	if (dwarf_handle__open(&info->handle, info->sections.bytes))
		return false;
	if (info->config.supplement &&
	    !dwarf_handle__open(&info->supplement_handle, info->supplement_sections.bytes))
		dwarf_setalt(info->handle.dwarf, info->supplement_handle.dwarf);
	visit_units(info, info->handle.dwarf, NULL);
	visit_units(info, info->supplement_handle.dwarf, NULL);
	return may_go_on(info);
}

static bool find_root(Dwarf *dwarf, Dwarf_Off offset, Dwarf_Die *root)
{
	size_t header_size;
	Dwarf_Off next;

	return dwarf && !dwarf_nextcu(dwarf, offset, &next, &header_size, NULL, NULL, NULL) &&
	       dwarf_offdie(dwarf, offset + header_size, root) &&
	       unit__header_offset(root) == offset;
}

/* What libdw takes while it reads the unit's lines; 0 if it has none. */
static size_t line_table_cost(const struct bytes *sections, Dwarf_Die *root)
{
	Dwarf_Attribute attribute;
	struct cursor section;
	Dwarf_Word offset;
	size_t offset_size;

	if (dwarf_formudata(dwarf_attr(root, DW_AT_stmt_list, &attribute), &offset))
		return 0;
	section = cursor__at(sections[DEBUG_LINE], offset);
	return cursor__dwarf_entry(&section, &offset_size).size * LINE_TABLE_GROWTH;
}

static bool line_table_fits(struct debug_info *info, const struct bytes *sections, Dwarf_Die *root)
{
	size_t cost = line_table_cost(sections, root);
	bool fits = cost <= 2 * info->config.limit && make_room(info, cost);

	info->gaps.line_table_too_large |= !fits;
	return cost && fits;
}

static struct split_unit *open_split(struct debug_info *info, struct debug_unit_source *source)
{
	const char *name = info->split.search ? split_unit__name(&source->root) : NULL;
	struct split_unit *split = name ? malloc(sizeof(*split)) : NULL;
	char *missing = info->gaps.missing_split_file;

	if (!split)
		return NULL;
	info->split.limit = MIN(info->config.limit, ledger__spare(ACCOUNT_SYMBOLS));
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
	if (split->object.elf)
		info->unit_memory += split->object.sections.memory + split->object.elf->bytes.size +
				     elf_file__memory(split->object.elf);
	return split;
}

static bool find_source(struct debug_info *info, uint32_t offset, struct debug_unit_source *source)
{
	if (!find_root(info->handle.dwarf, offset, &source->root))
		return false;
	source->info = info->sections.bytes[DEBUG_INFO];
	source->read_lines = line_table_fits(info, info->sections.bytes, &source->root);
	return true;
}

static bool find_lone_source(struct debug_info *info, uint32_t offset, struct loaded_unit *loaded,
			     struct debug_unit_source *source)
{
	struct lone_unit *lone = loaded->lone = open_lone(info, offset);

	if (!lone)
		return false;
	if (line_table_fits(info, lone->bytes, &lone->root) && lone_unit__copy_lines(lone)) {
		info->gaps.out_of_room = true;
		return false;
	}
	source->root = lone->root;
	source->info = lone->bytes[DEBUG_INFO];
	source->lines = &lone->lines;
	return true;
}

static void load_unit(struct debug_info *info, uint32_t offset, struct loaded_unit *loaded)
{
	struct debug_unit_source source = {
		.text_start = info->unit_index.text_start,
		.text_end = info->unit_index.text_end,
		.may_go_on = may_go_on,
		.context = info,
	};
	bool first_time;

	if (info->lone_units ? !find_lone_source(info, offset, loaded, &source)
			     : !find_source(info, offset, &source))
		return;
	source.functions = source.root;
	loaded->split = open_split(info, &source);
	loaded->unit = debug_unit__load(&source);
	if (!loaded->unit)
		return;
	info->unit_memory += debug_unit__memory(loaded->unit);
	if (hashmap__insert(&info->units_read, &offset, &first_time) && !first_time)
		info->allowance += debug_unit__memory(loaded->unit);
}

static const struct range *find_unit(struct debug_info *info, uint64_t address)
{
	struct range_index *index = &info->unit_index.index;
	const struct range *range = range_index__find(index, address);

	if (range || info->all_units_indexed || !begin_libdw(info))
		return range;
	/* clang writes no .debug_aranges, so a binary may have them for some units or for none. */
	info->all_units_indexed = true;
	info->unit_index.ranges_left = MAX_UNIT_RANGES;
	if (info->lone_units)
		index_lone_units(info);
	else
		visit_units(info, info->handle.dwarf, &info->unit_index);
	range_index__sort(index);
	return range_index__find(index, address);
}

/* Whether the units that are loaded should go before the one at `offset` is read. */
static bool libdw_is_full(struct debug_info *info, uint32_t offset)
{
	Dwarf_Die root;
	size_t cost = 0;

	/* A unit's lines are seldom over a quarter of its size. */
	if (info->lone_units)
		cost = lone_units__size_at(info->lone_units, offset) * (LINE_TABLE_GROWTH / 4);
	else if (find_root(info->handle.dwarf, offset, &root))
		cost = line_table_cost(info->sections.bytes, &root);
	return info->unit_memory > MIN(info->allowance, info->config.limit / 2) ||
	       info->units.count >= MAX_LOADED_UNITS || libdw_memory(info) > info->config.limit ||
	       !make_room(info, MIN(cost, 2 * info->config.limit));
}

static bool begin_lookup(struct debug_info *info)
{
	if (!info->cpu_deadline) {
		info->cpu_deadline = clock__read(CLOCK_THREAD_CPUTIME_ID) + CPU_LIMIT;
		/* Beginning libdw again costs more, the more units there are. */
		info->allowance = info->unit_memory + info->config.limit / 24 +
				  info->sections.bytes[DEBUG_INFO].size / 16;
	}
	heap__set_counting(true);
	info->heap_mark = heap__thread_bytes();
	info->allocated_at_lookup = info->allocated;
	if (may_go_on(info))
		return true;
	end_libdw(info);
	return false;
}

static void end_lookup(struct debug_info *info)
{
	count_allocations(info);
	heap__set_counting(false);
}

/* Begins a lookup, which the caller ends. */
static struct debug_unit *unit_at(struct debug_info *info, uint64_t address)
{
	const struct range *range = begin_lookup(info) ? find_unit(info, address) : NULL;
	struct loaded_unit *loaded;

	if (!range || has_given_up(info))
		return NULL;
	loaded = hashmap__find(&info->units, &range->value);
	if (!loaded) {
		if (info->units.count && libdw_is_full(info, range->value))
			end_libdw(info);
		if (begin_libdw(info))
			loaded = hashmap__insert(&info->units, &range->value, NULL);
		if (!loaded)
			return NULL;
		load_unit(info, range->value, loaded);
	}
	info->last_split = loaded->split;
	return loaded->unit;
}

size_t debug_info__lookup(struct debug_info *info, uint64_t address, struct source_frame *frames,
			  size_t capacity)
{
	struct debug_unit *unit = unit_at(info, address);
	size_t count = 0;

	if (unit) {
		info->unit_memory -= debug_unit__memory(unit);
		count = debug_unit__lookup(unit, address, frames, capacity);
		info->unit_memory += debug_unit__memory(unit);
	}
	end_lookup(info);
	/* A read that was cut short may have missed frames. */
	return has_given_up(info) ? 0 : count;
}

const char *debug_info__callee(struct debug_info *info, uint64_t return_address)
{
	const struct debug_unit *unit = unit_at(info, return_address - 1);
	const char *name = unit ? debug_unit__callee(unit, return_address) : NULL;

	end_lookup(info);
	return name;
}

void debug_info__probe(struct debug_info *info)
{
	struct source_frame frame;

	if (!info->unit_index.index.ranges.count)
		debug_info__lookup(info, 0, &frame, 1);
	if (info->unit_index.index.ranges.count)
		debug_info__lookup(info, info->unit_index.index.ranges.items[0].start, &frame, 1);
}

bool debug_info__is_packed(const struct debug_info *info)
{
	return info && info->lone_units;
}

bool debug_info__has_changed(const struct debug_info *info)
{
	return info && (elf_file__has_changed(info->split.package.elf) ||
			(info->last_split && elf_file__has_changed(info->last_split->object.elf)));
}

size_t debug_info__memory(const struct debug_info *info)
{
	if (!info)
		return 0;
	return sizeof(*info) + info->sections.memory + info->supplement_sections.memory +
	       info->split.package.sections.memory + vector__bytes(&info->unit_index.index.ranges) +
	       lone_units__memory(info->lone_units) + libdw_memory(info);
}

const struct debug_info_gaps *debug_info__gaps(const struct debug_info *info)
{
	return &info->gaps;
}
