/* A file's DWARF, read only for the units that are asked about and within a limit on memory. */
#pragma once

#include "user/symbols/debug_files/search.h"
#include "user/symbols/dwarf/unit.h"
#include "user/symbols/room.h"

/* All of it is borrowed for as long as the debug_info lives. */
struct debug_info_config {
	const struct elf_file *binary;
	/* The file with the DWARF, which may be the binary; and its supplement, or NULL. */
	const struct elf_file *elf;
	const struct elf_file *supplement;
	struct debug_search *search; /* for split units; without it, no file is opened */
	/* For decompressed sections, and as much again for what libdw builds. */
	size_t limit;
	struct symbol_room room;
	bool stays_compressed; /* as in struct symbolizer_config */
};

struct debug_info;

/* -E2BIG if its sections do not fit once decompressed; -EBADMSG if they are damaged. */
int debug_info__open(const struct debug_info_config *config, struct debug_info **out);
void debug_info__free(struct debug_info *info);

/* Whether its sections have been compressed anew, which makes it dear to open again. Takes NULL. */
bool debug_info__is_packed(const struct debug_info *info);

/* As debug_unit__lookup(). The strings last until the next call on `info`. */
size_t debug_info__lookup(struct debug_info *info, uint64_t address, struct source_frame *frames,
			  size_t capacity);

/* As debug_unit__callee(). The name lasts until the next call on `info`. */
const char *debug_info__callee(struct debug_info *info, uint64_t return_address);

/* For a reader that never trims: from now, lookups may take a little CPU time again. */
void debug_info__renew_time(struct debug_info *info);

/* Frees what libdw holds. The decompressed sections and the index of units stay. */
void debug_info__trim(struct debug_info *info);

/* Whether the .dwp or .dwo file that the last lookup read has been written over. Accepts NULL. */
bool debug_info__has_changed(const struct debug_info *info);

size_t debug_info__memory(const struct debug_info *info);

/* What the units that were read so far have lacked. */
struct debug_info_gaps {
	/* It took so much time or memory that it is no longer read. */
	bool too_costly;
	/* The process had no memory to spare. It is read again after the next trim. */
	bool out_of_room;
	bool line_table_too_large;
	/* The first .dwo file that was not found, or "". */
	char missing_split_file[256];
};

const struct debug_info_gaps *debug_info__gaps(const struct debug_info *info);

/* Reads the first unit that has code, so that the gaps say whether split files can be found. */
void debug_info__probe(struct debug_info *info);
