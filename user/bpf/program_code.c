#include "user/bpf/program_code.h"

#include <bpf/btf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

#define LICENSE "Dual MIT/GPL"
#define STUB_LENGTH 2

struct program_code {
	const struct bpf_program *program;
	const struct btf *btf;
	struct bpf_insn *instructions;
	struct bpf_func_info *functions; /* in the order of their code; the first is the entry */
	uint32_t length, function_count;
};

/* What becomes of a function in one load. */
struct placement {
	const struct function_stub *stub;
	bool is_placed;
	uint32_t start;
};

struct linker {
	const struct program_code *code;
	struct placement *placements;
	struct bpf_insn *instructions;
	struct bpf_func_info *functions;
	uint32_t *sources; /* the number that each of `functions` has in `code` */
	uint32_t length, function_count;
};

int program_code__copy(const struct bpf_program *program, const struct btf *btf,
		       const struct bpf_prog_load_opts *options, struct program_code **out)
{
	struct program_code *code;

	if (!options->func_info_cnt || options->func_info_rec_size != sizeof(*code->functions))
		return -ENOTSUP;
	code = calloc(1, sizeof(*code));
	if (!code)
		return -ENOMEM;
	code->program = program;
	code->btf = btf;
	code->length = (uint32_t)bpf_program__insn_cnt(program);
	code->function_count = options->func_info_cnt;
	code->instructions = calloc(code->length, sizeof(*code->instructions));
	code->functions = calloc(code->function_count, sizeof(*code->functions));
	if (!code->instructions || !code->functions) {
		program_code__free(code);
		return -ENOMEM;
	}
	memcpy(code->instructions, bpf_program__insns(program),
	       code->length * sizeof(*code->instructions));
	memcpy(code->functions, options->func_info,
	       code->function_count * sizeof(*code->functions));
	*out = code;
	return 0;
}

void program_code__free(struct program_code *code)
{
	if (!code)
		return;
	free(code->instructions);
	free(code->functions);
	free(code);
}

static const struct function_stub *find_stub(const struct program_code *code, uint32_t function,
					     const struct function_stub *stubs, size_t stub_count)
{
	const struct btf_type *type = btf__type_by_id(code->btf, code->functions[function].type_id);
	const char *name = btf__name_by_offset(code->btf, type->name_off);

	for (size_t i = 0; i < stub_count; i++)
		if (!strncmp(name, stubs[i].prefix, strlen(stubs[i].prefix)))
			return &stubs[i];
	return NULL;
}

bool program_code__has(const struct program_code *code, const struct function_stub *stub)
{
	for (uint32_t i = 0; i < code->function_count; i++)
		if (find_stub(code, i, stub, 1))
			return true;
	return false;
}

static uint32_t function_at(const struct program_code *code, uint32_t start)
{
	uint32_t function = 0;

	while (function + 1 < code->function_count && code->functions[function].insn_off != start)
		function++;
	return function;
}

/* A call, or the address of a callback. Both count from the next instruction. */
static bool names_function(const struct bpf_insn *instruction)
{
	return (instruction->code == (BPF_JMP | BPF_CALL) &&
		instruction->src_reg == BPF_PSEUDO_CALL) ||
	       (instruction->code == (BPF_LD | BPF_IMM | BPF_DW) &&
		instruction->src_reg == BPF_PSEUDO_FUNC);
}

/* Appends the function, unless that is done. Returns where it starts. */
static uint32_t place(struct linker *linker, uint32_t function)
{
	const struct program_code *code = linker->code;
	struct placement *placement = &linker->placements[function];
	struct bpf_insn *to = linker->instructions + linker->length;
	uint32_t start = code->functions[function].insn_off;
	uint32_t end = function + 1 < code->function_count ? code->functions[function + 1].insn_off
							   : code->length;

	if (placement->is_placed)
		return placement->start;
	placement->is_placed = true;
	placement->start = linker->length;
	linker->sources[linker->function_count] = function;
	linker->functions[linker->function_count++] =
		(struct bpf_func_info){ linker->length, code->functions[function].type_id };
	if (placement->stub) {
		to[0] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MOV | BPF_K,
					   .imm = placement->stub->result };
		to[1] = (struct bpf_insn){ .code = BPF_JMP | BPF_EXIT };
		linker->length += STUB_LENGTH;
	} else {
		memcpy(to, code->instructions + start, (end - start) * sizeof(*to));
		linker->length += end - start;
	}
	return placement->start;
}

/* Goes through the new code as it grows, and appends each function that it names. */
static void link_functions(struct linker *linker)
{
	const struct program_code *code = linker->code;
	uint32_t current = 0;

	place(linker, 0);
	linker->functions[0].insn_off = 0;
	for (uint32_t at = linker->placements[0].start; at < linker->length; at++) {
		struct bpf_insn *instruction = &linker->instructions[at];
		uint32_t old_at;

		if (current + 1 < linker->function_count &&
		    at == linker->functions[current + 1].insn_off)
			current++;
		if (!names_function(instruction))
			continue;
		old_at = code->functions[linker->sources[current]].insn_off + at -
			 linker->placements[linker->sources[current]].start;
		instruction->imm =
			(int32_t)(place(linker,
					function_at(code,
						    old_at + 1 + (uint32_t)instruction->imm)) -
				  at - 1);
	}
}

static int load_linked(const struct linker *linker)
{
	const struct program_code *code = linker->code;
	LIBBPF_OPTS(bpf_prog_load_opts, options, .prog_btf_fd = (uint32_t)btf__fd(code->btf),
		    .func_info = linker->functions, .func_info_cnt = linker->function_count,
		    .func_info_rec_size = sizeof(*linker->functions));

	return bpf_prog_load(bpf_program__type(code->program), bpf_program__name(code->program),
			     LICENSE, linker->instructions, linker->length, &options);
}

int program_code__load(const struct program_code *code, const struct code_changes *changes)
{
	size_t room = changes->preface_length + code->length + STUB_LENGTH * code->function_count;
	struct linker linker = {
		.code = code,
		.length = changes->preface_length,
		.placements = calloc(code->function_count, sizeof(*linker.placements)),
		.instructions = calloc(room, sizeof(*linker.instructions)),
		.functions = calloc(code->function_count, sizeof(*linker.functions)),
		.sources = calloc(code->function_count, sizeof(*linker.sources)),
	};
	int fd = -ENOMEM;

	if (linker.placements && linker.instructions && linker.functions && linker.sources) {
		for (uint32_t i = 0; i < code->function_count; i++)
			linker.placements[i].stub =
				find_stub(code, i, changes->stubs, changes->stub_count);
		memcpy(linker.instructions, changes->preface,
		       changes->preface_length * sizeof(*changes->preface));
		link_functions(&linker);
		fd = load_linked(&linker);
	}
	free(linker.placements);
	free(linker.instructions);
	free(linker.functions);
	free(linker.sources);
	return fd;
}
