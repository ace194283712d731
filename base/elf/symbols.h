/* The symbol tables of an ELF file. */
#pragma once

#include "base/elf/elf_file.h"

struct elf_symbol {
	uint64_t address;
	uint64_t size;
	uint32_t name;
	uint16_t section;
	uint8_t type;
	uint8_t binding;
};

struct elf_symbols {
	struct bytes entries;
	struct bytes names;
	size_t count;
	bool is_64_bit;
};

/* SHT_SYMTAB or SHT_DYNSYM; the latter is found without section headers too. May be empty. */
struct elf_symbols elf_symbols__find(const struct elf_file *elf, uint32_t type);

/* `index` is below symbols->count. */
struct elf_symbol elf_symbols__at(const struct elf_symbols *symbols, size_t index);

/*
 * The address of a symbol that the file defines and exports, or 0. It goes by the file's hash
 * table, and so reads only a few pages.
 */
uint64_t elf_symbols__exported(const struct elf_file *elf, const char *name);

/* The address of a variable of that size in .symtab, or 0. The size spares reading most names. */
uint64_t elf_symbols__variable(const struct elf_file *elf, const char *name, uint64_t size);

/* The same for a function of up to that size. */
uint64_t elf_symbols__function(const struct elf_file *elf, const char *name, uint64_t largest);
