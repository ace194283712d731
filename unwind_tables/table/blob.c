#include "unwind_tables/table/blob.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"

#define IN_PAGE(offset) ((offset) & (UNWIND_PAGE_SIZE - 1))
#define IN_EACH_CELL UINT64_C(0x0001000100010001)

struct rule_use {
	uint32_t id; /* the builder's */
	uint32_t rows;
};

/* What a rule is in the table. Rows are written from this, so that they need no branch. */
struct rule_code {
	uint64_t cells; /* of a row at offset 0, in the order of memory */
	uint32_t cell_count;
	uint32_t number;
};

struct writer {
	uint32_t *index;
	uint16_t *cells;
	const struct rule_code *codes; /* by id */
	uint32_t first_page;
	uint32_t pages_indexed;
	uint32_t cell_count, row_count;
	uint32_t last_rule;
	uint32_t unsupported_rule, unsupported_rows;
};

static int most_used_first(const void *left, const void *right)
{
	const struct rule_use *a = left, *b = right;

	return COMPARE(b->rows, a->rows) ?: COMPARE(a->id, b->id);
}

/* Gives the lowest numbers to the most used rules, and counts the cells that all rows then take. */
static int number_rules(const struct unwind_blob_parts *parts, struct rule_code *codes,
			size_t *cells)
{
	struct rule_use *uses = calloc(parts->rule_count, sizeof(*uses));

	if (!uses)
		return -ENOMEM;
	for (uint32_t id = 0; id < parts->rule_count; id++)
		uses[id].id = id;
	for (size_t i = 0; i < parts->row_count; i++)
		uses[ROW_RULE(parts->rows[i])].rows++;
	qsort(uses + 1, parts->rule_count - 1, sizeof(*uses), most_used_first);
	for (uint32_t number = 0; number < parts->rule_count; number++) {
		struct rule_code *code = &codes[uses[number].id];
		uint16_t row[UNWIND_MAX_ROW_CELLS] = {};

		code->number = number;
		code->cell_count = unwind_row__write(row, 0, number);
		memcpy(&code->cells, row, sizeof(row));
		*cells += (size_t)uses[number].rows * code->cell_count;
	}
	free(uses);
	return 0;
}

static void index_through(struct writer *writer, uint32_t page)
{
	while (writer->pages_indexed <= page - writer->first_page)
		writer->index[writer->pages_indexed++] = writer->cell_count;
}

/* Each row is stored as four cells, and the next one overwrites those that are not its own. */
static void write_rows(struct writer *writer, const uint32_t *rows, size_t count)
{
	uint16_t *next = writer->cells + writer->cell_count;
	const struct rule_code *codes = writer->codes;

	for (size_t i = 0; i < count; i++) {
		const struct rule_code *code = &codes[ROW_RULE(rows[i])];
		uint64_t cells = code->cells | UNWIND_CELL(ROW_OFFSET(rows[i]), 0) * IN_EACH_CELL;

		memcpy(next, &cells, sizeof(cells));
		next += code->cell_count;
	}
	for (size_t i = 0; writer->unsupported_rule && i < count; i++)
		writer->unsupported_rows += ROW_RULE(rows[i]) == writer->unsupported_rule;
	if (count)
		writer->last_rule = ROW_RULE(rows[count - 1]);
	writer->cell_count = (uint32_t)(next - writer->cells);
	writer->row_count += (uint32_t)count;
}

static void start_row(struct writer *writer, uint32_t offset, uint32_t rule)
{
	index_through(writer, offset >> UNWIND_PAGE_SHIFT);
	if (rule != writer->last_rule)
		write_rows(writer, &(uint32_t){ ROW(IN_PAGE(offset), rule) }, 1);
}

static void write_span(struct writer *writer, const struct span *span, const uint32_t *rows)
{
	const uint32_t *first = rows + span->first_row, *last = first + span->row_count - 1;

	while (first < last && ROW_OFFSET(first[1]) <= IN_PAGE(span->start))
		first++;
	while (last > first && ROW_OFFSET(*last) > IN_PAGE(span->end - 1))
		last--;
	start_row(writer, span->start, ROW_RULE(*first));
	write_rows(writer, first + 1, (size_t)(last - first));
}

/* 0 if there is none. */
static uint32_t find_unsupported_rule(const struct unwind_blob_parts *parts)
{
	for (size_t id = parts->rule_count; id-- > 0;)
		if (unwind_arch__shortcut(parts->arch, &parts->rules[id]).kind ==
		    UNWIND_UNSUPPORTED)
			return (uint32_t)id;
	return 0;
}

/* Returns the number of cells. */
static size_t write_cells(struct unwind_blob *blob, const struct unwind_blob_parts *parts,
			  const struct rule_code *codes)
{
	/* Every page, even the first, has a row before its own. The blob is zeroed. */
	struct writer writer = {
		.index = (uint32_t *)blob->bytes,
		.cells = (uint16_t *)(blob->bytes + blob->layout.cells),
		.codes = codes,
		.first_page = blob->layout.first_page,
		.cell_count = UNWIND_MAX_ROW_CELLS,
		.row_count = 1,
		.unsupported_rule = find_unsupported_rule(parts),
	};
	uint32_t covered = writer.first_page << UNWIND_PAGE_SHIFT;

	for (size_t i = 0; i < parts->spans->count; i++) {
		const struct span *span = &parts->spans->items[i];

		if (span->start > covered)
			start_row(&writer, covered, 0);
		write_span(&writer, span, parts->rows);
		covered = span->end;
		blob->stats.code_bytes[span->source] += span->end - span->start;
	}
	if (IN_PAGE(covered))
		start_row(&writer, covered, 0);
	index_through(&writer, writer.first_page + blob->layout.page_count);
	blob->stats.rows = writer.row_count;
	blob->stats.unsupported_rows = writer.unsupported_rows;
	return writer.cell_count;
}

static void write_rules(struct unwind_blob *blob, const struct unwind_blob_parts *parts,
			const struct rule_code *codes, size_t cell_count)
{
	struct unwind_layout *layout = &blob->layout;
	struct unwind_shortcut *shortcuts;
	struct unwind_rule *rules;

	layout->shortcuts = ROUND_UP(layout->cells + cell_count * sizeof(uint16_t), 8);
	layout->rules = layout->shortcuts + parts->rule_count * sizeof(*shortcuts);
	blob->size = layout->rules + parts->rule_count * sizeof(*rules);
	blob->stats.rules = parts->rule_count;

	shortcuts = (struct unwind_shortcut *)(blob->bytes + layout->shortcuts);
	rules = (struct unwind_rule *)(blob->bytes + layout->rules);
	for (size_t id = 0; id < parts->rule_count; id++) {
		shortcuts[codes[id].number] = unwind_arch__shortcut(parts->arch, &parts->rules[id]);
		rules[codes[id].number] = parts->rules[id];
	}
}

/* One system call costs less than a fault for each page. */
static void populate(uint8_t *bytes, size_t size)
{
	size_t skipped = -(uintptr_t)bytes % (size_t)getpagesize();

	if (size >= 256 * KIB)
		madvise(bytes + skipped, size - skipped, MADV_POPULATE_WRITE);
}

static int write_numbered(struct unwind_blob *blob, const struct unwind_blob_parts *parts,
			  const struct rule_code *codes, size_t cells)
{
	const span_vector *spans = parts->spans;
	/* A span can add a row where it was clipped, and one cell for the gap before it. */
	size_t most_cells = cells + (UNWIND_MAX_ROW_CELLS + 1) * (spans->count + 2);
	struct unwind_layout *layout = &blob->layout;
	uint8_t *shrunk;

	if (spans->count) {
		layout->first_page = spans->items[0].start >> UNWIND_PAGE_SHIFT;
		layout->page_count = (spans->items[spans->count - 1].start >> UNWIND_PAGE_SHIFT) -
				     layout->first_page + 1;
	}
	layout->cells = (layout->page_count + 1) * sizeof(uint32_t);
	blob->bytes = calloc(1, layout->cells + most_cells * sizeof(uint16_t) +
					parts->rule_count * (sizeof(struct unwind_shortcut) +
							     sizeof(struct unwind_rule)));
	if (!blob->bytes)
		return -ENOMEM;
	populate(blob->bytes, layout->cells + cells * sizeof(uint16_t));
	write_rules(blob, parts, codes, write_cells(blob, parts, codes));
	shrunk = realloc(blob->bytes, blob->size);
	if (shrunk)
		blob->bytes = shrunk;
	return 0;
}

int unwind_blob__write(struct unwind_blob *blob, const struct unwind_blob_parts *parts)
{
	struct rule_code *codes = calloc(parts->rule_count, sizeof(*codes));
	size_t cells = 0;
	int err = codes ? number_rules(parts, codes, &cells) : -ENOMEM;

	*blob = (struct unwind_blob){};
	if (!err)
		err = write_numbered(blob, parts, codes, cells);
	free(codes);
	return err;
}
