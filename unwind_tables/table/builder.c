#include "unwind_tables/table/builder.h"

#include <errno.h>

#include "base/hashmap.h"
#include "base/macros.h"
#include "unwind_tables/table/blob.h"
#include "unwind_tables/table/gaps.h"

#define MAX_ROWS (32U << 20)
#define MAX_SPANS (4U << 20)
#define MAX_CODE_OFFSET (UINT32_MAX - UNWIND_PAGE_SIZE)

struct unwind_builder {
	const struct elf_file *elf;
	VECTOR(uint32_t) rows;
	VECTOR(struct unwind_rule) rules;
	struct hashmap rule_ids;
	/* Of the passes that have ended, normalized, and of the current one. */
	span_vector covered, added;
	gap_vector gaps;
	/* The addresses over which the last span that was added can grow. */
	struct address_range room;
	int err;
};

static int fail(struct unwind_builder *builder, int err)
{
	if (!builder->err)
		builder->err = err;
	return err;
}

int unwind_builder__new(const struct elf_file *elf, struct unwind_builder **out)
{
	struct unwind_builder *builder;

	for (size_t i = 0; i < elf->segment_count; i++) {
		const struct elf_segment *segment = &elf->segments[i];

		if (segment->executable && segment->offset + segment->size > MAX_CODE_OFFSET)
			return -E2BIG;
	}
	builder = calloc(1, sizeof(*builder));
	if (!builder)
		return -ENOMEM;
	builder->elf = elf;
	builder->rule_ids = HASHMAP(struct unwind_rule, int);
	if (unwind_builder__intern(builder, &(struct unwind_rule){ .kind = UNWIND_NONE }) < 0 ||
	    vector__append(&builder->gaps, elf->code, elf->code_count)) {
		unwind_builder__free(builder);
		return -ENOMEM;
	}
	*out = builder;
	return 0;
}

void unwind_builder__free(struct unwind_builder *builder)
{
	if (!builder)
		return;
	vector__free(&builder->rows);
	vector__free(&builder->rules);
	vector__free(&builder->covered);
	vector__free(&builder->added);
	vector__free(&builder->gaps);
	hashmap__free(&builder->rule_ids);
	free(builder);
}

const struct elf_file *unwind_builder__elf(const struct unwind_builder *builder)
{
	return builder->elf;
}

int unwind_builder__intern(struct unwind_builder *builder, const struct unwind_rule *rule)
{
	bool added;
	int *id = hashmap__insert(&builder->rule_ids, rule, &added);

	if (!id)
		return fail(builder, -ENOMEM);
	if (!added)
		return *id;
	if (builder->rules.count == UNWIND_MAX_RULES)
		return fail(builder, -E2BIG);
	*id = (int)builder->rules.count;
	return vector__push(&builder->rules, *rule) ? fail(builder, -ENOMEM) : *id;
}

/* Begins a span at `address`, and reserves all the rows that its page can hold. */
static int open_span(struct unwind_builder *builder, const struct elf_segment *segment,
		     uint64_t address)
{
	uint32_t offset = (uint32_t)(address - segment->address + segment->offset);
	struct span span = { offset, offset, .first_row = (uint32_t)builder->rows.count };

	if (builder->rows.count >= MAX_ROWS || builder->added.count >= MAX_SPANS)
		return fail(builder, -E2BIG);
	if (vector__reserve(&builder->rows, builder->rows.count + UNWIND_PAGE_SIZE) ||
	    vector__push(&builder->added, span))
		return fail(builder, -ENOMEM);
	builder->room.start = address;
	builder->room.end = MIN(address + UNWIND_PAGE_SIZE - offset % UNWIND_PAGE_SIZE,
				segment->address + segment->size);
	return 0;
}

static inline void grow_span(struct unwind_builder *builder, uint64_t end, uint32_t rule)
{
	struct span *span = &builder->added.items[builder->added.count - 1];
	uint32_t *row = &builder->rows.items[builder->rows.count];

	if (!span->row_count || ROW_RULE(row[-1]) != rule) {
		*row = ROW(span->end % UNWIND_PAGE_SIZE, rule);
		builder->rows.count++;
		span->row_count++;
	}
	span->end += (uint32_t)(end - builder->room.start);
	builder->room.start = end;
}

/* Not inlined, so that the common case saves no registers. */
static __attribute__((noinline)) int add_in_pieces(struct unwind_builder *builder, uint64_t start,
						   uint64_t end, uint32_t rule)
{
	for (size_t i = 0; i < builder->elf->segment_count; i++) {
		const struct elf_segment *segment = &builder->elf->segments[i];
		uint64_t limit = MIN(end, segment->address + segment->size);

		if (!segment->executable)
			continue;
		for (uint64_t at = MAX(start, segment->address); at < limit;
		     at = builder->room.start) {
			if ((at != builder->room.start || at == builder->room.end) &&
			    open_span(builder, segment, at))
				return builder->err;
			grow_span(builder, MIN(limit, builder->room.end), rule);
		}
	}
	return 0;
}

int unwind_builder__add_interned(struct unwind_builder *builder, uint64_t start, uint64_t end,
				 int rule_id)
{
	if (rule_id < 0 || start >= end)
		return MIN(rule_id, 0);
	if (start != builder->room.start || end > builder->room.end)
		return add_in_pieces(builder, start, end, (uint32_t)rule_id);
	grow_span(builder, end, (uint32_t)rule_id);
	return 0;
}

int unwind_builder__add(struct unwind_builder *builder, uint64_t start, uint64_t end,
			const struct unwind_rule *rule)
{
	return unwind_builder__add_interned(builder, start, end,
					    unwind_builder__intern(builder, rule));
}

static int end_pass(struct unwind_builder *builder, enum unwind_source source, bool corrects)
{
	span_vector *added = &builder->added, *covered = &builder->covered;

	builder->room = (struct address_range){};
	if (builder->err || !added->count)
		return builder->err;
	vector__for_each(added, span)
		span->source = (uint8_t)source;
	if (spans__normalize(added))
		return fail(builder, -ENOMEM);
	if (!covered->count) {
		*covered = *added;
		*added = (span_vector){};
	} else if (spans__merge(covered, added, corrects)) {
		return fail(builder, -ENOMEM);
	}
	vector__free(added);
	return gaps__narrow(&builder->gaps, builder->elf, covered) ? fail(builder, -ENOMEM) : 0;
}

int unwind_builder__end_pass(struct unwind_builder *builder, enum unwind_source source)
{
	return end_pass(builder, source, false);
}

int unwind_builder__end_correction(struct unwind_builder *builder, enum unwind_source source)
{
	return end_pass(builder, source, true);
}

bool unwind_builder__next_gap(const struct unwind_builder *builder, uint64_t from,
			      struct address_range *gap)
{
	return gaps__next(&builder->gaps, from, gap);
}

void unwind_builder__keep_gaps(struct unwind_builder *builder, const uint32_t *offsets,
			       size_t count, uint64_t largest)
{
	size_t kept = 0;

	vector__for_each(&builder->gaps, gap) {
		const struct elf_segment *segment = elf_file__segment(builder->elf, gap->start);
		uint64_t start = gap->start - segment->address + segment->offset;
		bool wanted = false;

		for (size_t i = 0; i < count; i++)
			wanted |= offsets[i] - start < gap->end - gap->start;
		if (wanted && gap->end - gap->start <= largest)
			builder->gaps.items[kept++] = *gap;
	}
	builder->gaps.count = kept;
}

const struct unwind_rule *unwind_builder__rule_at(const struct unwind_builder *builder,
						  uint64_t address)
{
	const struct elf_segment *segment = elf_file__segment(builder->elf, address);
	const struct span *span;
	const uint32_t *rows;
	uint64_t offset;
	size_t found;

	if (!segment || !segment->executable)
		return NULL;
	offset = address - segment->address + segment->offset;
	found = spans__find(&builder->covered, offset);
	if (found == builder->covered.count || builder->covered.items[found].start > offset)
		return NULL;
	span = &builder->covered.items[found];
	rows = builder->rows.items + span->first_row;
	found = COUNT_LEADING(span->row_count - 1U, i,
			      ROW_OFFSET(rows[i + 1]) <= offset % UNWIND_PAGE_SIZE);
	found = ROW_RULE(rows[found]);
	return found ? &builder->rules.items[found] : NULL;
}

int unwind_builder__finish(const struct unwind_builder *builder, struct unwind_blob *out)
{
	struct unwind_blob_parts parts = {
		.arch = unwind_arch__find(builder->elf->machine),
		.spans = &builder->covered,
		.rows = builder->rows.items,
		.row_count = builder->rows.count,
		.rules = builder->rules.items,
		.rule_count = builder->rules.count,
	};
	int err = builder->err ? builder->err : unwind_blob__write(out, &parts);
	struct address_range gap = {};

	while (!err && unwind_builder__next_gap(builder, gap.end, &gap))
		out->stats.code_bytes[UNWIND_SOURCE_NONE] += gap.end - gap.start;
	return err;
}
