#include "base/quantity.h"

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/macros.h"

/* Leaves room to add a quantity to a clock or an address. */
#define LARGEST ((uint64_t)1 << 62)

struct unit {
	const char *spellings[6];
	uint64_t scale;
};

/* The first of each table is meant where no unit is given. */
static const struct unit sizes[] = {
	{ { "b" }, 1 },
	{ { "k", "kb", "ki", "kib" }, KIB },
	{ { "m", "mb", "mi", "mib" }, MIB },
	{ { "g", "gb", "gi", "gib" }, GIB },
	{ { "t", "tb", "ti", "tib" }, 1024 * GIB },
	{},
};

static const struct unit times[] = {
	{ { "s", "sec", "secs", "second", "seconds" }, SECOND },
	{ { "us" }, MICROSECOND },
	{ { "ms" }, MILLISECOND },
	{ { "m", "min", "mins", "minute", "minutes" }, 60 * SECOND },
	{ { "h", "hour", "hours" }, 3600 * SECOND },
	{ { "d", "day", "days" }, 86400 * SECOND },
	{},
};

/* strtod() would also take signs, exponents, hexadecimal and "inf". */
static bool take_number(const char **text, long double *number)
{
	long double divisor = 1;
	bool in_fraction = false, any = false;

	for (*number = 0; isdigit((unsigned char)**text) || (**text == '.' && !in_fraction);
	     ++*text) {
		if (**text == '.') {
			in_fraction = true;
			continue;
		}
		*number = *number * 10 + (**text - '0');
		divisor *= in_fraction ? 10 : 1;
		any = true;
	}
	*number /= divisor;
	*text += strspn(*text, " ");
	return any;
}

static uint64_t take_unit(const char **text, const struct unit *units)
{
	const char *word = *text;
	size_t length = 0;

	while (isalpha((unsigned char)word[length]))
		length++;
	*text += length + strspn(word + length, " ");
	for (; units->scale; units++) {
		for (const char *const *spelling = units->spellings; *spelling; spelling++) {
			if (strlen(*spelling) == length && !strncasecmp(*spelling, word, length))
				return units->scale;
		}
	}
	return 0;
}

static int parse(const char *text, const struct unit *units, int most_terms, uint64_t *out)
{
	long double total = 0, number;

	for (int term = 0; *text || !term; term++) {
		uint64_t scale;

		if (term == most_terms || !take_number(&text, &number))
			return -EINVAL;
		scale = !*text && !term ? units[0].scale : take_unit(&text, units);
		if (!scale)
			return -EINVAL;
		total += number * scale;
	}
	if (!(total <= LARGEST))
		return -ERANGE;
	*out = (uint64_t)(total + 0.5L);
	return 0;
}

int quantity__parse_size(const char *text, uint64_t *bytes)
{
	return parse(text, sizes, 1, bytes);
}

int quantity__parse_time(const char *text, uint64_t *nanoseconds)
{
	return parse(text, times, 4, nanoseconds);
}
