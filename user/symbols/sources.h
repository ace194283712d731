/* One binary's symbol tables, DWARF and Go table, and the order in which they are tried. */
#pragma once

#include "user/symbols/debug_files/debug_files.h"
#include "user/symbols/dwarf/debug_info.h"
#include "user/symbols/residency.h"
#include "user/symbols/tables/symbol_table.h"

#define SOURCES_MAX_FRAMES 128

enum symbol_source {
	SYMBOLS_SYMTAB,
	SYMBOLS_DEBUG_FILE,
	SYMBOLS_MINI_DEBUG_INFO,
	SYMBOLS_DYNSYM,
	SYMBOL_SOURCE_COUNT,
};

struct sources_config {
	const struct mapped_file *mapped;
	/* Borrowed for as long as the sources live. */
	struct debug_files *debug_files;
	struct debuginfod *debuginfod;
	bool lines;
	bool by_address, stays_compressed; /* as in struct symbolizer_config */
	/* In bytes, for each symbol index and for the decompressed DWARF. */
	size_t limit;
};

/* Each part is read when an address first needs it. */
struct sources {
	struct sources_config config;
	struct symbol_room room; /* the owner may set it after the open */
	struct elf_file *binary, *debug, *supplement, *mini;
	struct go_symbols *go;
	struct symbol_table tables[SYMBOL_SOURCE_COUNT];
	struct function_ranges *fdes;
	struct debug_info *debug_info;
	bool tables_read, fdes_read, debug_info_read;
	bool linker_folds;
	/* Why the symbols or the DWARF could not be used, or 0. */
	int symbols_error, debug_info_error;
	size_t fde_memory;
	struct residency residency;
};

/* What is known of one address. The strings last until the next call on the sources. */
struct place {
	uint64_t address;
	/* The file offset of the function's start if that is known, else of the address. */
	uint64_t function_offset;
	/* The last frame's name is that of the function that this stub calls. */
	bool is_plt;
	/* Go's names need no demangling. */
	bool is_go;
	/* The symbols at the function's start, if its name is from one; and DWARF's name for it. */
	struct symbol_group symbols;
	const char *dwarf_name;
	/* The file is from a linker that can fold identical functions. */
	bool linker_folds;
	/* Several functions share this code, and the last frame's name lists them. */
	bool is_shared;
	/* At least one. The last has no name if the function has none. */
	size_t frame_count;
	struct source_frame frames[SOURCES_MAX_FRAMES];
};

int sources__open(const struct sources_config *config, struct sources **out);
void sources__free(struct sources *sources);

/* `sources` may be NULL. */
void sources__lookup(struct sources *sources, uint64_t offset, struct place *out);

/* As a place whose one frame is the function that is called by the instruction ending at `offset`.
 */
void sources__callee(struct sources *sources, uint64_t offset, struct place *out);

/* Whether the binary, or a file of its debug data, has been written over. Accepts NULL. */
bool sources__have_changed(const struct sources *sources);

/* Reads at once what lookups would read as they go. */
void sources__read_all(struct sources *sources);

/* Releases the files' resident pages and libdw's memory. The indexes stay. */
void sources__trim(struct sources *sources);
size_t sources__memory(const struct sources *sources);
