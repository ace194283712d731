#include "user/bpf/used_maps.h"

#include <elf.h>

#include "base/vector.h"

#define INSTRUCTION sizeof(struct bpf_insn)

/* The file is a string literal, which may lie at any address. */
#define UNALIGNED __attribute__((aligned(1)))
typedef Elf64_Ehdr raw_header UNALIGNED;
typedef Elf64_Shdr raw_section UNALIGNED;
typedef Elf64_Sym raw_symbol UNALIGNED;
typedef Elf64_Rel raw_relocation UNALIGNED;
typedef struct bpf_insn raw_instruction UNALIGNED;

struct function {
	const raw_symbol *symbol;
	bool is_used;
};

/* The file is compiled into this program, so its sizes and numbers are trusted. */
struct search {
	const char *bytes, *names;
	const raw_section *sections;
	const raw_symbol *symbols;
	size_t section_count;
	VECTOR(struct function) functions;
	void (*visit)(const char *name, void *context);
	void *context;
};

static int list_functions(struct search *search)
{
	const raw_section *table = search->sections;
	int err = 0;

	while (table->sh_type != SHT_SYMTAB)
		table++;
	search->symbols = (const void *)(search->bytes + table->sh_offset);
	search->names = search->bytes + search->sections[table->sh_link].sh_offset;
	for (size_t i = 0; i < table->sh_size / sizeof(raw_symbol) && !err; i++)
		if (ELF64_ST_TYPE(search->symbols[i].st_info) == STT_FUNC)
			err = vector__push(&search->functions,
					   (struct function){ .symbol = &search->symbols[i] });
	return err;
}

/* The symbol by which the instruction at that offset is relocated, or NULL. */
static const raw_symbol *find_target(const struct search *search, size_t section, uint64_t offset)
{
	for (size_t i = 0; i < search->section_count; i++) {
		const raw_section *table = &search->sections[i];
		const raw_relocation *rows = (const void *)(search->bytes + table->sh_offset);

		if (table->sh_type != SHT_REL || table->sh_info != section)
			continue;
		for (size_t row = 0; row < table->sh_size / sizeof(*rows); row++)
			if (rows[row].r_offset == offset)
				return &search->symbols[ELF64_R_SYM(rows[row].r_info)];
	}
	return NULL;
}

static void use(struct search *search, size_t section, uint64_t start);

static void follow(struct search *search, size_t section, uint64_t offset)
{
	const raw_instruction *instruction =
		(const void *)(search->bytes + search->sections[section].sh_offset + offset);
	bool is_call = instruction->code == (BPF_JMP | BPF_CALL) &&
		       instruction->src_reg == BPF_PSEUDO_CALL;
	uint64_t distance = (uint64_t)(instruction->imm + 1) * INSTRUCTION;
	const raw_symbol *target;

	if (!is_call && instruction->code != (BPF_LD | BPF_IMM | BPF_DW))
		return;
	target = find_target(search, section, offset);
	if (is_call && !target)
		use(search, section, offset + distance);
	else if (is_call)
		use(search, target->st_shndx, target->st_value + distance);
	else if (target && search->sections[target->st_shndx].sh_flags & SHF_EXECINSTR)
		use(search, target->st_shndx, target->st_value + (uint64_t)instruction->imm);
	else if (target)
		search->visit(search->names + target->st_name, search->context);
}

/* It recurses as deep as BPF functions call each other. */
static void use(struct search *search, size_t section, uint64_t start)
{
	vector__for_each(&search->functions, function) {
		const raw_symbol *symbol = function->symbol;

		if (symbol->st_shndx != section || symbol->st_value != start || function->is_used)
			continue;
		function->is_used = true;
		for (uint64_t at = 0; at < symbol->st_size; at += INSTRUCTION)
			follow(search, section, start + at);
	}
}

int used_maps__visit(const struct bpf_object *object, const void *bytes,
		     void (*visit)(const char *name, void *context), void *context)
{
	const raw_header *header = bytes;
	struct search search = { .bytes = bytes,
				 .sections = (const void *)((const char *)bytes + header->e_shoff),
				 .section_count = header->e_shnum,
				 .visit = visit,
				 .context = context };
	int err = list_functions(&search);

	for (size_t i = 0; i < search.functions.count && !err; i++) {
		const raw_symbol *symbol = search.functions.items[i].symbol;
		const struct bpf_program *program =
			bpf_object__find_program_by_name(object, search.names + symbol->st_name);

		if (program && bpf_program__autoload(program))
			use(&search, symbol->st_shndx, symbol->st_value);
	}
	vector__free(&search.functions);
	return err;
}
