#include "user/command/forecast.h"

#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "user/bpf/runtime_set.h"
#include "user/command/program.h"
#include "user/runtimes/list.h"

#define MOST_WORDS 64
#define SEPARATORS " \t\n;&|()<>'\"`="

/* What these run is in a file that we do not read, unless a shell is given -c. */
static const char *const shells[] = { "sh", "ash", "bash", "dash", "fish", "ksh", "zsh" };
static const char *const build_tools[] = { "make", "gmake", "ninja", "ctest", "just" };

static bool is_among(const char *name, const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!strcmp(name, names[i]))
			return true;
	return false;
}

static unsigned int runtimes_named(const char *path)
{
	const char *name = basename(path), *suffix = strrchr(name, '.') ?: "";
	unsigned int found = 0;

	for (size_t i = 0; i < RUNTIME_COUNT; i++) {
		const char *command = runtimes[i]->command, *script = runtimes[i]->script_suffix;

		if ((command && !strncmp(name, command, strlen(command))) ||
		    (script && !strcmp(suffix, script)))
			found |= RUNTIME_BIT(i + 1);
	}
	return found;
}

/* A script for anything but a runtime, such as a shell, may start any of them. */
static unsigned int runtimes_of_script(const char *name)
{
	struct script_line line;
	char path[PATH_MAX];

	if (program__find(name, path) || !program__read_script_line(path, &line))
		return 0;
	return (runtimes_named(line.interpreter) | runtimes_named(line.argument)) ?: ALL_RUNTIMES;
}

struct forecast {
	unsigned int runtimes, words;
	bool after_shell;
};

static void add_word(struct forecast *forecast, const char *word)
{
	const char *name = basename(word);
	bool is_option = word[0] == '-';

	if (forecast->after_shell && !is_option)
		forecast->runtimes = ALL_RUNTIMES;
	if (is_option) {
		forecast->after_shell &= word[1] == '-' || !strchr(word, 'c');
		return;
	}
	forecast->after_shell = is_among(name, shells, ARRAY_SIZE(shells));
	forecast->runtimes |= runtimes_named(word);
	if (is_among(name, build_tools, ARRAY_SIZE(build_tools)) ||
	    !strcmp(strrchr(name, '.') ?: "", ".sh"))
		forecast->runtimes = ALL_RUNTIMES;
	/* Any other path may be on a file system that has stalled. */
	if (!forecast->words || name == word || (name == word + 2 && word[0] == '.'))
		forecast->runtimes |= runtimes_of_script(word);
	forecast->words++;
}

unsigned int forecast__runtimes(char *const *argv)
{
	struct forecast forecast = {};
	char word[PATH_MAX];

	add_word(&forecast, *argv);
	while (*++argv) {
		for (const char *at = *argv; *at && forecast.words < MOST_WORDS;) {
			size_t length = strcspn(at, SEPARATORS);

			snprintf(word, sizeof(word), "%.*s", (int)MIN(length, sizeof(word) - 1),
				 at);
			if (length)
				add_word(&forecast, word);
			at += length ?: 1;
		}
	}
	return forecast.after_shell ? ALL_RUNTIMES : forecast.runtimes;
}
