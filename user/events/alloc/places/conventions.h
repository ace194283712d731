/* What an architecture's calls look like, and which instructions its kernel emulates. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cursor.h"
#include "kernel/abi/alloc.h"

/* What matters to a probe, beyond what the decoder says. */
struct instruction_traits {
	/* A uprobe here takes one trap. Elsewhere the kernel single-steps, with a second one. */
	bool emulated;
	/* A trap before the matching store would make that fail for ever. */
	bool loads_exclusively;
	/* Of a conditional jump: its x86 condition code, with PROBE_CONDITIONAL. Else 0. */
	uint8_t condition;
	/* A bit for the register that it sets to zero. */
	uint32_t zeroes;
	/* The address of the word through which it calls or jumps, or 0. */
	uint64_t slot;
};

#define MAX_ARGUMENTS 4

/* Registers go by their DWARF numbers. */
struct conventions {
	uint8_t arguments[MAX_ARGUMENTS], result, sp, fp;
	uint32_t link; /* a bit for the link register, if there is one */
	/* The lengths that a call to a named function can have. The second may be 0. */
	uint8_t call_lengths[2];
	/* `code` is exactly one instruction. */
	struct instruction_traits (*traits)(struct bytes code, uint64_t address);
	/* A register's index among the words of struct pt_regs. */
	uint8_t (*saved_at)(uint8_t reg);
};

/* NULL for an ELF machine that we cannot decode. */
const struct conventions *conventions__for(unsigned int elf_machine);
