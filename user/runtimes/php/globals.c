#include "user/runtimes/php/globals.h"

#include "base/elf/slots.h"
#include "base/elf/symbols.h"
#include "user/runtimes/interpreters/thread_locals.h"

static bool find_variable(const struct elf_file *elf, const char *name, struct php_variable *out)
{
	static const struct elf_relocation_type type = { R_X86_64_GLOB_DAT, R_AARCH64_GLOB_DAT };
	uint64_t address = elf_symbols__exported(elf, name);
	struct elf_slot slot;

	if (!address)
		return false;
	out->is_slot = !elf->is_program && elf_slots__find(elf, type, address, &slot);
	out->address = out->is_slot ? slot.address : address;
	return true;
}

bool php_globals__find(const struct elf_file *elf, struct php_layout *layout)
{
	return find_variable(elf, "executor_globals", &layout->globals) ||
	       (find_variable(elf, "executor_globals_id", &layout->globals_id) &&
		find_variable(elf, "executor_globals_offset", &layout->globals_offset) &&
		thread_locals__find(elf, MOST_PHP_LOCAL_WORDS, &layout->locals));
}
