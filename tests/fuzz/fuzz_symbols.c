/* Any bytes as a profiled file: its headers, symbols, PLT, compressed sections and DWARF. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/macros.h"
#include "base/mapped_file.h"
#include "user/symbols/symbols.h"

#define QUESTIONS 96

static void ask(struct symbolizer *symbolizer, const struct symbol_file *file)
{
	struct symbol_file_facts facts;
	struct resolved resolved;
	uint64_t step;

	symbolizer__file_facts(symbolizer, file, &facts);
	step = (facts.text_end - facts.text_start) / QUESTIONS + 1;
	for (uint64_t i = 0; i < QUESTIONS; i++) {
		symbolizer__resolve(symbolizer, file, facts.text_offset + i * step, &resolved);
		if (!resolved.frame_count || !resolved.frames[0].name[0])
			abort();
		symbolizer__callee(symbolizer, file, (uint32_t)(facts.text_offset + i * step));
		symbolizer__resolve_as(symbolizer, file, (uint32_t)(facts.text_offset + i * step),
				       "work", &resolved);
	}
}

/* An input with an index of split units is its own .dwp file too. */
static bool write_package(const char *path, const uint8_t *data, size_t size)
{
	FILE *file = memmem(data, size, "_cu_index", 9) ? fopen(path, "wxe") : NULL;

	if (!file)
		return false;
	fwrite(data, 1, size, file);
	fclose(file);
	return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct symbolizer_config config = { .memory_budget = 32 * MIB,
					    .lines = true,
					    .stays_compressed = true };
	struct symbol_file file = { .id = 1, .path = "[vdso]" };
	struct symbolizer *symbolizer;
	char path[64], package[80];

	log__set_level(LOG_LEVEL_ERROR);
	unsetenv("DEBUGINFOD_URLS");
	if (!size || mapped_file__copy(data, size, &file.mapped) ||
	    symbolizer__new(&config, &symbolizer))
		return 0;
	snprintf(path, sizeof(path), "/tmp/ebpfprof-fuzzed-%d", getpid());
	snprintf(package, sizeof(package), "%s.dwp", path);
	if (write_package(package, data, size) || size % 2)
		file.path = path;
	ask(symbolizer, &file);
	unlink(package);
	symbolizer__free(symbolizer);
	mapped_file__put(file.mapped);
	return 0;
}
