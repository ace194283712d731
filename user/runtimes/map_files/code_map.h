/*
 * The pieces of code that one file has named, over time. Runtimes record no removals: a piece
 * lasts until a later one takes its addresses. A zeroed map is empty.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"
#include "user/runtimes/name.h"

#define CODE_MAX_NAME JIT_NAME_SIZE

/* Holds from its offset in the code until the next one. */
struct code_line {
	uint32_t offset;
	uint32_t line;
	uint32_t file; /* where its name is in `files` */
};

struct code_lines {
	VECTOR(struct code_line) rows;
	VECTOR(char) files; /* NUL-terminated names */
};

/* A piece appeared somewhere between these times. Empty if its own time can be trusted. */
struct code_doubt {
	uint64_t from, until;
};

struct code_piece {
	uint64_t start;
	uint32_t size;
	uint64_t time; /* raised to that of the piece before it */
	struct code_doubt doubt;
	const char *name;
	size_t name_length;
	const struct code_lines *lines; /* by ascending offset, or NULL */
};

struct code_entry;

struct code_map {
	VECTOR(struct code_entry) entries;
	size_t indexed;    /* how many of the first entries are sorted */
	size_t kept;       /* how many the last trim left */
	size_t body_bytes; /* of all names and lines */
	uint64_t added;
	uint64_t last_time;
};

/* The strings last until the map changes. */
struct code_match {
	const char *name, *file;
	uint32_t line;
	uint64_t time; /* when the piece appeared */
	uint64_t valid_from, valid_until;
};

void code_map__free(struct code_map *map);

/* These return 0 or -ENOMEM. Empty code, and a move of unknown code, are ignored. */
int code_map__add(struct code_map *map, const struct code_piece *piece);
int code_map__move(struct code_map *map, uint64_t from, uint64_t to, uint64_t time);

/*
 * Finds the last piece to appear at the address by that time. If there is none, it is the first to
 * appear later, since code may run before its name is written. The name is empty if the right piece
 * may have been dropped, or if a doubt about times leaves more than one name possible.
 */
bool code_map__find(struct code_map *map, uint64_t address, uint64_t time, struct code_match *out);

/* Drops the pieces that later ones had wholly replaced by that time. */
void code_map__trim(struct code_map *map, uint64_t time);

/* Drops the oldest pieces until it takes at most that much memory. */
void code_map__shrink(struct code_map *map, size_t bytes);

size_t code_map__bytes(const struct code_map *map);
