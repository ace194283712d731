/* A whole ELF file. */
#include <stdlib.h>
#include <string.h>

#include "tests/fuzz/compiled_table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *copy = malloc(size);

	if (!copy)
		return 0;
	memcpy(copy, data, size);
	elf_version(EV_CURRENT);
	compile_and_check(elf_memory(copy, size));
	free(copy);
	return 0;
}
