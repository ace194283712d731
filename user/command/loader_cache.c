#include "user/command/loader_cache.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/macros.h"
#include "user/processes/root.h"

#define MAGIC "glibc-ld.so.cache1.1"
#define MAX_CACHE_SIZE (16 * MIB)

struct cache_header {
	char magic[sizeof(MAGIC) - 1];
	uint32_t entry_count;
	uint32_t unused[6];
};

struct cache_entry {
	uint32_t flags;
	uint32_t soname, path; /* offsets in the file */
	uint32_t unused[3];
};

void loader_cache__load(struct loader_cache *cache)
{
	int fd = root__open(NULL, "/etc/ld.so.cache");
	struct stat status;

	*cache = (struct loader_cache){};
	if (fd < 0)
		return;
	if (!fstat(fd, &status) && (size_t)status.st_size <= MAX_CACHE_SIZE &&
	    (size_t)status.st_size >= sizeof(struct cache_header)) {
		cache->size = (size_t)status.st_size;
		cache->bytes = calloc(1, cache->size + 1);
	}
	if (!cache->bytes || read(fd, cache->bytes, cache->size) != (ssize_t)cache->size ||
	    memcmp(cache->bytes, MAGIC, strlen(MAGIC)) != 0)
		loader_cache__free(cache);
	close(fd);
}

void loader_cache__free(struct loader_cache *cache)
{
	free(cache->bytes);
	*cache = (struct loader_cache){};
}

const char *loader_cache__next(const struct loader_cache *cache, const char *soname,
			       size_t *position)
{
	const struct cache_header *header = (const void *)cache->bytes;
	const struct cache_entry *entries;
	size_t count;

	if (!header)
		return NULL;
	entries = (const void *)(header + 1);
	count = MIN(header->entry_count, (cache->size - sizeof(*header)) / sizeof(*entries));
	while (*position < count) {
		const struct cache_entry *entry = &entries[(*position)++];

		if (entry->soname < cache->size && entry->path < cache->size &&
		    !strcmp(cache->bytes + entry->soname, soname))
			return cache->bytes + entry->path;
	}
	return NULL;
}
