/* Finding a program, and what it needs, as exec would. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* Searches PATH unless the name has a slash. -ENOENT, or why what was found cannot be run. */
int program__find(const char *name, char path[PATH_MAX]);

/* What a script's "#!" line says. Without an argument, that is "". */
struct script_line {
	char interpreter[256], argument[256];
};

bool program__read_script_line(const char *path, struct script_line *out);

/* The ELF files that starting the program maps, each once, as far as files can tell. */
void program__each_file(const char *path, char *const *arguments,
			void (*visit)(const char *path, void *context), void *context);
