/*
 * Finds the counter that gives each new code object its co_version, which no build exports or
 * describes. Both searches return its ELF address, or 0 unless just one place fits.
 */
#pragma once

#include "base/elf/elf_file.h"

/* In 3.12 it is the variable _Py_next_func_version. */
uint64_t python_counter__find_global(const struct elf_file *elf);

/* Since 3.13 it is func_state.next_version, in the PyInterpreterState of this address and size. */
uint64_t python_counter__find_field(const struct elf_file *elf, uint64_t interpreter,
				    uint64_t size);

/* It does if a library is loaded again, and since 3.13 whenever Python is initialized. */
bool python_counter__may_restart(const struct elf_file *elf, unsigned int minor);
