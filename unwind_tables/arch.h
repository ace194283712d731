/* What the compiler knows of an architecture. It goes by the file, whatever the host is. */
#pragma once

#include "unwind_tables/format.h"
#include "unwind_tables/known_code.h"

#define UNWIND_NO_LINK_REGISTER 0xff

struct unwind_arch {
	unsigned int machine;
	const char *name;
	const char *const *register_names;
	uint8_t register_count;
	uint8_t link_register;
	uint8_t instruction_alignment;
	uint8_t slot_count;
	/* The register of each slot but UNWIND_SLOT_RA, whose column the CIE gives. */
	uint8_t slot_registers[UNWIND_SLOTS];

	const struct known_code *known_code;
	size_t known_code_count;

	/*
	 * How many bytes at an entry point run without a caller. Unless the file `is_program`, that
	 * is 0 for code that could be an ordinary function.
	 */
	size_t (*entry_size)(const uint8_t *code, size_t size, bool is_program);
	/* Whether the last of these bytes could be looked up for a frame in that very code. */
	bool (*last_byte_is_live)(const uint8_t *code, size_t size);
};

extern const struct unwind_arch unwind_arch_x86_64;
extern const struct unwind_arch unwind_arch_arm64;

/* By e_machine; NULL for one that we do not know. */
const struct unwind_arch *unwind_arch__find(unsigned int machine);

struct unwind_shortcut unwind_arch__shortcut(const struct unwind_arch *arch,
					     const struct unwind_rule *rule);
