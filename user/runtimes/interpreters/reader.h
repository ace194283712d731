/* What a runtime of the kind INTERPRETER provides in user space: see kernel/abi/interpreters.h. */
#pragma once

#include "base/elf/elf_file.h"
#include "kernel/abi/interpreters.h"
#include "user/runtimes/name.h"

#define MAX_LOOP_RANGES 16

/* The position of a frame for which jit_hides_line holds. */
#define UNKNOWN_POSITION 0x7fffffffU

enum file_role {
	FILE_UNRELATED,
	FILE_INTERPRETER,
	FILE_UNREADABLE_INTERPRETER,
	/* Coroutines begin in its code, on top of native frames that are not their callers. */
	FILE_COROUTINES,
};

/* What one ELF file is to an interpreter. It has no pointers but `runtime`, and no padding. */
struct interpreter_file {
	struct interpreter described;
	/* The code, as file offsets, that has one native frame for each CALL_END. */
	struct address_range loops[MAX_LOOP_RANGES];
	size_t loop_count;
	/* Code that calls the loop only to go on with the current call, so without a CALL_END. */
	struct address_range relay;
	/* Its JIT does not keep the innermost frame's position up to date. A bool, as wide as the
	 * rest. */
	size_t jit_hides_line;
	const struct runtime *runtime;
	char version[24]; /* such as "3.12"; may be empty */
	/* If it is unreadable. It goes on from "NAME VERSION ", as "what is wrong: the cure." */
	char problem[200];
};

/* As the kernel read it from the process, which may be hostile. */
struct code_part {
	struct bytes bytes;
	uint32_t detail;
	bool whole; /* if not, these are its first bytes */
};

struct interpreter_reader {
	/*
	 * Sees every file that is profiled, so it must be quick for others. Fills
	 * `described.layout`, the loops and the version, or else the problem. Any thread may call
	 * it.
	 */
	enum file_role (*examine)(const struct elf_file *elf, struct interpreter_file *out);
	/* Returns false if the name is not known for certain. A line that is not known is 0. */
	bool (*name_code)(const struct code_part parts[CODE_PARTS], uint32_t position,
			  struct jit_name *out);
	/* Generated code that calls the loop only stands for the function that the loop runs. */
	bool has_trampolines;
	/* Its stack may end with frames that no loop runs, after the last CALL_END. */
	bool has_frames_outside_loop;
	/* A line for the summary if its JIT has hidden lines, or NULL. */
	const char *jit_advice;
};
