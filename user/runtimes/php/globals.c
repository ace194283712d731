#include "user/runtimes/php/globals.h"

#include <string.h>

#include "base/elf/symbols.h"
#include "base/macros.h"

#define ARM64_TCB_SIZE 16
#define LARGEST_ALIGNMENT 65536

struct relocation_type {
	uint32_t x86_64, arm64;
};

/*
 * Any of a library's own thread-local variables leads to their block. The first way is the best:
 * with it, glibc may never put the block in the DTV of a thread that is older than the dlopen.
 */
static const struct way {
	enum php_locals_kind kind;
	struct relocation_type type;
	uint8_t slot_offset; /* a descriptor is a function and its argument */
} ways[] = {
	{ PHP_LOCALS_STATIC, { R_X86_64_TPOFF64, R_AARCH64_TLS_TPREL }, 0 },
	{ PHP_LOCALS_DESCRIPTOR, { R_X86_64_TLSDESC, R_AARCH64_TLSDESC }, 8 },
	{ PHP_LOCALS_MODULE, { R_X86_64_DTPMOD64, R_AARCH64_TLS_DTPMOD }, 0 },
};

/* A word that the loader fills, for something that the file itself defines. */
struct slot {
	uint64_t address;
	uint64_t target; /* an ELF address, or an offset among the thread-local variables */
};

static bool search_table(const struct elf_file *elf, int64_t table_tag, int64_t size_tag,
			 uint32_t type, uint64_t target, struct slot *out)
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
		*out = (struct slot){ relocation.r_offset,
				      symbol.address + (uint64_t)relocation.r_addend };
		if (!target || out->target == target)
			return true;
	}
	return false;
}

/* A `target` of 0 stands for any. */
static bool find_slot(const struct elf_file *elf, struct relocation_type types, uint64_t target,
		      struct slot *out)
{
	uint32_t type = elf->machine == EM_X86_64 ? types.x86_64 : types.arm64;

	return search_table(elf, DT_RELA, DT_RELASZ, type, target, out) ||
	       search_table(elf, DT_JMPREL, DT_PLTRELSZ, type, target, out);
}

static bool find_variable(const struct elf_file *elf, const char *name, struct php_variable *out)
{
	static const struct relocation_type type = { R_X86_64_GLOB_DAT, R_AARCH64_GLOB_DAT };
	uint64_t address = elf_symbols__exported(elf, name);
	struct slot slot;

	if (!address)
		return false;
	out->is_slot = !elf->is_program && find_slot(elf, type, address, &slot);
	out->address = out->is_slot ? slot.address : address;
	return true;
}

/* A file names the versions of glibc that it needs. musl has none. */
static bool uses_glibc(const struct elf_file *elf)
{
	static const char version[] = "\0GLIBC_2.";
	struct bytes names = elf_file__dynamic_table(elf, DT_STRTAB);
	size_t size = MIN(names.size, elf_file__dynamic_value(elf, DT_STRSZ));

	return size && memmem(names.data, size, version, sizeof(version) - 1);
}

/* The dynamic thread vector of glibc, or else of musl. */
static void describe_dtv(const struct elf_file *elf, struct php_locals *out)
{
	bool is_glibc = uses_glibc(elf);

	out->dtv_entry_size = is_glibc ? 16 : 8;
	if (elf->machine == EM_X86_64)
		out->dtv_offset = 8;
	else
		out->dtv_offset = is_glibc ? 0 : -8;
}

static bool find_library_block(const struct elf_file *elf, uint64_t size, struct php_locals *out)
{
	struct slot slot;

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		if (!find_slot(elf, ways[i].type, 0, &slot) || slot.target >= size)
			continue;
		out->kind = ways[i].kind;
		out->slot = slot.address + ways[i].slot_offset;
		out->offset = -(int32_t)slot.target;
		describe_dtv(elf, out);
		return true;
	}
	return false;
}

static bool find_locals(const struct elf_file *elf, struct php_locals *out)
{
	const Elf64_Phdr *block = elf_file__program_header(elf, PT_TLS);
	uint64_t gap;

	if (!block || block->p_memsz < 8 || block->p_memsz / 8 > MOST_PHP_LOCAL_WORDS ||
	    block->p_align < 8 || block->p_align > LARGEST_ALIGNMENT ||
	    block->p_vaddr % block->p_align)
		return false;
	out->words = (uint16_t)(block->p_memsz / 8);
	if (!elf->is_program)
		return find_library_block(elf, block->p_memsz, out);
	/* A program's block ends at the thread pointer on x86-64, and follows the TCB on arm64. */
	gap = elf->machine == EM_X86_64 ? block->p_memsz : ARM64_TCB_SIZE;
	gap = (gap + block->p_align - 1) / block->p_align * block->p_align;
	out->kind = PHP_LOCALS_FIXED;
	out->offset = elf->machine == EM_X86_64 ? -(int32_t)gap : (int32_t)gap;
	return true;
}

bool php_globals__find(const struct elf_file *elf, struct php_layout *layout)
{
	return find_variable(elf, "executor_globals", &layout->globals) ||
	       (find_variable(elf, "executor_globals_id", &layout->globals_id) &&
		find_variable(elf, "executor_globals_offset", &layout->globals_offset) &&
		find_locals(elf, &layout->locals));
}
