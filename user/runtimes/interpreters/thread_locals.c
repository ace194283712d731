#include "user/runtimes/interpreters/thread_locals.h"

#include <string.h>

#include "base/elf/slots.h"
#include "base/macros.h"

#define ARM64_TCB_SIZE 16
#define LARGEST_ALIGNMENT 65536

/*
 * Any of a library's own thread-local variables leads to their block. The first way is the best:
 * with it, glibc may never put the block in the DTV of a thread that is older than the dlopen.
 */
static const struct way {
	enum thread_locals_kind kind;
	struct elf_relocation_type type;
	uint8_t slot_offset; /* a descriptor is a function and its argument */
} ways[] = {
	{ THREAD_LOCALS_STATIC, { R_X86_64_TPOFF64, R_AARCH64_TLS_TPREL }, 0 },
	{ THREAD_LOCALS_DESCRIPTOR, { R_X86_64_TLSDESC, R_AARCH64_TLSDESC }, 8 },
	{ THREAD_LOCALS_MODULE, { R_X86_64_DTPMOD64, R_AARCH64_TLS_DTPMOD }, 0 },
};

/* A file names the versions of glibc that it needs. musl has none. */
static bool uses_glibc(const struct elf_file *elf)
{
	static const char version[] = "\0GLIBC_2.";
	struct bytes names = elf_file__dynamic_table(elf, DT_STRTAB);
	size_t size = MIN(names.size, elf_file__dynamic_value(elf, DT_STRSZ));

	return size && memmem(names.data, size, version, sizeof(version) - 1);
}

/* The dynamic thread vector of glibc, or else of musl. */
static void describe_dtv(const struct elf_file *elf, struct thread_locals *out)
{
	bool is_glibc = uses_glibc(elf);

	out->dtv_entry_size = is_glibc ? 16 : 8;
	if (elf->machine == EM_X86_64)
		out->dtv_offset = 8;
	else
		out->dtv_offset = is_glibc ? 0 : -8;
}

static bool find_library_block(const struct elf_file *elf, uint64_t size, struct thread_locals *out)
{
	struct elf_slot slot;

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		if (!elf_slots__find(elf, ways[i].type, 0, &slot) || slot.target >= size)
			continue;
		out->kind = ways[i].kind;
		out->slot = slot.address + ways[i].slot_offset;
		out->offset = -(int32_t)slot.target;
		describe_dtv(elf, out);
		return true;
	}
	return false;
}

bool thread_locals__find(const struct elf_file *elf, uint16_t most_words, struct thread_locals *out)
{
	const Elf64_Phdr *block = elf_file__program_header(elf, PT_TLS);
	uint64_t gap;

	if (!block || block->p_memsz < 8 || block->p_memsz / 8 > most_words || block->p_align < 8 ||
	    block->p_align > LARGEST_ALIGNMENT || block->p_vaddr % block->p_align)
		return false;
	out->words = (uint16_t)(block->p_memsz / 8);
	if (!elf->is_program)
		return find_library_block(elf, block->p_memsz, out);
	/* A program's block ends at the thread pointer on x86-64, and follows the TCB on arm64. */
	gap = elf->machine == EM_X86_64 ? block->p_memsz : ARM64_TCB_SIZE;
	gap = (gap + block->p_align - 1) / block->p_align * block->p_align;
	out->kind = THREAD_LOCALS_FIXED;
	out->offset = elf->machine == EM_X86_64 ? -(int32_t)gap : (int32_t)gap;
	return true;
}
