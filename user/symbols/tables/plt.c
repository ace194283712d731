#include "user/symbols/tables/plt.h"

#include "base/elf/symbols.h"
#include "base/macros.h"

#define MAX_SEARCHED 500000

struct architecture {
	unsigned int machine;
	uint32_t irelative;
	struct plt_code (*decode)(const struct elf_file *elf, struct bytes code, uint64_t base,
				  uint64_t address);
};

static const struct architecture architectures[] = {
	{ EM_X86_64, R_X86_64_IRELATIVE, plt_x86__decode },
	{ EM_386, R_386_IRELATIVE, plt_x86__decode },
	{ EM_AARCH64, R_AARCH64_IRELATIVE, plt_arm64__decode },
};

struct relocation {
	uint64_t slot;
	uint64_t addend;
	uint32_t symbol;
	uint32_t type;
};

static size_t relocation_size(const struct elf_file *elf, const struct elf_section *section)
{
	return (size_t)(elf->is_64_bit ? 8 : 4) * (section->type == SHT_RELA ? 3 : 2);
}

static bool read_relocation(const struct elf_file *elf, const struct elf_section *section,
			    uint64_t offset, struct relocation *out)
{
	struct cursor cursor = cursor__at(section->bytes, offset);
	size_t word = elf->is_64_bit ? 8 : 4;
	uint64_t info;

	out->slot = cursor__uint(&cursor, word);
	info = cursor__uint(&cursor, word);
	out->addend = section->type == SHT_RELA ? cursor__uint(&cursor, word) : 0;
	out->symbol = elf->is_64_bit ? ELF64_R_SYM(info) : ELF32_R_SYM(info);
	out->type = elf->is_64_bit ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info);
	return !cursor.failed;
}

/* Backwards, since linkers put the many relative relocations first. */
static bool find_slot(const struct elf_file *elf, const struct elf_section *section, uint64_t slot,
		      struct relocation *out)
{
	size_t size = relocation_size(elf, section), count = section->bytes.size / size;

	for (size_t i = count; i > 0 && count - i < MAX_SEARCHED; i--)
		if (read_relocation(elf, section, (i - 1) * size, out) && out->slot == slot)
			return true;
	return false;
}

static bool find_relocation(const struct elf_file *elf, const struct plt_code *code,
			    struct relocation *out)
{
	static const char *const names[] = { ".rela.plt", ".rel.plt", ".rela.iplt", ".rela.dyn",
					     ".rel.dyn" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const struct elf_section *section = elf_file__section(elf, names[i]);

		if (!section)
			continue;
		if (code->kind == PLT_RELOCATION_OFFSET)
			return read_relocation(elf, section, code->value, out);
		if (code->kind == PLT_RELOCATION_INDEX)
			return read_relocation(elf, section,
					       code->value * relocation_size(elf, section), out);
		if (find_slot(elf, section, code->value, out))
			return true;
	}
	return false;
}

static const struct elf_section *plt_around(const struct elf_file *elf, uint64_t address)
{
	for (size_t i = 0; i < elf->section_count; i++) {
		const struct elf_section *section = &elf->sections[i];

		if (!(section->flags & SHF_EXECINSTR) ||
		    address - section->address >= section->bytes.size)
			continue;
		if (!strncmp(section->name, ".plt", 4) || !strcmp(section->name, ".iplt"))
			return section;
		break;
	}
	return NULL;
}

/* In a program at a fixed address, mold makes an indirect function's stub the function itself. */
static const char *function_at(const struct elf_file *elf, uint64_t address)
{
	struct elf_symbols symbols = elf_symbols__find(elf, SHT_SYMTAB);

	for (size_t i = 0; i < MIN(symbols.count, MAX_SEARCHED); i++) {
		struct elf_symbol symbol = elf_symbols__at(&symbols, i);

		/* Its own label for the stub, NAME$pltgot, has no size. */
		if (symbol.address == address && symbol.type == STT_FUNC && symbol.size)
			return bytes__string(symbols.names, symbol.name);
	}
	return NULL;
}

static void name_stub(const struct elf_file *elf, const struct architecture *architecture,
		      const struct relocation *relocation, struct plt_stub *out)
{
	struct elf_symbols symbols = elf_symbols__find(elf, SHT_DYNSYM);

	if (relocation->type == architecture->irelative) {
		/* Without addends in relocations, the slot itself holds the resolver. */
		struct cursor slot = cursor__at(elf_file__at(elf, relocation->slot), 0);

		out->resolver = relocation->addend ? relocation->addend : cursor__uint(&slot, 4);
	} else if (relocation->symbol && relocation->symbol < symbols.count) {
		out->target = bytes__string(symbols.names,
					    elf_symbols__at(&symbols, relocation->symbol).name);
	}
}

bool plt__find(const struct elf_file *elf, uint64_t address, struct plt_stub *out)
{
	const struct elf_section *plt = plt_around(elf, address);

	for (size_t i = 0; plt && i < ARRAY_SIZE(architectures); i++) {
		struct relocation relocation;
		struct plt_code code;

		if (architectures[i].machine != elf->machine)
			continue;
		code = architectures[i].decode(elf, plt->bytes, plt->address, address);
		*out = (struct plt_stub){ .start = code.start };
		if (code.kind != PLT_UNKNOWN && find_relocation(elf, &code, &relocation))
			name_stub(elf, &architectures[i], &relocation, out);
		if (out->resolver && !strcmp(plt->name, ".plt.got"))
			out->target = function_at(elf, out->start);
		return true;
	}
	return false;
}

static bool is_in_section(const struct elf_file *elf, uint64_t address, const char *name)
{
	const struct elf_section *section = elf_file__section(elf, name);

	return section && address - section->address < section->size;
}

bool plt__find_slot(const struct elf_file *elf, uint64_t slot, struct plt_stub *out)
{
	struct plt_code code = { .kind = PLT_GOT_SLOT, .value = slot };
	struct relocation relocation;

	if ((!is_in_section(elf, slot, ".got") && !is_in_section(elf, slot, ".got.plt")) ||
	    !find_relocation(elf, &code, &relocation))
		return false;
	*out = (struct plt_stub){};
	for (size_t i = 0; i < ARRAY_SIZE(architectures); i++)
		if (architectures[i].machine == elf->machine)
			name_stub(elf, &architectures[i], &relocation, out);
	return true;
}
