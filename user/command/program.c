#include "user/command/program.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/command/libraries.h"
#include "user/processes/root.h"
#include "user/processes/stream.h"

#define MAX_SCRIPT_DEPTH 5

static int check_runnable(const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return -errno;
	if (!S_ISREG(status.st_mode))
		return S_ISDIR(status.st_mode) ? -EISDIR : -EACCES;
	return faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) ? -errno : 0;
}

int program__find(const char *name, char path[PATH_MAX])
{
	const char *search = getenv("PATH");
	int result = -ENOENT;

	if (strchr(name, '/') || !name[0])
		return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX ? check_runnable(path)
								       : -ENAMETOOLONG;
	for (search = search ? search : "/bin:/usr/bin";; search++) {
		int length = (int)strcspn(search, ":");

		if (snprintf(path, PATH_MAX, "%.*s/%s", length ? length : 1, length ? search : ".",
			     name) < PATH_MAX) {
			int err = check_runnable(path);

			if (!err)
				return 0;
			/* A folder that we may not search, such as one of root's, hides nothing. */
			if (err == -EACCES && !access(path, F_OK))
				result = err;
		}
		search += length;
		if (!*search)
			return result;
	}
}

static const char *take_word(const char *text, char *word, size_t size)
{
	size_t length;

	text += strspn(text, " \t");
	length = strcspn(text, " \t\n");
	snprintf(word, size, "%.*s", (int)length, text);
	return text + length;
}

bool program__read_script_line(const char *path, struct script_line *out)
{
	char start[256];
	const char *rest;

	if (stream__text(root__open(NULL, path), start, sizeof(start)) ||
	    strncmp(start, "#!", 2) != 0)
		return false;
	rest = take_word(start + 2, out->interpreter, sizeof(out->interpreter));
	rest = take_word(rest, out->argument, sizeof(out->argument));
	if (!strcmp(out->argument, "-S"))
		take_word(rest, out->argument, sizeof(out->argument));
	return true;
}

static bool is_loader(const char *path)
{
	const char *name = basename(path);

	return !strcmp(name, "ld.so") || (!strncmp(name, "ld-", 3) && strstr(name, ".so"));
}

/* Adds the program that the dynamic loader is to run, when that is run by name: see ld.so(8). */
static void add_loaded_program(struct library_search *search, char *const *arguments)
{
	for (; *arguments && !strncmp(*arguments, "--", 2); arguments++) {
		const char *option = *arguments + 2;

		if (!*option || !strcmp(option, "inhibit-cache"))
			continue;
		/* Of the options that let it run a program, all others take a value. */
		if (!*++arguments)
			return;
		if (!strcmp(option, "library-path"))
			search->library_path = *arguments;
		else if (!strcmp(option, "preload"))
			search->preloads = *arguments;
	}
	if (*arguments)
		library_search__add_program(search, *arguments);
}

void program__each_file(const char *path, char *const *arguments,
			void (*visit)(const char *path, void *context), void *context)
{
	struct library_search search;
	struct script_line line;
	char current[PATH_MAX];

	library_search__init(&search, visit, context);
	snprintf(current, sizeof(current), "%s", path);
	for (int i = 0; i < MAX_SCRIPT_DEPTH && program__read_script_line(current, &line); i++) {
		library_search__add_program(&search, line.interpreter);
		if (strcmp(basename(line.interpreter), "env") != 0 ||
		    program__find(line.argument, current))
			snprintf(current, sizeof(current), "%s", line.interpreter);
	}
	library_search__add_program(&search, current);
	if (is_loader(path))
		add_loaded_program(&search, arguments);
	library_search__free(&search);
}
