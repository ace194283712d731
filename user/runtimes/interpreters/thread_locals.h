/* How a thread finds its block of a file's thread-local variables. */
#pragma once

#include "base/elf/elf_file.h"
#include "kernel/abi/thread_locals.h"

/* Returns false if there is no way to it, or it is larger than that. */
bool thread_locals__find(const struct elf_file *elf, uint16_t most_words,
			 struct thread_locals *out);
