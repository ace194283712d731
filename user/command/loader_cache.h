/* glibc's /etc/ld.so.cache. */
#pragma once

#include <stddef.h>

struct loader_cache {
	char *bytes; /* NULL if there is no cache in a format that we know */
	size_t size;
};

void loader_cache__load(struct loader_cache *cache);
void loader_cache__free(struct loader_cache *cache);

/* The next path for a soname, of any architecture, or NULL. Start with *position at 0. */
const char *loader_cache__next(const struct loader_cache *cache, const char *soname,
			       size_t *position);
