/*
 * The DWARF sections that lines and inlining need, and libdw handles on them.
 *
 * libdw never sees the real file, only a stand-in that holds these sections. So it decompresses
 * nothing, follows no link to another file, and can be ended and begun again cheaply to free its
 * memory.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/elf/elf_file.h"

enum debug_section {
	DEBUG_INFO,
	DEBUG_ABBREV,
	DEBUG_LINE,
	DEBUG_STR,
	DEBUG_LINE_STR,
	DEBUG_STR_OFFSETS,
	DEBUG_ADDR,
	DEBUG_RANGES,
	DEBUG_RNGLISTS,
	DEBUG_ARANGES,
	DEBUG_CU_INDEX,
	DEBUG_SECTION_COUNT,
};

/* A zeroed one is empty. What was not compressed is borrowed from the file. */
struct debug_sections {
	struct bytes bytes[DEBUG_SECTION_COUNT];
	bool decompressed[DEBUG_SECTION_COUNT];
	size_t memory;
};

/* What they decompress to; over `limit`, any larger number. */
size_t debug_sections__size(const struct elf_file *elf, bool split, size_t limit);

/* `split` takes the ".dwo" sections. -E2BIG if they decompress to over `limit` bytes. */
int debug_sections__load(struct debug_sections *sections, const struct elf_file *elf, bool split,
			 size_t limit);
/* Leaves empty the sections whose bits are in `left_out`. The limit is still for all. */
int debug_sections__load_without(struct debug_sections *sections, const struct elf_file *elf,
				 unsigned int left_out, size_t limit);
void debug_sections__free(struct debug_sections *sections);

/* A zeroed one is closed. */
struct dwarf_handle {
	Dwarf *dwarf;
	Elf *elf;
	void *image;
};

/* Borrows the sections' bytes. */
int dwarf_handle__open(struct dwarf_handle *handle, const struct bytes bytes[DEBUG_SECTION_COUNT]);
void dwarf_handle__close(struct dwarf_handle *handle);
