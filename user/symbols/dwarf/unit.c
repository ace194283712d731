#include "user/symbols/dwarf/unit.h"

#include <dwarf.h>
#include <stdio.h>

#include "base/hashmap.h"
#include "base/macros.h"
#include "user/symbols/dwarf/line_table.h"
#include "user/symbols/range_index.h"

/* DIEs can share a list, so the size of the file does not bound the work. */
#define MAX_RANGES_PER_WALK (2 * MIB)
#define STEPS_BETWEEN_CHECKS 64
/* Estimates of what libdw allocates, for the memory limit only. */
#define LIBDW_UNIT_BYTES (24 * KIB)
#define LIBDW_ROW_BYTES 64
#define LIBDW_FILE_BYTES 128
#define MAX_ORIGINS 16
#define MAX_KEPT_CALL_RANGES (32 * KIB)
#define NO_CALL UINT32_MAX

/* An inlined call in a function that has been looked at. */
struct call {
	uint32_t die;
	uint32_t parent;
	uint32_t depth;
};

/* A function's part of `call_ranges`. */
struct call_span {
	uint32_t first, end;
};

/* A DIE is kept as its distance from the unit's root. */
struct debug_unit {
	struct debug_unit_source source;
	const uint8_t *end;
	const char *directory;
	Dwarf_Files *files;
	size_t file_count, row_count;
	uint64_t base_address;
	uint16_t version;
	uint8_t offset_size;
	size_t ranges_left;
	struct range_index functions;
	struct hashmap spans; /* by function */
	VECTOR(struct call) calls;
	struct range_index call_ranges;
};

struct walk {
	Dwarf_Die die;
	int64_t depth;
	size_t steps;
};

/*
 * What dwarf_die_addr_die() returns, without its search for the unit, which we know. Callers
 * allocate Dwarf_Die, so its fields are part of libdw's ABI.
 */
static Dwarf_Die die_from_address(const struct debug_unit *unit, uint8_t *address)
{
	return (Dwarf_Die){ .addr = address, .cu = unit->source.functions.cu };
}

static Dwarf_Die die_at(const struct debug_unit *unit, uint32_t distance)
{
	return die_from_address(unit, (uint8_t *)unit->source.functions.addr + distance);
}

static uint32_t distance_of(const struct debug_unit *unit, const Dwarf_Die *die)
{
	return (uint8_t *)die->addr - (uint8_t *)unit->source.functions.addr;
}

/*
 * Moves to the next DIE below where the walk began. Asking a parent for its sibling would read all
 * of its children again, so we step over the zeros that end their lists instead. libdw.h
 * promises that dwarf_siblingof() leaves the address of the first of them in `next`.
 */
static bool walk__next(const struct debug_unit *unit, struct walk *walk)
{
	Dwarf_Die next = {};
	uint8_t *position;

	if (++walk->steps % STEPS_BETWEEN_CHECKS == 0 &&
	    !unit->source.may_go_on(unit->source.context))
		return false;
	if (!dwarf_child(&walk->die, &next)) {
		walk->die = next;
		walk->depth++;
		return true;
	}
	if (dwarf_siblingof(&walk->die, &next) < 0 || !next.addr)
		return false;
	for (position = next.addr; position < unit->end && !*position; position++)
		walk->depth--;
	walk->die = die_from_address(unit, position);
	return walk->depth > 0 && position < unit->end;
}

/* The offset of a split DIE's range list in .debug_rnglists, or 0. */
static ptrdiff_t split_list_offset(const struct debug_unit *unit, Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;
	struct cursor offsets;
	size_t header = unit->offset_size == 8 ? 20 : 12;

	if (dwarf_formudata(dwarf_attr(die, DW_AT_ranges, &attribute), &value))
		return 0;
	if (dwarf_whatform(&attribute) != DW_FORM_rnglistx)
		return (ptrdiff_t)value;
	offsets = cursor__at(unit->source.range_lists, header + value * unit->offset_size);
	return (ptrdiff_t)(header + cursor__uint(&offsets, unit->offset_size));
}

/*
 * A split unit's range lists count from its skeleton's address, which libdw does not know here.
 * dwarf_ranges() takes our base address only when it resumes a list, so we resume this one at its
 * start. That assumes that its position is an offset into the section, which libdw.h does not
 * promise. So it is checked: both ways of starting must lead to the same second position.
 * Returns -1 if not, since no range is better than a wrong one.
 */
static ptrdiff_t split_list_start(const struct debug_unit *unit, Dwarf_Die *die)
{
	ptrdiff_t offset = split_list_offset(unit, die), second;
	Dwarf_Addr base = 0, start, end;

	second = dwarf_ranges(die, 0, &base, &start, &end);
	if (offset < 0 || second != dwarf_ranges(die, offset, &base, &start, &end))
		return -1;
	return offset;
}

static void add_ranges(struct debug_unit *unit, Dwarf_Die *die, struct range_index *index,
		       uint32_t value)
{
	bool from_skeleton = unit->source.split && dwarf_hasattr(die, DW_AT_ranges);
	ptrdiff_t next = from_skeleton && unit->version >= 5 ? split_list_start(unit, die) : 0;
	Dwarf_Addr base = unit->base_address, start, end;

	for (; unit->ranges_left && next >= 0; unit->ranges_left--) {
		uint64_t shift;

		next = dwarf_ranges(die, next, &base, &start, &end);
		if (next <= 0)
			return;
		/* Before DWARF 5 a list may start at offset 0, and has no absolute entries. */
		shift = from_skeleton && unit->version < 5 && !base ? unit->base_address : 0;
		start += shift;
		end += shift;
		if (start < end && start >= unit->source.text_start &&
		    start < unit->source.text_end)
			range_index__add(index, start, end - start, value);
	}
}

static void index_functions(struct debug_unit *unit)
{
	struct walk walk = { .die = unit->source.functions };

	unit->ranges_left = MAX_RANGES_PER_WALK;
	/* Functions are inside namespaces, classes and other functions too. */
	while (walk__next(unit, &walk)) {
		uint32_t distance = distance_of(unit, &walk.die);

		if (dwarf_tag(&walk.die) == DW_TAG_subprogram &&
		    (dwarf_hasattr(&walk.die, DW_AT_low_pc) ||
		     dwarf_hasattr(&walk.die, DW_AT_ranges)))
			add_ranges(unit, &walk.die, &unit->functions, distance);
	}
	range_index__sort(&unit->functions);
}

static bool read_header(struct debug_unit *unit)
{
	Dwarf_Die *root = &unit->source.functions, again;
	Dwarf_Off offset = dwarf_dieoffset(root), next;
	struct bytes info = unit->source.info;

	if (!dwarf_cu_die(root->cu, &again, &unit->version, NULL, NULL, &unit->offset_size, NULL,
			  NULL) ||
	    dwarf_nextcu(dwarf_cu_getdwarf(root->cu), offset - dwarf_cuoffset(root), &next, NULL,
			 NULL, NULL, NULL))
		return false;
	unit->end = info.data + MIN(MIN(next, info.size), offset + UINT32_MAX);
	return (uint8_t *)root->addr < unit->end;
}

struct debug_unit *debug_unit__load(const struct debug_unit_source *source)
{
	struct debug_unit *unit = calloc(1, sizeof(*unit));
	Dwarf_Attribute attribute;
	Dwarf_Lines *rows;
	Dwarf_Die *root;

	if (!unit)
		return NULL;
	unit->source = *source;
	unit->spans = HASHMAP(uint32_t, struct call_span);
	root = &unit->source.root;
	unit->directory = dwarf_formstring(dwarf_attr(root, DW_AT_comp_dir, &attribute));
	dwarf_formaddr(dwarf_attr(root, DW_AT_low_pc, &attribute), &unit->base_address);
	if (!source->read_lines || dwarf_getsrclines(root, &rows, &unit->row_count) ||
	    dwarf_getsrcfiles(root, &unit->files, &unit->file_count))
		unit->files = NULL;
	if (read_header(unit))
		index_functions(unit);
	return unit;
}

void debug_unit__free(struct debug_unit *unit)
{
	if (!unit)
		return;
	vector__free(&unit->functions.ranges);
	hashmap__free(&unit->spans);
	vector__free(&unit->calls);
	vector__free(&unit->call_ranges.ranges);
	free(unit);
}

size_t debug_unit__memory(const struct debug_unit *unit)
{
	size_t lines = unit->source.lines ? line_table__memory(unit->source.lines) : 0;

	return LIBDW_UNIT_BYTES + lines + unit->row_count * LIBDW_ROW_BYTES +
	       unit->file_count * LIBDW_FILE_BYTES + vector__bytes(&unit->functions.ranges) +
	       hashmap__bytes(&unit->spans) + vector__bytes(&unit->calls) +
	       vector__bytes(&unit->call_ranges.ranges);
}

static void read_calls(struct debug_unit *unit, uint32_t function)
{
	struct walk walk = { .die = die_at(unit, function) };
	uint32_t parent = NO_CALL;
	int64_t nested_function = INT64_MAX;

	unit->ranges_left = MAX_RANGES_PER_WALK;
	while (walk__next(unit, &walk) && unit->calls.count < MAX_RANGES_PER_WALK) {
		struct call call = { distance_of(unit, &walk.die), 0, (uint32_t)walk.depth };
		int tag = dwarf_tag(&walk.die);

		while (parent != NO_CALL && unit->calls.items[parent].depth >= call.depth)
			parent = unit->calls.items[parent].parent;
		if (walk.depth > nested_function)
			continue;
		nested_function = tag == DW_TAG_subprogram ? walk.depth : INT64_MAX;
		if (tag != DW_TAG_inlined_subroutine)
			continue;
		call.parent = parent;
		if (vector__push(&unit->calls, call))
			return;
		parent = unit->calls.count - 1;
		add_ranges(unit, &walk.die, &unit->call_ranges, parent);
	}
}

/* An agent meets new addresses in the same functions for hours, so their calls are kept. */
static struct call_span find_calls(struct debug_unit *unit, uint32_t function)
{
	struct call_span span, *kept = hashmap__find(&unit->spans, &function);

	if (kept)
		return *kept;
	if (MAX(unit->calls.count, unit->call_ranges.ranges.count) > MAX_KEPT_CALL_RANGES) {
		hashmap__free(&unit->spans);
		unit->calls.count = unit->call_ranges.ranges.count = 0;
	}
	span.first = (uint32_t)unit->call_ranges.ranges.count;
	read_calls(unit, function);
	span.end = (uint32_t)unit->call_ranges.ranges.count;
	kept = hashmap__insert(&unit->spans, &function, NULL);
	if (kept)
		*kept = span;
	return span;
}

/* Parents come before their children, so the last match is the innermost. */
static uint32_t innermost_call(const struct debug_unit *unit, struct call_span span,
			       uint64_t address)
{
	for (size_t i = span.end; i > span.first; i--) {
		const struct range *range = &unit->call_ranges.ranges.items[i - 1];

		if (address - range->start < range->size)
			return range->value;
	}
	return NO_CALL;
}

static uint32_t number(Dwarf_Attribute *attribute)
{
	Dwarf_Word value;

	return dwarf_formudata(attribute, &value) ? 0 : (uint32_t)value;
}

/* Julia gives a generator's closure the line -1. */
static uint32_t known_line(uint32_t line)
{
	return line <= INT32_MAX ? line : 0;
}

/* Collected from a function's DIE, then from its origins. The first value of each field wins. */
struct description {
	const char *name, *linkage_name;
	uint32_t line;
	Dwarf_Attribute origin, file, object;
};

static int describe(Dwarf_Attribute *attribute, void *context)
{
	struct description *description = context;

	switch (dwarf_whatattr(attribute)) {
	case DW_AT_name:
		description->name = description->name ?: dwarf_formstring(attribute);
		break;
	case DW_AT_linkage_name:
	case DW_AT_MIPS_linkage_name:
		description->linkage_name =
			description->linkage_name ?: dwarf_formstring(attribute);
		break;
	case DW_AT_decl_line:
		description->line = description->line ?: number(attribute);
		break;
	case DW_AT_decl_file:
		if (!description->file.cu)
			description->file = *attribute;
		break;
	case DW_AT_object_pointer:
		description->object = *attribute;
		break;
	case DW_AT_abstract_origin:
	case DW_AT_specification:
		description->origin = *attribute;
		break;
	default:
		break;
	}
	return DWARF_CB_OK;
}

static bool follow(Dwarf_Attribute *reference, Dwarf_Die *die)
{
	Dwarf_Off offset = 0;

	if (reference->form != DW_FORM_ref_sup4 && reference->form != DW_FORM_ref_sup8)
		return reference->cu && dwarf_formref_die(reference, die);
	/* Older versions of libdw, 0.188 among them, look for these in the wrong file. */
	memcpy(&offset, reference->valp, reference->form == DW_FORM_ref_sup4 ? 4 : 8);
	return dwarf_offdie(dwarf_getalt(dwarf_cu_getdwarf(reference->cu)), offset, die);
}

/* GCC gives a lambda's line only to its closure: the type that `this` points to. */
static uint32_t closure_line(Dwarf_Attribute reference)
{
	Dwarf_Die die;

	for (int i = 0; i < MAX_ORIGINS && follow(&reference, &die); i++) {
		if (dwarf_tag(&die) == DW_TAG_structure_type)
			return number(dwarf_attr(&die, DW_AT_decl_line, &reference));
		if (!dwarf_attr(&die, DW_AT_type, &reference))
			break;
	}
	return 0;
}

static const char *file_name(const struct debug_unit *unit, uint32_t number)
{
	if (unit->source.lines)
		return line_table__file(unit->source.lines, number);
	return dwarf_filesrc(unit->files, number, NULL, NULL);
}

static void name_frame(const struct debug_unit *unit, Dwarf_Die die, struct source_frame *frame)
{
	struct description description = {};

	for (int i = 0; i < MAX_ORIGINS && !(description.linkage_name && description.line); i++) {
		description.origin = (Dwarf_Attribute){};
		if (dwarf_getattrs(&die, describe, &description, 0) < 0 ||
		    !follow(&description.origin, &die))
			break;
	}
	frame->name = description.linkage_name;
	/* In C a linkage name is an assembler label, such as glibc's "__GI_free". */
	if (!frame->name || !strncmp(frame->name, "__GI_", 5))
		frame->name = description.name;
	if (!description.line && description.name && !strncmp(description.name, "operator()", 10))
		description.line = closure_line(description.object);
	frame->start_line = known_line(description.line);
	/* The number is one of its own unit's table. */
	if (description.file.cu == unit->source.functions.cu)
		frame->start_file = file_name(unit, number(&description.file));
}

static struct source_frame line_at(struct debug_unit *unit, uint64_t address)
{
	Dwarf_Line *row = unit->files ? dwarf_getsrc_die(&unit->source.root, address) : NULL;
	struct source_frame frame = { .directory = unit->directory };
	const struct line_row *copied =
		unit->source.lines ? line_table__find(unit->source.lines, address) : NULL;
	int line;

	if (copied) {
		frame.file = file_name(unit, copied->file);
		frame.line = known_line(copied->line);
	} else if (row && !dwarf_lineno(row, &line)) {
		frame.file = dwarf_linesrc(row, NULL, NULL);
		frame.line = known_line((uint32_t)line);
	}
	return frame;
}

static struct source_frame call_site(const struct debug_unit *unit, Dwarf_Die *call)
{
	struct source_frame frame = { .directory = unit->directory };
	Dwarf_Attribute attribute;

	if (dwarf_attr(call, DW_AT_call_file, &attribute))
		frame.file = file_name(unit, number(&attribute));
	frame.line = known_line(number(dwarf_attr(call, DW_AT_call_line, &attribute)));
	return frame;
}

size_t debug_unit__lookup(struct debug_unit *unit, uint64_t address, struct source_frame *frames,
			  size_t capacity)
{
	const struct range *function = range_index__find(&unit->functions, address);
	size_t count = 0;

	frames[0] = line_at(unit, address);
	if (!function)
		return frames[0].file ? 1 : 0;
	for (uint32_t call = innermost_call(unit, find_calls(unit, function->value), address);
	     call != NO_CALL; call = unit->calls.items[call].parent) {
		Dwarf_Die die = die_at(unit, unit->calls.items[call].die);

		/* Without room, the outer calls are left out. */
		if (count + 1 < capacity)
			name_frame(unit, die, &frames[count++]);
		frames[count] = call_site(unit, &die);
	}
	name_frame(unit, die_at(unit, function->value), &frames[count]);
	return count + 1;
}

const char *debug_unit__callee(const struct debug_unit *unit, uint64_t return_address)
{
	const struct range *function = range_index__find(&unit->functions, return_address - 1);
	struct source_frame callee = {};
	struct walk walk = {};

	if (!function)
		return NULL;
	walk.die = die_at(unit, function->value);
	while (walk__next(unit, &walk)) {
		int tag = dwarf_tag(&walk.die);
		bool gnu = tag == DW_TAG_GNU_call_site; /* before DWARF 5 */
		Dwarf_Attribute attribute;
		Dwarf_Addr address;
		Dwarf_Die origin;

		if ((tag != DW_TAG_call_site && !gnu) ||
		    dwarf_formaddr(dwarf_attr(&walk.die, gnu ? DW_AT_low_pc : DW_AT_call_return_pc,
					      &attribute),
				   &address) ||
		    address != return_address)
			continue;
		if (dwarf_attr(&walk.die, gnu ? DW_AT_abstract_origin : DW_AT_call_origin,
			       &attribute) &&
		    follow(&attribute, &origin))
			name_frame(unit, origin, &callee);
		break;
	}
	return callee.name;
}

const char *source_frame__path(const struct source_frame *frame, char room[PATH_MAX])
{
	const char *directory = frame->directory;

	/* libdw's word for a file that the line table does not list. */
	if (!frame->file || !strcmp(frame->file, "???"))
		return "";
	/* It has put a relative directory in front already. */
	if (!directory || directory[0] != '/' || frame->file[0] == '/' ||
	    snprintf(room, PATH_MAX, "%s/%s", directory, frame->file) >= PATH_MAX)
		return frame->file;
	return room;
}
