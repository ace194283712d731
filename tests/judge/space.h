/* The judged program's code and memory. Its tasks all share one address space. */
#pragma once

#include <sys/types.h>

#include "base/vector.h"
#include "unwind_tables/table.h"

#define SPACE_PAGE_SIZE 4096
#define SPACE_CACHED_PAGES 8

struct binary {
	char *path;
	const uint8_t *bytes;
	size_t size;
	struct unwind_table *table;
};

struct code_mapping {
	uint64_t start, end, offset;
	struct binary binary;
};

struct space {
	/* The stopped task through which memory is read. */
	pid_t task;
	/* Offered with every binary; only the program may lack CFI of its own. May be NULL. */
	Elf *debug_elf;
	VECTOR(struct binary) binaries;
	VECTOR(struct code_mapping) mappings;
	uint64_t page_addresses[SPACE_CACHED_PAGES];
	uint8_t pages[SPACE_CACHED_PAGES][SPACE_PAGE_SIZE];
};

/* Exits if the file is not ELF. The judge is short-lived, and closes nothing. */
Elf *space__open_elf(const char *path);

/* Call it at each stop. */
void space__forget_memory(struct space *space, pid_t task);
void space__forget_mappings(struct space *space);

bool space__read(struct space *space, uint64_t address, uint64_t *out);

/* The binary that is mapped executable at `address` and the file offset, or NULL. */
const struct binary *space__find(struct space *space, uint64_t address, uint64_t *offset);
