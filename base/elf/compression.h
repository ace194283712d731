/* The compressed parts of ELF files. */
#pragma once

#include "base/elf/elf_file.h"

bool compression__is_used(const struct elf_section *section);

/* The size that the section claims to decompress to; 0 if it is not compressed. */
uint64_t compression__full_size(const struct elf_file *elf, const struct elf_section *section);

/*
 * zlib or zstd, by SHF_COMPRESSED or as ".zdebug_". It takes as much memory as the section claims,
 * so bound that first. -EBADMSG if it is damaged. The caller frees *out.
 */
int compression__decompress(const struct elf_file *elf, const struct elf_section *section,
			    struct bytes *out);
void compression__free(struct bytes decompressed);

/*
 * Decompresses it piece by piece into `room`, which all but the last piece fill. Returns the first
 * error of `visit`, or -EBADMSG if the section is damaged, which may show only at its end.
 */
int compression__each_piece(const struct elf_file *elf, const struct elf_section *section,
			    uint8_t *room, size_t room_size,
			    int (*visit)(struct bytes piece, void *context), void *context);

/* MiniDebugInfo: the ELF file in .gnu_debugdata. -ENOENT if there is none; -E2BIG over `limit`. */
int compression__open_mini_debug_info(const struct elf_file *elf, size_t limit,
				      struct elf_file **out);
