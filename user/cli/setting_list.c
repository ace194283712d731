#include "user/cli/setting_list.h"

#include <ctype.h>
#include <errno.h>

int setting_list__add(struct setting_list *settings, struct setting setting, size_t length)
{
	int id = pool__add(settings->texts, setting.value, length);

	if (id < 0)
		return id;
	setting.value = pool__get(settings->texts, (uint32_t)id);
	return vector__push(&settings->list, setting);
}

const struct setting *setting_list__winner(const struct setting_list *settings,
					   const struct option_row *row)
{
	const struct setting *winner = NULL;

	for (size_t i = 0; i < settings->list.count; i++) {
		const struct setting *setting = &settings->list.items[i];

		if (setting->row == row && (!winner || setting->source >= winner->source))
			winner = setting;
	}
	return winner;
}

/* A list has a value a line. An empty variable is as good as none. */
static int read_variable(struct setting_list *settings, const struct option_row *row,
			 const char *text)
{
	int err = 0;

	while (!err && *(text += strspn(text, " \t\r\n"))) {
		size_t length = row->traits & OPTION_REPEATS ? strcspn(text, "\n") : strlen(text);

		while (isspace((unsigned char)text[length - 1]) && length > 1)
			length--;
		err = setting_list__add(
			settings, (struct setting){ row, text, SOURCE_ENVIRONMENT, 0 }, length);
		text += length;
	}
	return err;
}

int setting_list__read_environment(struct setting_list *settings, char **environment)
{
	int err = 0;

	for (const struct option_row *row = option_table; !err && row->name; row++) {
		char variable[OPTION_VARIABLE_SIZE];
		size_t length;

		if (row->traits & OPTION_FLAG_ONLY)
			continue;
		option_row__variable(row, variable);
		length = strlen(variable);
		for (char **entry = environment; !err && *entry; entry++) {
			if (!strncmp(*entry, variable, length) && (*entry)[length] == '=')
				err = read_variable(settings, row, *entry + length + 1);
		}
	}
	return err;
}
