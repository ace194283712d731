#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/macros.h"
#include "tests/unit/elf_sample.h"
#include "unwind_tables/table/blob.h"
#include "unwind_tables/table/builder.h"

struct fixture {
	struct elf_sample sample;
	struct elf_file *elf;
	struct unwind_builder *builder;
};

static int set_up(void **state)
{
	struct fixture *fixture = *state = calloc(1, sizeof(*fixture));

	elf_sample__init(&fixture->sample, EM_X86_64);
	return elf_file__borrow(elf_sample__bytes(&fixture->sample), &fixture->elf) ||
	       unwind_builder__new(fixture->elf, &fixture->builder);
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	unwind_builder__free(fixture->builder);
	elf_file__free(fixture->elf);
	free(fixture);
	return 0;
}

/* A rule is told by its offset. */
static int add(struct unwind_builder *builder, uint64_t start, uint64_t end, int name)
{
	struct unwind_rule rule = { .kind = UNWIND_GENERAL, .cfa_offset = name };

	return unwind_builder__add(builder, SAMPLE_CODE + start, SAMPLE_CODE + end, &rule);
}

/* Reads the format by a linear search, sharing nothing with the real lookup. */
static int name_in_blob(const struct unwind_blob *blob, uint32_t offset)
{
	const uint32_t *index = (const uint32_t *)blob->bytes;
	const uint16_t *cells = (const uint16_t *)(blob->bytes + blob->layout.cells);
	const struct unwind_rule *rules = (const void *)(blob->bytes + blob->layout.rules);
	uint32_t page = offset / UNWIND_PAGE_SIZE - blob->layout.first_page, cell, digit;

	if (page >= blob->layout.page_count)
		return 0;
	cell = index[page];
	while (cell < index[page + 1] && cells[cell] / 64U <= offset % UNWIND_PAGE_SIZE)
		cell++;
	digit = cells[cell - 1] % 64;
	if (digit == 63)
		return rules[cells[cell - 4] % 64 * 4096 + cells[cell - 3] % 64 * 64 +
			     cells[cell - 2] % 64]
			.cfa_offset;
	return rules[digit < 56 ? digit : (digit - 56) * 64 + cells[cell - 2] % 64].cfa_offset;
}

static size_t pick(uint64_t *seed, size_t limit)
{
	*seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return (*seed >> 33) % limit;
}

/* Fills some blocks of a random size, last first, each with rows and holes. */
static void add_random_pass(struct unwind_builder *builder, uint64_t *seed, int *model,
			    bool corrects)
{
	size_t block_size = 1 + pick(seed, 1500);

	for (size_t block = SAMPLE_CODE_SIZE / block_size + 1; block--;) {
		size_t limit = (block + 1) * block_size * !pick(seed, 3);

		for (size_t at = block * block_size, end; at < limit; at = end) {
			int name = (int)pick(seed, 5);

			end = at + 1 + pick(seed, 40);
			end = MIN(end, limit);
			if (name)
				assert_int_equal(add(builder, at, end, name), 0);
			for (size_t i = at; name && i < MIN(end, SAMPLE_CODE_SIZE); i++)
				model[i] = corrects || !model[i] ? name : model[i];
		}
	}
	assert_int_equal(corrects ? unwind_builder__end_correction(builder, UNWIND_SOURCE_SYNTHETIC)
				  : unwind_builder__end_pass(builder, UNWIND_SOURCE_EH_FRAME),
			 0);
}

static void passes_and_corrections_give_what_painting_each_byte_would(void **state)
{
	struct fixture *fixture = *state;

	for (uint64_t round = 0, seed = 1; round < 200; round++) {
		int model[SAMPLE_CODE_SIZE] = {};
		struct unwind_builder *builder;
		struct unwind_blob blob;

		assert_int_equal(unwind_builder__new(fixture->elf, &builder), 0);
		for (uint64_t pass = 0; pass < round % 6; pass++)
			add_random_pass(builder, &seed, model, pick(&seed, 2));
		assert_int_equal(unwind_builder__finish(builder, &blob), 0);
		for (uint32_t at = 0; at < SAMPLE_CODE_SIZE; at++) {
			const struct unwind_rule *rule =
				unwind_builder__rule_at(builder, SAMPLE_CODE + at);

			assert_int_equal(rule ? rule->cfa_offset : 0, model[at]);
			assert_int_equal(name_in_blob(&blob, SAMPLE_CODE_OFFSET + at), model[at]);
		}
		free(blob.bytes);
		unwind_builder__free(builder);
	}
}

/* Most of these rules take four cells, so the pages are as full as they can be. */
static void a_rule_for_each_byte_is_found(void **state)
{
	struct unwind_builder *builder = ((struct fixture *)*state)->builder;
	const struct unwind_rule *rules;
	struct unwind_blob blob;

	for (int at = 0; at < SAMPLE_CODE_SIZE; at++)
		assert_int_equal(add(builder, at, at + 1, 1 + at), 0);
	assert_int_equal(unwind_builder__end_pass(builder, UNWIND_SOURCE_EH_FRAME), 0);
	assert_int_equal(unwind_builder__finish(builder, &blob), 0);
	rules = (const void *)(blob.bytes + blob.layout.rules);
	for (uint32_t at = 0; at < SAMPLE_CODE_SIZE; at++) {
		uint32_t offset = SAMPLE_CODE_OFFSET + at;
		const uint32_t *index = (const uint32_t *)blob.bytes + offset / UNWIND_PAGE_SIZE -
					blob.layout.first_page;
		const uint16_t *cells = (const uint16_t *)(blob.bytes + blob.layout.cells);
		uint32_t number =
			unwind_cells__search(cells + index[0] - UNWIND_MAX_ROW_CELLS,
					     index[1] - index[0], offset % UNWIND_PAGE_SIZE);

		assert_int_equal(rules[number].cfa_offset, 1 + at);
		assert_int_equal(name_in_blob(&blob, offset), 1 + at);
	}
	free(blob.bytes);
}

static void of_two_ranges_in_a_pass_the_one_that_starts_lower_wins(void **state)
{
	struct unwind_builder *builder = ((struct fixture *)*state)->builder;

	add(builder, 0x20, 0x40, 2);
	add(builder, 0x10, 0x30, 1);
	assert_int_equal(unwind_builder__end_pass(builder, UNWIND_SOURCE_EH_FRAME), 0);
	assert_int_equal(unwind_builder__rule_at(builder, SAMPLE_CODE + 0x2f)->cfa_offset, 1);
	assert_int_equal(unwind_builder__rule_at(builder, SAMPLE_CODE + 0x30)->cfa_offset, 2);
}

static void padding_between_functions_is_not_a_gap(void **state)
{
	struct unwind_builder *builder = ((struct fixture *)*state)->builder;
	struct address_range gap;

	add(builder, 0, 0x13, 1);
	add(builder, 0x20, 0x23, 1);
	add(builder, 0x2d, SAMPLE_CODE_SIZE, 1);
	assert_int_equal(unwind_builder__end_pass(builder, UNWIND_SOURCE_EH_FRAME), 0);
	assert_true(unwind_builder__next_gap(builder, 0, &gap));
	assert_int_equal(gap.start, SAMPLE_CODE + 0x23);
	assert_int_equal(gap.end, SAMPLE_CODE + 0x2d);
	assert_false(unwind_builder__next_gap(builder, gap.end, &gap));
}

static void too_many_rules_fail_the_whole_table(void **state)
{
	struct unwind_builder *builder = ((struct fixture *)*state)->builder;
	int name = 1;

	while (name < 1 << 20 && add(builder, 0, 0, name) == 0)
		name++;
	assert_int_equal(name, 262144);
	assert_int_equal(unwind_builder__end_pass(builder, UNWIND_SOURCE_EH_FRAME), -E2BIG);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(passes_and_corrections_give_what_painting_each_byte_would),
		TEST(a_rule_for_each_byte_is_found),
		TEST(of_two_ranges_in_a_pass_the_one_that_starts_lower_wins),
		TEST(padding_between_functions_is_not_a_gap),
		TEST(too_many_rules_fail_the_whole_table),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
