/*
 * Follows DT_NEEDED as the dynamic loader will. A miss costs little: the library's table is then
 * loaded when it is mapped.
 */
#pragma once

#include "base/pool.h"
#include "user/command/loader_cache.h"

struct library_search {
	void (*visit)(const char *path, void *context);
	void *context;
	const char *library_path, *preloads; /* from the loader's own options, or NULL */
	struct loader_cache cache;
	struct pool sonames, paths; /* those already met */
};

void library_search__init(struct library_search *search,
			  void (*visit)(const char *path, void *context), void *context);
void library_search__free(struct library_search *search);

/* Visits the program, its loader and its libraries. Does nothing with a file that is not ELF. */
void library_search__add_program(struct library_search *search, const char *path);
