/* One compilation unit, read with libdw: its functions, what they inline, and their lines. */
#pragma once

#include <elfutils/libdw.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/cursor.h"

/* Any string may be NULL, and any line 0. */
struct source_frame {
	const char *name;
	/* What `file` is relative to, unless it is absolute. */
	const char *directory;
	const char *file;
	uint32_t line;
	uint32_t start_line;
	const char *start_file;
};

/* The frame's file with its directory, which may be in `room`; "" if it is not known. */
const char *source_frame__path(const struct source_frame *frame, char room[PATH_MAX]);

struct debug_unit_source {
	/* The unit that has the line table; and the one with the functions, if it is split off. */
	Dwarf_Die root;
	Dwarf_Die functions;
	/* The .debug_info and .debug_rnglists that `functions` is in. */
	struct bytes info, range_lists;
	bool split;
	bool read_lines;
	const struct line_table *lines; /* if set, in place of libdw's */
	/* Code outside of this was discarded by the linker. */
	uint64_t text_start, text_end;
	/* Called now and then during a long read, which ends if it is false. */
	bool (*may_go_on)(void *context);
	void *context;
};

struct debug_unit;

/* NULL without memory. It lasts as long as the handles of its source. */
struct debug_unit *debug_unit__load(const struct debug_unit_source *source);
void debug_unit__free(struct debug_unit *unit);

/* An estimate, with what libdw holds for it. */
size_t debug_unit__memory(const struct debug_unit *unit);

/* Innermost first; the last is the function itself. Returns how many, 0 if nothing is known. */
size_t debug_unit__lookup(struct debug_unit *unit, uint64_t address, struct source_frame *frames,
			  size_t capacity);

/* The function that the source calls, at the direct call that returns there; or NULL. */
const char *debug_unit__callee(const struct debug_unit *unit, uint64_t return_address);
