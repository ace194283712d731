/* Names the stubs through which a file calls functions in other files. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cursor.h"

struct elf_file;

struct plt_stub {
	uint64_t start;
	/* The function that it calls, or NULL. */
	const char *target;
	/* Where there is no symbol to import, the resolver that picks the function; else 0. */
	uint64_t resolver;
};

/* False unless the address is in a PLT. The PLT's header has neither target nor resolver. */
bool plt__find(const struct elf_file *elf, uint64_t address, struct plt_stub *out);

/* The same for a slot of the GOT, through which code that is built with -fno-plt calls. */
bool plt__find_slot(const struct elf_file *elf, uint64_t slot, struct plt_stub *out);

/* What a stub's code says of its target. */
struct plt_code {
	uint64_t start;
	enum {
		PLT_UNKNOWN,
		PLT_GOT_SLOT,
		PLT_RELOCATION_INDEX,
		PLT_RELOCATION_OFFSET
	} kind;
	uint64_t value;
};

/* One for each architecture. `code` is the whole section, which is loaded at `base`. */
struct plt_code plt_x86__decode(const struct elf_file *elf, struct bytes code, uint64_t base,
				uint64_t address);
struct plt_code plt_arm64__decode(const struct elf_file *elf, struct bytes code, uint64_t base,
				  uint64_t address);
