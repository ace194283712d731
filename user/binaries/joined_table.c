#include "user/binaries/joined_table.h"

#include <errno.h>

#include "base/macros.h"
#include "unwind_tables/table.h"

static int add_row(struct joined_table *joined, uint32_t offset, uint32_t rule)
{
	uint16_t cells[UNWIND_MAX_ROW_CELLS];

	return vector__append(&joined->cells, cells, unwind_row__write(cells, offset, rule));
}

/* The first row of the page after the last table's says that no rule holds from there on. */
static int begin_piece(struct joined_table *joined, uint32_t first_page)
{
	int err = 0;

	if (!joined->cells.count)
		joined->first_page = first_page;
	else if (first_page <= joined->first_page + joined->index.count)
		return -EINVAL;
	else
		err = vector__push(&joined->index, (uint32_t)joined->cells.count);
	for (int i = 0; i < UNWIND_MAX_ROW_CELLS && !err; i++)
		err = add_row(joined, 0, 0);
	while (!err && joined->first_page + joined->index.count < first_page)
		err = vector__push(&joined->index, (uint32_t)joined->cells.count);
	return err;
}

/* Tables have their most used rules in common, so those keep their low numbers. 0 stays 0. */
static int add_rules(struct joined_table *joined, const struct unwind_table *table,
		     uint32_t *numbers)
{
	const struct unwind_layout *layout = unwind_table__layout(table);
	size_t size;
	const char *blob = unwind_table__blob(table, &size);
	const struct unwind_shortcut *shortcuts = (const void *)(blob + layout->shortcuts);
	const struct unwind_rule *rules = (const void *)(blob + layout->rules);

	if (!joined->rules.count)
		joined->numbers = HASHMAP(struct unwind_rule, uint32_t);
	for (size_t i = 0; i < unwind_table__stats(table)->rules; i++) {
		bool added;
		uint32_t *number = hashmap__insert(&joined->numbers, &rules[i], &added);

		if (!number)
			return -ENOMEM;
		if (added)
			*number = (uint32_t)joined->rules.count;
		if (added && (vector__push(&joined->rules, rules[i]) ||
			      vector__push(&joined->shortcuts, shortcuts[i])))
			return -ENOMEM;
		numbers[i] = *number;
	}
	return 0;
}

static int add_page(struct joined_table *joined, const uint16_t *cell, const uint16_t *end,
		    const uint32_t *numbers)
{
	int err = vector__push(&joined->index, (uint32_t)joined->cells.count);

	for (; cell < end && !err; cell++)
		if (cell + 1 == end || UNWIND_CELL_OFFSET(cell[1]) != UNWIND_CELL_OFFSET(*cell))
			err = add_row(joined, UNWIND_CELL_OFFSET(*cell),
				      numbers[unwind_row__rule(cell)]);
	return err;
}

int joined_table__add(struct joined_table *joined, const struct unwind_table *table, uint32_t start)
{
	const struct unwind_layout *layout = unwind_table__layout(table);
	size_t size, rule_count = unwind_table__stats(table)->rules;
	const char *blob = unwind_table__blob(table, &size);
	const uint32_t *index = (const uint32_t *)blob;
	const uint16_t *cells = (const uint16_t *)(blob + layout->cells);
	uint32_t *numbers;
	int err;

	if (!layout->page_count)
		return 0;
	if (joined->rules.count + rule_count > UNWIND_MAX_RULES)
		return -EINVAL;
	numbers = calloc(rule_count, sizeof(*numbers));
	if (!numbers)
		return -ENOMEM;
	err = begin_piece(joined, layout->first_page + (start >> UNWIND_PAGE_SHIFT))
		      ?: add_rules(joined, table, numbers);
	for (uint32_t page = 0; page < layout->page_count && !err; page++)
		err = add_page(joined, cells + index[page], cells + index[page + 1], numbers);
	free(numbers);
	return err;
}

int joined_table__write(const struct joined_table *joined, void **out, size_t *size,
			struct unwind_layout *layout)
{
	size_t index_size = joined->index.count * sizeof(uint32_t);
	size_t cells_size = joined->cells.count * sizeof(uint16_t);
	size_t shortcuts_size = joined->shortcuts.count * sizeof(struct unwind_shortcut);
	uint32_t cell_count = (uint32_t)joined->cells.count;
	char *bytes;

	if (!cell_count)
		return -ENODATA;
	*layout = (struct unwind_layout){ .first_page = joined->first_page,
					  .page_count = (uint32_t)joined->index.count,
					  .cells = (uint32_t)(index_size + sizeof(cell_count)) };
	layout->shortcuts = (uint32_t)ROUND_UP(layout->cells + cells_size, 8);
	layout->rules = (uint32_t)(layout->shortcuts + shortcuts_size);
	*size = layout->rules + joined->rules.count * sizeof(struct unwind_rule);
	*out = bytes = calloc(1, *size);
	if (!bytes)
		return -ENOMEM;
	memcpy(bytes, joined->index.items, index_size);
	memcpy(bytes + index_size, &cell_count, sizeof(cell_count));
	memcpy(bytes + layout->cells, joined->cells.items, cells_size);
	memcpy(bytes + layout->shortcuts, joined->shortcuts.items, shortcuts_size);
	memcpy(bytes + layout->rules, joined->rules.items, *size - layout->rules);
	return 0;
}

void joined_table__free(struct joined_table *joined)
{
	vector__free(&joined->index);
	vector__free(&joined->cells);
	vector__free(&joined->shortcuts);
	vector__free(&joined->rules);
	hashmap__free(&joined->numbers);
}
