/* Options as they were written, before their values are read. */
#pragma once

#include "user/cli/option_table.h"

/* Each replaces those before it. */
enum source {
	SOURCE_FILE,
	SOURCE_ENVIRONMENT,
	SOURCE_FLAG,
};

struct setting {
	const struct option_row *row;
	const char *value;
	enum source source;
	unsigned int line; /* in the file */
};

struct settings {
	VECTOR(struct setting) list;
	struct pool *texts; /* keeps the values */
};

/* Copies the first `length` bytes of the setting's value. */
int settings__add(struct settings *settings, struct setting setting, size_t length);

/* The option's last setting from the strongest source, or NULL. */
const struct setting *settings__winner(const struct settings *settings,
				       const struct option_row *row);

/* The three readers log why they fail, and return -EINVAL for bad usage. */

/* Also sets options->action and options->arguments. */
int settings__read_flags(struct settings *settings, char **argv, struct options *options);
int settings__read_environment(struct settings *settings, char **environment);
int settings__read_file(struct settings *settings, const char *path);

/* The same for a file's bytes. */
int settings__read_text(struct settings *settings, const char *path, const char *bytes,
			size_t size);
