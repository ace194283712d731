/* Wraps bytes in an ELF file that has no sections, and maps them twice: as code and as data. */
#pragma once

#include <libelf.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* For the code, the address is the file offset. */
#define BARE_ELF_CODE 0x100
#define BARE_ELF_DATA 0x10000000

struct bare_elf {
	char *file;
	Elf *elf;
};

static inline struct bare_elf bare_elf__wrap(uint16_t machine, const void *bytes, size_t size)
{
	struct {
		Elf64_Ehdr file;
		Elf64_Phdr segments[2];
	} headers = {
		.file = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
				       EV_CURRENT },
			  .e_type = ET_DYN,
			  .e_machine = machine,
			  .e_version = EV_CURRENT,
			  .e_phoff = sizeof(Elf64_Ehdr),
			  .e_ehsize = sizeof(Elf64_Ehdr),
			  .e_phentsize = sizeof(Elf64_Phdr),
			  .e_phnum = 2 },
		.segments = { { PT_LOAD, PF_R | PF_X, BARE_ELF_CODE, BARE_ELF_CODE, 0, size, size,
				1 },
			      { PT_LOAD, PF_R | PF_W, BARE_ELF_CODE, BARE_ELF_DATA, 0, size, size,
				1 } },
	};
	struct bare_elf bare = { .file = calloc(1, BARE_ELF_CODE + size) };

	if (!bare.file)
		abort();
	memcpy(bare.file, &headers, sizeof(headers));
	memcpy(bare.file + BARE_ELF_CODE, bytes, size);
	elf_version(EV_CURRENT);
	bare.elf = elf_memory(bare.file, BARE_ELF_CODE + size);
	return bare;
}

static inline void bare_elf__free(struct bare_elf *bare)
{
	elf_end(bare->elf);
	free(bare->file);
}
