/* The words of a file that the loader fills, by its dynamic relocations. */
#pragma once

#include "base/elf/elf_file.h"

struct elf_relocation_type {
	uint32_t x86_64, arm64;
};

/* A word that the loader fills, for something that the file itself defines. */
struct elf_slot {
	uint64_t address;
	uint64_t target; /* an ELF address, or an offset among the thread-local variables */
};

/* A `target` of 0 stands for any. */
bool elf_slots__find(const struct elf_file *elf, struct elf_relocation_type types, uint64_t target,
		     struct elf_slot *out);
