#include "base/elf/symbols.h"

#include "base/macros.h"

#define MAX_HASH_TABLE_BYTES (256 * MIB)
#define LONGEST_CHAIN 256
#define MAX_SEARCHED_SYMBOLS MIB

/* The last symbol ends the chain of the highest bucket. */
static size_t count_gnu_hashed(const struct elf_file *elf, struct bytes table)
{
	struct cursor cursor =
		cursor__at(bytes__slice(table, 0, MIN(table.size, MAX_HASH_TABLE_BYTES)), 0);
	uint32_t buckets = cursor__uint(&cursor, 4);
	uint64_t first = cursor__uint(&cursor, 4);
	uint64_t bloom_words = cursor__uint(&cursor, 4);
	uint64_t last = 0;

	cursor__skip(&cursor, 4 + bloom_words * (elf->is_64_bit ? 8 : 4));
	for (uint32_t i = 0; i < buckets && !cursor.failed; i++) {
		uint64_t index = cursor__uint(&cursor, 4);

		last = MAX(last, index);
	}
	if (last < first)
		return first;
	cursor__skip(&cursor, (last - first) * 4);
	while (!(cursor__uint(&cursor, 4) & 1) && !cursor.failed)
		last++;
	return cursor.failed ? 0 : last + 1;
}

static size_t symbol_size(bool is_64_bit)
{
	return is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static void find_dynamic_symbols(const struct elf_file *elf, struct elf_symbols *symbols)
{
	struct cursor hash = cursor__at(elf_file__dynamic_table(elf, DT_HASH), 4);
	size_t count = cursor__uint(&hash, 4)
			       ?: count_gnu_hashed(elf, elf_file__dynamic_table(elf, DT_GNU_HASH));

	symbols->names = elf_file__dynamic_table(elf, DT_STRTAB);
	symbols->entries = bytes__slice(elf_file__dynamic_table(elf, DT_SYMTAB), 0,
					count * symbol_size(elf->is_64_bit));
}

struct elf_symbols elf_symbols__find(const struct elf_file *elf, uint32_t type)
{
	struct elf_symbols symbols = { .is_64_bit = elf->is_64_bit };

	for (size_t i = 0; i < elf->section_count && !symbols.entries.size; i++) {
		const struct elf_section *section = &elf->sections[i];

		if (section->type == type && section->link < elf->section_count) {
			symbols.entries = section->bytes;
			symbols.names = elf->sections[section->link].bytes;
		}
	}
	if (!symbols.entries.size && type == SHT_DYNSYM)
		find_dynamic_symbols(elf, &symbols);
	symbols.count = symbols.entries.size / symbol_size(elf->is_64_bit);
	return symbols;
}

#define SYMBOL_FROM(entry)                                                        \
	((struct elf_symbol){ (entry).st_value, (entry).st_size, (entry).st_name, \
			      (entry).st_shndx, ELF64_ST_TYPE((entry).st_info),   \
			      ELF64_ST_BIND((entry).st_info) })

struct elf_symbol elf_symbols__at(const struct elf_symbols *symbols, size_t index)
{
	const uint8_t *entry = symbols->entries.data + index * symbol_size(symbols->is_64_bit);
	Elf32_Sym narrow;
	Elf64_Sym wide;

	if (symbols->is_64_bit) {
		memcpy(&wide, entry, sizeof(wide));
		return SYMBOL_FROM(wide);
	}
	memcpy(&narrow, entry, sizeof(narrow));
	return SYMBOL_FROM(narrow);
}

static uint64_t address_if_named(const struct elf_file *elf, uint64_t index, const char *name)
{
	size_t size = symbol_size(elf->is_64_bit);
	struct elf_symbols one = {
		.entries =
			bytes__slice(elf_file__dynamic_table(elf, DT_SYMTAB), index * size, size),
		.is_64_bit = elf->is_64_bit,
	};
	struct bytes wanted = { (const uint8_t *)name, strlen(name) + 1 };
	struct elf_symbol symbol;

	if (!one.entries.size)
		return 0;
	symbol = elf_symbols__at(&one, 0);
	if (symbol.section == SHN_UNDEF ||
	    !bytes__equal(
		    bytes__slice(elf_file__dynamic_table(elf, DT_STRTAB), symbol.name, wanted.size),
		    wanted))
		return 0;
	return symbol.address;
}

static uint64_t find_gnu_hashed(const struct elf_file *elf, struct bytes table, const char *name)
{
	uint64_t buckets = bytes__uint(table, 0, 4), first = bytes__uint(table, 4, 4);
	uint64_t buckets_at = 16 + bytes__uint(table, 8, 4) * (elf->is_64_bit ? 8 : 4);
	uint64_t index, address = 0;
	uint32_t hash = 5381, listed = 0;

	for (const char *at = name; *at; at++)
		hash = hash * 33 + (uint8_t)*at;
	index = buckets ? bytes__uint(table, buckets_at + 4 * (hash % buckets), 4) : 0;
	if (!index || index < first)
		return 0;
	for (int i = 0; i < LONGEST_CHAIN && !address && !(listed & 1); i++, index++) {
		listed =
			(uint32_t)bytes__uint(table, buckets_at + 4 * (buckets + index - first), 4);
		if ((listed | 1) == (hash | 1))
			address = address_if_named(elf, index, name);
	}
	return address;
}

static uint64_t find_hashed(const struct elf_file *elf, struct bytes table, const char *name)
{
	uint64_t buckets = bytes__uint(table, 0, 4), index, address = 0;
	uint32_t hash = 0;

	for (const char *at = name; *at; at++) {
		hash = (hash << 4) + (uint8_t)*at;
		hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
	}
	index = buckets ? bytes__uint(table, 8 + 4 * (hash % buckets), 4) : 0;
	for (int i = 0; i < LONGEST_CHAIN && index && !address; i++) {
		address = address_if_named(elf, index, name);
		index = bytes__uint(table, 8 + 4 * (buckets + index), 4);
	}
	return address;
}

uint64_t elf_symbols__exported(const struct elf_file *elf, const char *name)
{
	struct bytes table = elf_file__dynamic_table(elf, DT_GNU_HASH);

	return table.size ? find_gnu_hashed(elf, table, name)
			  : find_hashed(elf, elf_file__dynamic_table(elf, DT_HASH), name);
}

static uint64_t search_symtab(const struct elf_file *elf, const char *name, uint8_t type,
			      uint64_t smallest, uint64_t largest)
{
	struct elf_symbols symbols = elf_symbols__find(elf, SHT_SYMTAB);
	struct bytes wanted = { (const uint8_t *)name, strlen(name) + 1 };

	for (size_t i = 0; i < MIN(symbols.count, MAX_SEARCHED_SYMBOLS); i++) {
		struct elf_symbol symbol = elf_symbols__at(&symbols, i);

		if (symbol.type == type && symbol.size >= smallest && symbol.size <= largest &&
		    symbol.section != SHN_UNDEF &&
		    bytes__equal(bytes__slice(symbols.names, symbol.name, wanted.size), wanted))
			return symbol.address;
	}
	return 0;
}

uint64_t elf_symbols__variable(const struct elf_file *elf, const char *name, uint64_t size)
{
	return search_symtab(elf, name, STT_OBJECT, size, size);
}

uint64_t elf_symbols__function(const struct elf_file *elf, const char *name, uint64_t largest)
{
	return search_symtab(elf, name, STT_FUNC, 1, largest);
}
