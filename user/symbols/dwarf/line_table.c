#include "user/symbols/dwarf/line_table.h"

#include <errno.h>

#include "base/macros.h"

#define END_OF_SEQUENCE UINT32_MAX
#define NO_FILE (UINT32_MAX - 1)

static int copy_files(struct line_table *table, Dwarf_Files *files, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const char *name = dwarf_filesrc(files, i, NULL, NULL) ?: "";

		if (vector__push(&table->files, table->names.count) ||
		    vector__append(&table->names, name, strlen(name) + 1))
			return -ENOMEM;
	}
	return 0;
}

static struct line_row read_row(Dwarf_Line *line)
{
	Dwarf_Addr address = 0;
	Dwarf_Files *files;
	bool ends = false;
	int number = 0;
	size_t file;

	dwarf_lineaddr(line, &address);
	dwarf_lineendsequence(line, &ends);
	if (ends)
		return (struct line_row){ address, END_OF_SEQUENCE, 0 };
	dwarf_lineno(line, &number);
	if (dwarf_line_file(line, &files, &file))
		file = NO_FILE;
	return (struct line_row){ address, (uint32_t)MIN(file, NO_FILE), (uint32_t)number };
}

/* Of the rows of one address only the last is ever found. One that changes nothing is left out. */
static int add_row(struct line_table *table, struct line_row row)
{
	const struct line_row *last;

	if (table->rows.count && table->rows.items[table->rows.count - 1].address == row.address)
		table->rows.count--;
	last = table->rows.count ? &table->rows.items[table->rows.count - 1] : NULL;
	if (last && last->file == row.file && last->line == row.line)
		return 0;
	return vector__push(&table->rows, row);
}

int line_table__copy(struct line_table *table, Dwarf_Die *root)
{
	size_t row_count, file_count;
	Dwarf_Files *files;
	Dwarf_Lines *lines;
	int err;

	if (dwarf_getsrclines(root, &lines, &row_count) ||
	    dwarf_getsrcfiles(root, &files, &file_count))
		return 0;
	err = copy_files(table, files, file_count);
	for (size_t i = 0; i < row_count && !err; i++)
		err = add_row(table, read_row(dwarf_onesrcline(lines, i)));
	return err;
}

void line_table__free(struct line_table *table)
{
	vector__free(&table->rows);
	vector__free(&table->files);
	vector__free(&table->names);
}

const struct line_row *line_table__find(const struct line_table *table, uint64_t address)
{
	const struct line_row *rows = table->rows.items;
	size_t begun = COUNT_LEADING(table->rows.count, i, rows[i].address <= address);

	return begun && rows[begun - 1].file != END_OF_SEQUENCE ? &rows[begun - 1] : NULL;
}

const char *line_table__file(const struct line_table *table, size_t number)
{
	return number < table->files.count ? table->names.items + table->files.items[number] : NULL;
}

size_t line_table__memory(const struct line_table *table)
{
	return vector__bytes(&table->rows) + vector__bytes(&table->files) +
	       vector__bytes(&table->names);
}
