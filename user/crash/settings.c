/* The struct itself, then each string with its NUL: version, service, spool, and the lists. */
#include "user/crash/settings.h"

#include <errno.h>

#define SINGLE_STRINGS 3

static int pack_strings(struct settings *settings, const char *const *strings, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const char *text = strings[i] ?: "";

		if (vector__append(&settings->bytes, text, strlen(text) + 1))
			return -ENOMEM;
	}
	return 0;
}

int settings__pack(struct settings *settings, const struct upload_config *config)
{
	const char *singles[SINGLE_STRINGS] = { config->version, config->service,
						config->spool_dir };
	int err = vector__append(&settings->bytes, (const char *)config, sizeof(*config));

	err = err ?: pack_strings(settings, singles, SINGLE_STRINGS);
	err = err ?: pack_strings(settings, config->targets, config->target_count);
	err = err ?: pack_strings(settings, config->options, config->option_count);
	err = err ?: pack_strings(settings, config->labels, config->label_count);
	return !err && settings->bytes.count > SETTINGS_MAX_SIZE ? -E2BIG : err;
}

int settings__unpack(struct settings *settings)
{
	struct upload_config *config = &settings->config;
	const char *bytes = settings->bytes.items, **strings;
	size_t size = settings->bytes.count;

	if (size <= sizeof(*config) || bytes[size - 1])
		return -EBADMSG;
	memcpy(config, bytes, sizeof(*config));
	for (size_t at = sizeof(*config); at < size; at += strlen(bytes + at) + 1)
		if (vector__push(&settings->strings, bytes + at))
			return -ENOMEM;
	if (config->target_count > size || config->option_count > size ||
	    config->label_count > size ||
	    settings->strings.count != SINGLE_STRINGS + config->target_count +
					       config->option_count + config->label_count)
		return -EBADMSG;
	strings = settings->strings.items;
	config->version = strings[0];
	config->service = *strings[1] ? strings[1] : NULL;
	config->spool_dir = *strings[2] ? strings[2] : NULL;
	config->targets = strings + SINGLE_STRINGS;
	config->options = config->targets + config->target_count;
	config->labels = config->options + config->option_count;
	return 0;
}

void settings__free(struct settings *settings)
{
	vector__free(&settings->bytes);
	vector__free(&settings->strings);
}
