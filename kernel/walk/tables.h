/* Looks a file offset up in its table. */
#pragma once

#include "kernel/compat/walker_maps.h"

struct chunk_map {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, CHUNK_SIZE + CHUNK_OVERLAP);
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, MAX_CHUNKS);
	__type(key, __u32);
	__array(values, struct chunk_map);
} chunks SEC(".maps");

/* A sleepable walk during which this has changed may have read another file's table. */
__u32 table_reuses;

/* CHUNK_OVERLAP bytes can be read there. */
INLINE const void *table__at(__u32 address)
{
	__u32 number = address >> CHUNK_SHIFT, zero = 0;
	void *map = bpf_map_lookup_elem(&chunks, &number);
	const char *chunk = map ? bpf_map_lookup_elem(map, &zero) : NULL;

	return chunk ? chunk + (address & (CHUNK_SIZE - 2)) : NULL;
}

/* Returns the rule's number; 0 is that of UNWIND_NONE. */
VERIFIED_ONCE int table__find_rule(const struct file_entry *file, __u32 offset)
{
	const __u32 *index;
	const __u16 *cells;
	__u32 page;

	if (!file)
		return 0;
	page = (offset >> UNWIND_PAGE_SHIFT) - file->layout.first_page;
	if (page >= file->layout.page_count)
		return 0;
	index = table__at(file->table + 4 * page);
	if (!index)
		return 0;
	cells = table__at(file->table + file->layout.cells + 2 * (index[0] - UNWIND_MAX_ROW_CELLS));
	if (!cells)
		return 0;
	return (int)unwind_cells__search(cells, index[1] - index[0],
					 offset & (UNWIND_PAGE_SIZE - 1));
}

INLINE struct unwind_shortcut table__shortcut(const struct file_entry *file, __u32 number)
{
	const struct unwind_shortcut *shortcut =
		number ? table__at(file->table + file->layout.shortcuts + 8 * number) : NULL;

	return shortcut ? *shortcut : (struct unwind_shortcut){ .kind = UNWIND_NONE };
}

INLINE const struct unwind_rule *table__rule(const struct file_entry *file, __u32 number)
{
	return table__at(file->table + file->layout.rules + number * sizeof(struct unwind_rule));
}
