/* Private to this folder: recognises the files whose heap the allocators' probes do not reach. */
#pragma once

#include <stdbool.h>

struct elf_file;

struct hidden_heap {
	const char *what, *cure;
};

/* Returns NULL for most files. The same kind of heap always has the same address. */
const struct hidden_heap *hidden_heaps__find(const struct elf_file *elf, bool has_probes,
					     bool follows_blocks);
