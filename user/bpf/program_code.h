/* A program as libbpf has linked and relocated it, which can be loaded without some functions. */
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

struct program_code;

/* The functions whose names begin so only return `result`. What they alone call is left out. */
struct function_stub {
	const char *prefix;
	int result;
};

/*
 * Copies what libbpf is about to load with these options. The copy names the object's maps and
 * types, so free it before the object. Returns 0 or a negative errno.
 */
int program_code__copy(const struct bpf_program *program, const struct btf *btf,
		       const struct bpf_prog_load_opts *options, struct program_code **out);
void program_code__free(struct program_code *code);

bool program_code__has(const struct program_code *code, const struct function_stub *stub);

/* What one load changes. */
struct code_changes {
	const struct bpf_insn
		*preface; /* comes before the first instruction, and calls no function */
	uint32_t preface_length;
	const struct function_stub *stubs;
	size_t stub_count;
};

/* Returns the program's descriptor, or a negative errno. */
int program_code__load(const struct program_code *code, const struct code_changes *changes);
