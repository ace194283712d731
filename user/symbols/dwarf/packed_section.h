/*
 * A compressed section that is kept in memory as small blocks, each compressed on its own. It takes
 * under half of its full size, and reading a part of it decompresses only that part's blocks.
 */
#pragma once

#include "base/elf/elf_file.h"
#include "base/vector.h"

/* A zeroed one is empty. */
struct packed_section {
	size_t size; /* decompressed */
	VECTOR(uint8_t) blocks;
	VECTOR(size_t) ends; /* of each block in `blocks` */
	/* The block that was read last, decompressed, and its number plus 1. */
	uint8_t *last;
	size_t last_number;
};

/* Its memory follows the size that the section claims, so bound that first. -EBADMSG or -ENOMEM. */
int packed_section__load(struct packed_section *packed, const struct elf_file *elf,
			 const struct elf_section *section);
void packed_section__free(struct packed_section *packed);

/* False if those bytes are not all in the section, or without memory. */
bool packed_section__read(struct packed_section *packed, uint64_t offset, size_t size, void *out);

size_t packed_section__memory(const struct packed_section *packed);
