/*
 * The entries are sorted by start address, and double as a balanced interval tree: the middle of
 * any span is its root. New entries wait unsorted at the end until a lookup needs them.
 */
#include "user/runtimes/map_files/code_map.h"

#include <errno.h>

#include "base/macros.h"

#define MAX_UNINDEXED_FOR_MOVE 1024
#define MALLOC_OVERHEAD 16

struct code_body {
	uint32_t size;
	uint32_t line_count;
	uint32_t name;            /* where it is in the text */
	struct code_line lines[]; /* and then the text: file names and the name */
};

struct code_entry {
	uint64_t start;
	uint64_t reach; /* the highest end in the span of which this is the root */
	uint64_t time;
	struct code_doubt doubt;
	uint64_t order;
	struct code_body *body;
	uint32_t size;
	bool needed;
	bool hides_dropped; /* what was at its addresses before it is no longer known */
};

static uint64_t end_of(const struct code_entry *entry)
{
	return entry->start + entry->size;
}

static char *text_of(struct code_body *body)
{
	return (char *)&body->lines[body->line_count];
}

void code_map__free(struct code_map *map)
{
	vector__for_each(&map->entries, entry)
		free(entry->body);
	vector__free(&map->entries);
	*map = (struct code_map){};
}

size_t code_map__bytes(const struct code_map *map)
{
	return map->body_bytes + map->entries.count * sizeof(struct code_entry);
}

/* Takes the body, also when it fails. */
static int push(struct code_map *map, uint64_t start, uint32_t size, uint64_t time,
		struct code_doubt doubt, struct code_body *body)
{
	struct code_entry entry = { .start = start,
				    .size = (uint32_t)MIN(size, UINT64_MAX - start),
				    .time = MAX(time, map->last_time),
				    .doubt = doubt,
				    .order = map->added,
				    .body = body };

	if (vector__push(&map->entries, entry)) {
		free(body);
		return -ENOMEM;
	}
	map->added++;
	map->last_time = entry.time;
	map->body_bytes += body->size + MALLOC_OVERHEAD;
	return 0;
}

int code_map__add(struct code_map *map, const struct code_piece *piece)
{
	size_t rows = piece->lines ? piece->lines->rows.count : 0;
	size_t files = rows ? piece->lines->files.count : 0;
	size_t length = MIN(piece->name_length, CODE_MAX_NAME - 1);
	size_t size =
		sizeof(struct code_body) + rows * sizeof(struct code_line) + files + length + 1;
	struct code_body *body;

	if (!piece->size || !length)
		return 0;
	body = malloc(size);
	if (!body)
		return -ENOMEM;
	*body = (struct code_body){ (uint32_t)size, (uint32_t)rows, (uint32_t)files };
	if (rows) {
		memcpy(body->lines, piece->lines->rows.items, rows * sizeof(struct code_line));
		memcpy(text_of(body), piece->lines->files.items, files);
	}
	memcpy(text_of(body) + files, piece->name, length);
	text_of(body)[files + length] = '\0';
	return push(map, piece->start, piece->size, piece->time, piece->doubt, body);
}

static int compare_starts(const void *left, const void *right)
{
	const struct code_entry *a = left, *b = right;

	return COMPARE(a->start, b->start);
}

static int compare_newest_first(const void *left, const void *right)
{
	const struct code_entry *a = left, *b = right;

	return COMPARE(b->order, a->order);
}

static uint64_t set_reach(struct code_entry *span, size_t count)
{
	size_t root = count / 2;
	uint64_t left, right;

	if (!count)
		return 0;
	left = set_reach(span, root);
	right = set_reach(span + root + 1, count - root - 1);
	span[root].reach = MAX(end_of(&span[root]), MAX(left, right));
	return span[root].reach;
}

/* A busy runtime adds a little to a large map in every interval, so merge rather than sort. */
static void build_index(struct code_map *map)
{
	struct code_entry *items = map->entries.items, *fresh;
	size_t old = map->indexed, count = map->entries.count - old;

	if (!count)
		return;
	fresh = old ? malloc(count * sizeof(*fresh)) : NULL;
	if (fresh) {
		memcpy(fresh, items + old, count * sizeof(*fresh));
		qsort(fresh, count, sizeof(*fresh), compare_starts);
		for (size_t to = old + count - 1; count; to--) {
			bool from_old = old && items[old - 1].start > fresh[count - 1].start;

			items[to] = from_old ? items[--old] : fresh[--count];
		}
		free(fresh);
	} else {
		vector__sort(&map->entries, compare_starts);
	}
	map->indexed = map->entries.count;
	set_reach(items, map->indexed);
}

struct search {
	uint64_t address, time;
	const struct code_entry *current, *next;
	/* The last piece that had surely appeared, and one that may have. */
	const struct code_entry *sure, *doubted;
	bool doubted_differ;
	struct code_doubt unchanged; /* the times for which those three are the same */
};

static const char *name_of(const struct code_entry *entry)
{
	return text_of(entry->body) + entry->body->name;
}

static void narrow(struct search *search, uint64_t time)
{
	if (time <= search->time)
		search->unchanged.from = MAX(search->unchanged.from, time);
	else
		search->unchanged.until = MIN(search->unchanged.until, time);
}

static void consider_doubt(struct search *search, const struct code_entry *entry)
{
	narrow(search, entry->doubt.from);
	narrow(search, entry->doubt.until);
	if (entry->doubt.from <= search->time && search->time < entry->doubt.until) {
		search->doubted_differ |=
			search->doubted && strcmp(name_of(search->doubted), name_of(entry)) != 0;
		search->doubted = entry;
	} else if (entry->time <= search->time &&
		   (!search->sure || entry->order > search->sure->order)) {
		search->sure = entry;
	}
}

static bool is_ambiguous(const struct search *search)
{
	return search->doubted_differ ||
	       (search->doubted && search->sure &&
		strcmp(name_of(search->doubted), name_of(search->sure)) != 0);
}

static void consider(struct search *search, const struct code_entry *entry)
{
	if (search->address - entry->start >= entry->size || search->address < entry->start)
		return;
	consider_doubt(search, entry);
	if (entry->time <= search->time) {
		if (!search->current || entry->order > search->current->order)
			search->current = entry;
	} else if (!search->next || entry->time < search->next->time ||
		   (entry->time == search->next->time && entry->order > search->next->order)) {
		search->next = entry;
	}
}

static void search_span(struct search *search, const struct code_entry *span, size_t count)
{
	while (count && span[count / 2].reach > search->address) {
		size_t root = count / 2;

		if (span[root].start <= search->address) {
			consider(search, &span[root]);
			search_span(search, span + root + 1, count - root - 1);
		}
		count = root;
	}
}

int code_map__move(struct code_map *map, uint64_t from, uint64_t to, uint64_t time)
{
	struct search search = { .address = from, .time = UINT64_MAX };
	struct code_body *body;

	if (map->entries.count - map->indexed > MAX_UNINDEXED_FOR_MOVE)
		build_index(map);
	search_span(&search, map->entries.items, map->indexed);
	for (size_t i = map->indexed; i < map->entries.count; i++)
		consider(&search, &map->entries.items[i]);
	if (!search.current || search.current->start != from)
		return 0;
	body = malloc(search.current->body->size);
	if (!body)
		return -ENOMEM;
	memcpy(body, search.current->body, search.current->body->size);
	return push(map, to, search.current->size, time, (struct code_doubt){}, body);
}

static const struct code_line *find_line(const struct code_body *body, uint64_t offset)
{
	size_t begun = COUNT_LEADING(body->line_count, i, body->lines[i].offset <= offset);

	/* A function's prologue may have no row. */
	return body->line_count ? &body->lines[begun ? begun - 1 : 0] : NULL;
}

bool code_map__find(struct code_map *map, uint64_t address, uint64_t time, struct code_match *out)
{
	struct search search = { .address = address, .time = time, .unchanged.until = UINT64_MAX };
	const struct code_entry *entry;
	const struct code_line *line;

	build_index(map);
	search_span(&search, map->entries.items, map->indexed);
	entry = search.current ? search.current : search.next;
	if (!entry)
		return false;
	line = find_line(entry->body, address - entry->start);
	*out = (struct code_match){
		.name = name_of(entry),
		.file = line ? text_of(entry->body) + line->file : "",
		.line = line ? line->line : 0,
		.time = entry->time,
		.valid_from = MAX(search.current ? entry->time : 0, search.unchanged.from),
		.valid_until =
			MIN(search.next ? search.next->time : UINT64_MAX, search.unchanged.until),
	};
	if ((search.next && search.next->hides_dropped) || is_ambiguous(&search)) {
		out->name = out->file = "";
		out->line = 0;
	}
	return true;
}

/* Of those that had appeared by that time, notes each that overlaps one that is not needed. */
static void note_hidden(struct code_map *map, uint64_t time)
{
	struct code_entry *items = map->entries.items;
	uint64_t reach = 0, next_start = UINT64_MAX;

	for (size_t i = 0; i < map->entries.count; i++) {
		items[i].hides_dropped |= items[i].time <= time && items[i].start < reach;
		reach = items[i].needed ? reach : MAX(reach, end_of(&items[i]));
	}
	for (size_t i = map->entries.count; i-- > 0;) {
		items[i].hides_dropped |= items[i].time <= time && end_of(&items[i]) > next_start;
		next_start = items[i].needed ? next_start : items[i].start;
	}
}

/* Keeps the order of what is left, and gives back the vector's spare room. */
static void drop_unneeded(struct code_map *map)
{
	struct code_entry *smaller;
	size_t count = 0;

	vector__for_each(&map->entries, entry) {
		if (entry->needed) {
			map->entries.items[count++] = *entry;
		} else {
			map->body_bytes -= entry->body->size + MALLOC_OVERHEAD;
			free(entry->body);
		}
	}
	map->kept = map->entries.count = count;
	smaller = realloc(map->entries.items, (count + 1) * sizeof(*smaller));
	if (smaller) {
		map->entries.items = smaller;
		map->entries.capacity = count + 1;
	}
}

/* The entries that a sweep up the addresses has entered, newest on top. */
struct heap {
	struct code_entry **items;
	size_t count;
};

static void heap_push(struct heap *heap, struct code_entry *entry)
{
	size_t at = heap->count++;

	for (; at && heap->items[(at - 1) / 2]->order < entry->order; at = (at - 1) / 2)
		heap->items[at] = heap->items[(at - 1) / 2];
	heap->items[at] = entry;
}

static void heap_pop(struct heap *heap)
{
	struct code_entry *last = heap->items[--heap->count];
	size_t at = 0;

	for (size_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
		if (child + 1 < heap->count &&
		    heap->items[child + 1]->order > heap->items[child]->order)
			child++;
		if (heap->items[child]->order < last->order)
			break;
		heap->items[at] = heap->items[child];
	}
	heap->items[at] = last;
}

/* Marks each entry that is the newest somewhere between two addresses. */
static void mark_visible(struct heap *heap, uint64_t from, uint64_t to)
{
	while (heap->count && from < to) {
		struct code_entry *newest = heap->items[0];

		if (end_of(newest) > from) {
			newest->needed = true;
			from = end_of(newest);
		} else {
			heap_pop(heap);
		}
	}
}

void code_map__trim(struct code_map *map, uint64_t time)
{
	struct heap heap = { .items = calloc(map->entries.count + 1, sizeof(struct code_entry *)) };
	uint64_t address = 0;

	if (!heap.items)
		return;
	build_index(map);
	vector__for_each(&map->entries, entry) {
		entry->needed = entry->time > time;
		if (entry->needed)
			continue;
		mark_visible(&heap, address, entry->start);
		address = entry->start;
		heap_push(&heap, entry);
	}
	mark_visible(&heap, address, UINT64_MAX);
	free(heap.items);
	note_hidden(map, time);
	drop_unneeded(map);
	map->indexed = map->entries.count;
	set_reach(map->entries.items, map->indexed);
}

void code_map__shrink(struct code_map *map, size_t bytes)
{
	size_t used = 0;

	vector__sort(&map->entries, compare_newest_first);
	vector__for_each(&map->entries, entry) {
		used += entry->body->size + MALLOC_OVERHEAD + sizeof(*entry);
		entry->needed = used <= bytes;
	}
	vector__sort(&map->entries, compare_starts);
	note_hidden(map, UINT64_MAX);
	drop_unneeded(map);
	map->indexed = 0;
}
