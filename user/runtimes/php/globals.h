/* The way to the executor's globals: one variable, or in a thread-safe build one for each thread.
 */
#pragma once

#include "base/elf/elf_file.h"
#include "kernel/abi/php.h"

/* Fills `globals`, or else `globals_id`, `globals_offset` and `locals`. */
bool php_globals__find(const struct elf_file *elf, struct php_layout *layout);
