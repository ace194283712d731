#include "user/command/libraries.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "base/elf/dynamic.h"
#include "user/processes/root.h"

#define MAX_OBJECTS 512
/* Debian's, Fedora's and musl's. A library of another architecture is passed over. */
#define DEFAULT_DIRECTORIES                                  \
	"/lib/x86_64-linux-gnu:/usr/lib/x86_64-linux-gnu:"   \
	"/lib/aarch64-linux-gnu:/usr/lib/aarch64-linux-gnu:" \
	"/lib64:/usr/lib64:/lib:/usr/local/lib:/usr/lib"

struct object {
	struct dynamic dynamic;
	const char *path; /* absolute, without links */
	const struct object *parent;
};

/* One program's objects, in the loader's order: breadth first. */
struct link_map {
	struct library_search *search;
	struct object objects[MAX_OBJECTS];
	size_t count;
};

static bool is_new(struct pool *pool, const char *text)
{
	return pool__find(pool, text, strlen(text)) < 0 && pool__add_string(pool, text) >= 0;
}

/* Returns whether the loader would accept this file. */
static bool try_file(struct link_map *map, const struct object *parent, const char *path)
{
	struct library_search *search = map->search;
	struct object object = { .parent = parent };
	int fd = root__open(NULL, path);
	char real[PATH_MAX];
	bool fits;

	if (fd < 0)
		return false;
	fits = !dynamic__read(fd, &object.dynamic) &&
	       (!parent || object.dynamic.abi == parent->dynamic.abi) && realpath(path, real);
	close(fd);
	if (!fits || map->count == MAX_OBJECTS || !is_new(&search->paths, real)) {
		dynamic__free(&object.dynamic);
		return fits;
	}
	object.path = pool__get(&search->paths, pool__count(&search->paths) - 1);
	if (object.dynamic.soname)
		pool__add_string(&search->sonames, object.dynamic.soname);
	map->objects[map->count++] = object;
	search->visit(object.path, search->context);
	return true;
}

static size_t origin_length(const char *directory)
{
	if (!strncmp(directory, "$ORIGIN", strlen("$ORIGIN")))
		return strlen("$ORIGIN");
	return strncmp(directory, "${ORIGIN}", strlen("${ORIGIN}")) ? 0 : strlen("${ORIGIN}");
}

/* `list` is the search path of `owner`, whose directory $ORIGIN stands for. It may be NULL. */
static bool try_directories(struct link_map *map, const struct object *needer, const char *name,
			    const struct object *owner, const char *list)
{
	while (list && *list) {
		size_t variable = origin_length(list), length = strcspn(list, ":");
		int origin = variable ? (int)(strrchr(owner->path, '/') - owner->path) : 0;
		char path[PATH_MAX];

		if (snprintf(path, sizeof(path), "%.*s%.*s%s%s", origin, owner->path,
			     (int)(length - variable), list + variable, length ? "/" : "",
			     name) < PATH_MAX &&
		    try_file(map, needer, path))
			return true;
		list += length + (list[length] == ':');
	}
	return false;
}

static bool try_cache(struct link_map *map, const struct object *needer, const char *name)
{
	size_t position = 0;
	const char *path;

	while ((path = loader_cache__next(&map->search->cache, name, &position))) {
		if (try_file(map, needer, path))
			return true;
	}
	return false;
}

/* The order is that of ld.so(8). */
static bool find_library(struct link_map *map, const struct object *needer, const char *name)
{
	const char *runpath = needer->dynamic.runpath;

	if (strchr(name, '/'))
		return try_file(map, needer, name);
	for (const struct object *owner = needer; owner && !runpath; owner = owner->parent) {
		if (!owner->dynamic.runpath &&
		    try_directories(map, needer, name, owner, owner->dynamic.rpath))
			return true;
	}
	return try_directories(map, needer, name, &map->objects[0],
			       map->search->library_path ?: getenv("LD_LIBRARY_PATH")) ||
	       try_directories(map, needer, name, needer, runpath) ||
	       try_cache(map, needer, name) ||
	       try_directories(map, needer, name, needer, DEFAULT_DIRECTORIES);
}

static void add_preloads(struct link_map *map, const char *names)
{
	char *list = names ? strdup(names) : NULL;

	for (char *rest = list; rest;)
		find_library(map, &map->objects[0], strsep(&rest, " :"));
	free(list);
}

void library_search__add_program(struct library_search *search, const char *path)
{
	struct link_map *map = calloc(1, sizeof(*map));

	if (!map)
		return;
	map->search = search;
	pool__free(&search->sonames);
	try_file(map, NULL, path);
	if (map->count && map->objects[0].dynamic.interpreter) {
		try_file(map, &map->objects[0], map->objects[0].dynamic.interpreter);
		add_preloads(map, getenv("LD_PRELOAD"));
		add_preloads(map, search->preloads);
	}
	for (size_t i = 0; i < map->count; i++) {
		vector__for_each(&map->objects[i].dynamic.needed, name) {
			if (is_new(&search->sonames, *name))
				find_library(map, &map->objects[i], *name);
		}
	}
	for (size_t i = 0; i < map->count; i++)
		dynamic__free(&map->objects[i].dynamic);
	free(map);
}

void library_search__init(struct library_search *search,
			  void (*visit)(const char *path, void *context), void *context)
{
	*search = (struct library_search){ .visit = visit, .context = context };
	loader_cache__load(&search->cache);
}

void library_search__free(struct library_search *search)
{
	loader_cache__free(&search->cache);
	pool__free(&search->sonames);
	pool__free(&search->paths);
}
