#include "base/elf/slots.h"

#include <string.h>

#include "base/elf/symbols.h"
#include "base/macros.h"

static bool search_table(const struct elf_file *elf, int64_t table_tag, int64_t size_tag,
			 uint32_t type, uint64_t target, struct elf_slot *out)
{
	struct elf_symbols symbols = elf_symbols__find(elf, SHT_DYNSYM);
	struct bytes table = elf_file__dynamic_table(elf, table_tag);
	size_t count = MIN(table.size, elf_file__dynamic_value(elf, size_tag)) / sizeof(Elf64_Rela);
	/* The relative ones come first, and are most of the table. */
	size_t first = table_tag == DT_RELA ? elf_file__dynamic_value(elf, DT_RELACOUNT) : 0;

	for (size_t i = first; i < count; i++) {
		struct elf_symbol symbol = {};
		Elf64_Rela relocation;
		size_t index;

		memcpy(&relocation, table.data + i * sizeof(relocation), sizeof(relocation));
		index = ELF64_R_SYM(relocation.r_info);
		if (ELF64_R_TYPE(relocation.r_info) != type)
			continue;
		if (index && index < symbols.count)
			symbol = elf_symbols__at(&symbols, index);
		if (index && symbol.section == SHN_UNDEF)
			continue;
		*out = (struct elf_slot){ relocation.r_offset,
					  symbol.address + (uint64_t)relocation.r_addend };
		if (!target || out->target == target)
			return true;
	}
	return false;
}

bool elf_slots__find(const struct elf_file *elf, struct elf_relocation_type types, uint64_t target,
		     struct elf_slot *out)
{
	uint32_t type = elf->machine == EM_X86_64 ? types.x86_64 : types.arm64;

	return search_table(elf, DT_RELA, DT_RELASZ, type, target, out) ||
	       search_table(elf, DT_JMPREL, DT_PLTRELSZ, type, target, out);
}
