#include "unwind_tables/table.h"

#include <errno.h>

#include "base/heap.h"
#include "base/macros.h"
#include "unwind_tables/cfi/cfi.h"
#include "unwind_tables/cfi/sections.h"
#include "unwind_tables/go/rules.h"
#include "unwind_tables/machine_code/corrections.h"
#include "unwind_tables/machine_code/known_code_scan.h"
#include "unwind_tables/machine_code/machine_code.h"
#include "unwind_tables/table/blob.h"
#include "unwind_tables/v8/builtins.h"

/* The start-up code that the compiler adds to every file has no CFI. */
#define START_UP_CODE_SIZE 288
#define AVERAGE_PADDING 8
/* Machine code is analysed at some 6 MB/s. */
#define LARGEST_GAP_IN_PART (512 * KIB)

struct unwind_table {
	struct unwind_blob blob;
	unsigned int machine;
	size_t charged; /* to ACCOUNT_COMPILING */
};

struct compilation {
	struct unwind_builder *builder;
	const struct elf_file *elf, *debug_elf;
	struct cfi_findings findings;
	bool is_part;
	const uint32_t *offsets;
	size_t offset_count;
};

static int add_eh_frame(struct compilation *compilation)
{
	struct cfi_section section;

	if (!cfi_section__find_eh_frame(compilation->elf, &section))
		return 0;
	return cfi__add_rules(compilation->builder, &section, &compilation->findings);
}

static int add_debug_frame_of(struct compilation *compilation, const struct elf_file *elf)
{
	struct cfi_section section;
	struct address_range gap;
	int err;

	if (!unwind_builder__next_gap(compilation->builder, 0, &gap))
		return 0;
	err = cfi_section__open_debug_frame(elf, &section);
	if (!err)
		err = cfi__add_rules(compilation->builder, &section, &compilation->findings);
	cfi_section__release(&section);
	return err == -ENOENT ? 0 : err;
}

static int add_debug_frame(struct compilation *compilation)
{
	return add_debug_frame_of(compilation, compilation->elf);
}

static int add_debug_file(struct compilation *compilation)
{
	const struct elf_file *debug = compilation->debug_elf;

	if (!debug || !debug->is_64_bit || debug->machine != compilation->elf->machine)
		return 0;
	return add_debug_frame_of(compilation, debug);
}

static int add_known_code(struct compilation *compilation)
{
	int err = known_code_scan__add_rules(compilation->builder, &compilation->findings);

	return err ? err : corrections__add_rules(compilation->builder, &compilation->findings);
}

static bool is_mostly_covered(const struct compilation *compilation)
{
	const struct elf_file *elf = compilation->elf;
	struct address_range gap = {};
	uint64_t code = 0, gaps = 0;

	for (size_t i = 0; i < elf->code_count; i++)
		code += elf->code[i].end - elf->code[i].start;
	while (unwind_builder__next_gap(compilation->builder, gap.end, &gap))
		gaps += gap.end - gap.start;
	return gaps < code / 2;
}

/*
 * Assembly between functions that have CFI gets the same rules alone as in the whole file. Where
 * most code has none, as in Haskell's, the analysis of one gap leans on what it saw in the others.
 */
static int choose_part(struct compilation *compilation)
{
	if (compilation->is_part)
		unwind_builder__keep_gaps(compilation->builder, compilation->offsets,
					  is_mostly_covered(compilation) ? compilation->offset_count
									 : 0,
					  LARGEST_GAP_IN_PART);
	return 0;
}

/* In order. A source has one of the two functions. */
static const struct pass {
	int (*add_rules)(struct unwind_builder *builder);
	int (*run)(struct compilation *compilation);
	enum unwind_source source;
	bool corrects;
} passes[] = {
	{ .add_rules = go_rules__add_rules, .source = UNWIND_SOURCE_GO },
	{ .run = add_eh_frame, .source = UNWIND_SOURCE_EH_FRAME },
	{ .run = add_debug_frame, .source = UNWIND_SOURCE_DEBUG_FRAME },
	{ .run = add_debug_file, .source = UNWIND_SOURCE_DEBUG_FRAME },
	{ .run = add_known_code, .source = UNWIND_SOURCE_SYNTHETIC, .corrects = true },
	{ .add_rules = corrections__add_entry, .source = UNWIND_SOURCE_SYNTHETIC },
	{ .run = choose_part },
	{ .add_rules = v8_builtins__add_rules, .source = UNWIND_SOURCE_MACHINE_CODE },
	{ .add_rules = machine_code__add_rules, .source = UNWIND_SOURCE_MACHINE_CODE },
};

static int run_pass(struct compilation *compilation, const struct pass *pass)
{
	struct unwind_builder *builder = compilation->builder;
	int err = pass->run ? pass->run(compilation) : pass->add_rules(builder);

	if (err)
		return err;
	elf_file__trim_pages(compilation->elf);
	return pass->corrects ? unwind_builder__end_correction(builder, pass->source)
			      : unwind_builder__end_pass(builder, pass->source);
}

static int check_file(const struct elf_file *elf)
{
	if (!elf->is_64_bit)
		return -EPROTONOSUPPORT;
	if (elf->lost_program_headers)
		return -ENOEXEC;
	if (!unwind_arch__find(elf->machine))
		return -EOPNOTSUPP;
	return elf->code_count ? 0 : -ENODATA;
}

static int compile(struct compilation *compilation, struct unwind_table *table)
{
	const struct elf_file *elf = compilation->elf;
	int err = check_file(elf) ?: unwind_builder__new(elf, &compilation->builder);

	table->machine = elf->machine;
	for (size_t i = 0; i < ARRAY_SIZE(passes) && !err; i++)
		err = run_pass(compilation, &passes[i]);
	if (!err)
		err = unwind_builder__finish(compilation->builder, &table->blob);
	table->blob.stats.malformed_entries = compilation->findings.malformed;
	return err;
}

static int new_table(struct compilation *compilation, struct unwind_table **out)
{
	struct unwind_table *table = calloc(1, sizeof(*table));
	int err;

	if (!table)
		return -ENOMEM;
	heap__begin_charge(ACCOUNT_COMPILING);
	err = compile(compilation, table);
	unwind_builder__free(compilation->builder);
	cfi_findings__release(&compilation->findings);
	err = heap__end_charge(&table->charged) ?: err;
	if (err)
		unwind_table__free(table);
	else
		*out = table;
	return err;
}

int unwind_table__new(const struct elf_file *elf, const struct elf_file *debug_elf,
		      struct unwind_table **out)
{
	return new_table(&(struct compilation){ .elf = elf, .debug_elf = debug_elf }, out);
}

int unwind_table__new_part(const struct elf_file *elf, const uint32_t *offsets, size_t count,
			   struct unwind_table **out)
{
	return new_table(
		&(struct compilation){
			.elf = elf, .is_part = true, .offsets = offsets, .offset_count = count },
		out);
}

void unwind_table__free(struct unwind_table *table)
{
	if (!table)
		return;
	free(table->blob.bytes);
	ledger__give_back(ACCOUNT_COMPILING, table->charged);
	free(table);
}

const char *unwind_table__strerror(int err)
{
	switch (err) {
	case -ENOEXEC:
		return "it is not a well-formed ELF file";
	case -EPROTONOSUPPORT:
		return "it is a 32-bit file, and only 64-bit code is unwound";
	case -EOPNOTSUPP:
		return "it is for neither x86-64 nor little-endian arm64";
	case -ENODATA:
		return "it has no code to load; give a program or a shared library";
	case -E2BIG:
		return "it is over the limits on code size, rows or rules";
	default:
		return strerror(-err);
	}
}

static uint64_t bytes_with_eh_frame(const struct elf_file *elf)
{
	struct cfi_section section;
	struct cfi_entries entries;
	struct cfi_fde fde;
	uint64_t bytes = 0;

	if (!cfi_section__find_eh_frame(elf, &section))
		return 0;
	cfi_entries__init(&entries, &section);
	while (cfi_entries__next(&entries, &fde))
		bytes += (uint32_t)(fde.range.end - fde.range.start) + (uint64_t)AVERAGE_PADDING;
	return bytes;
}

bool unwind_table__wants_debug_file(const struct elf_file *elf)
{
	uint64_t code = 0;

	if (!elf->is_64_bit || elf_file__nonempty_section(elf, ".debug_frame") ||
	    elf_file__nonempty_section(elf, ".go.buildinfo"))
		return false;
	for (size_t i = 0; i < elf->code_count; i++)
		code += elf->code[i].end - elf->code[i].start;
	return code - code / 16 > bytes_with_eh_frame(elf) + START_UP_CODE_SIZE;
}

const void *unwind_table__blob(const struct unwind_table *table, size_t *size)
{
	*size = table->blob.size;
	return table->blob.bytes;
}

const struct unwind_layout *unwind_table__layout(const struct unwind_table *table)
{
	return &table->blob.layout;
}

const struct unwind_table_stats *unwind_table__stats(const struct unwind_table *table)
{
	return &table->blob.stats;
}

unsigned int unwind_table__machine(const struct unwind_table *table)
{
	return table->machine;
}

static const uint32_t *index_of(const struct unwind_table *table)
{
	return (const uint32_t *)table->blob.bytes;
}

static const uint16_t *cells_of(const struct unwind_table *table)
{
	return (const uint16_t *)(table->blob.bytes + table->blob.layout.cells);
}

static const struct unwind_rule *rule_by_number(const struct unwind_table *table, uint32_t number)
{
	return (const struct unwind_rule *)(table->blob.bytes + table->blob.layout.rules) + number;
}

static uint32_t rule_number_at(const struct unwind_table *table, uint64_t offset)
{
	const struct unwind_layout *layout = &table->blob.layout;
	uint64_t page = (offset >> UNWIND_PAGE_SHIFT) - layout->first_page;
	const uint32_t *index = index_of(table);

	if (page >= layout->page_count)
		return 0;
	return unwind_cells__search(cells_of(table) + index[page] - UNWIND_MAX_ROW_CELLS,
				    index[page + 1] - index[page], offset % UNWIND_PAGE_SIZE);
}

const struct unwind_rule *unwind_table__lookup(const struct unwind_table *table, uint64_t offset)
{
	uint32_t number = rule_number_at(table, offset);

	return number ? rule_by_number(table, number) : NULL;
}

struct unwind_shortcut unwind_table__shortcut(const struct unwind_table *table, uint64_t offset)
{
	const struct unwind_shortcut *shortcuts =
		(const struct unwind_shortcut *)(table->blob.bytes + table->blob.layout.shortcuts);

	return shortcuts[rule_number_at(table, offset)];
}

struct cell_cursor {
	uint32_t page;
	uint32_t cell;
};

/* The file offset of the cursor's cell; past the last, the table's end. */
static uint64_t cell_offset(const struct unwind_table *table, struct cell_cursor *cursor)
{
	const struct unwind_layout *layout = &table->blob.layout;
	const uint32_t *index = index_of(table);
	uint32_t in_page = 0;

	while (cursor->page && cursor->cell < index[cursor->page])
		cursor->page--;
	while (cursor->page < layout->page_count && cursor->cell >= index[cursor->page + 1])
		cursor->page++;
	if (cursor->page < layout->page_count)
		in_page = UNWIND_CELL_OFFSET(cells_of(table)[cursor->cell]);
	return ((uint64_t)layout->first_page + cursor->page) * UNWIND_PAGE_SIZE + in_page;
}

bool unwind_table__next_range(const struct unwind_table *table, uint64_t offset,
			      struct unwind_range *out)
{
	const struct unwind_layout *layout = &table->blob.layout;
	const uint32_t *index = index_of(table);
	uint64_t page = MAX(offset >> UNWIND_PAGE_SHIFT, layout->first_page) - layout->first_page;
	struct cell_cursor cursor = { .page = (uint32_t)page };

	if (page >= layout->page_count)
		return false;
	cursor.cell = index[page] - 1;
	for (out->end = cell_offset(table, &cursor); cursor.cell < index[layout->page_count];) {
		const uint16_t *cell = &cells_of(table)[cursor.cell++];

		out->start = out->end;
		out->end = cell_offset(table, &cursor);
		/* Only a row's last cell has another offset than the next. */
		if (out->end > MAX(out->start, offset) && unwind_row__rule(cell)) {
			out->rule = rule_by_number(table, unwind_row__rule(cell));
			return true;
		}
	}
	return false;
}
