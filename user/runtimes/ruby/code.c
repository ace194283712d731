#include "user/runtimes/ruby/code.h"

#include <ctype.h>
#include <stdio.h>

#include "kernel/abi/ruby.h"

#define NO_LINE 0
#define C_FUNCTION_FILE "<cfunc>"

static bool read_string(const struct code_part *part, char out[JIT_NAME_SIZE])
{
	const char *text = (const char *)part->bytes.data;

	out[0] = '\0';
	if (part->whole && part->bytes.size)
		jit_name__copy(out, text, text + part->bytes.size);
	return out[0];
}

/* The script's label is in Ruby's own file, whose pages a fork may lack. */
static bool read_label(const struct code_part *part, char out[JIT_NAME_SIZE])
{
	if (!read_string(part, out) && part->detail == RUBY_IS_MAIN)
		strcpy(out, "<main>");
	return out[0];
}

/* `eval` may be given a negative line. */
static uint32_t checked_line(uint32_t line)
{
	return line <= INT32_MAX ? line : NO_LINE;
}

/* What follows the likes of "rescue in block (2 levels) in ". */
static const char *base_label(const char *label)
{
	const char *in;

	while ((jit_name__after(label, "block ") || jit_name__after(label, "rescue in ") ||
		jit_name__after(label, "ensure in ")) &&
	       (in = strstr(label, " in ")))
		label = in + strlen(" in ");
	return label;
}

/* Not "<main>", "<class:Shop>" or "singleton class", whose blocks can be made methods too. */
static bool is_method(const char *base)
{
	return !(base[0] == '<' && isalpha((unsigned char)base[1])) &&
	       strcmp(base, "singleton class") != 0;
}

bool ruby__name_code(const struct code_part parts[CODE_PARTS], uint32_t position,
		     struct jit_name *out)
{
	char label[JIT_NAME_SIZE], owner[JIT_NAME_SIZE];
	uint32_t separator = parts[RUBY_OWNER].detail;
	const char *base;

	if (!read_label(&parts[RUBY_LABEL], label) ||
	    (separator && !read_string(&parts[RUBY_OWNER], owner)))
		return false;
	base = base_label(label);
	if (!separator || !is_method(base))
		strcpy(out->name, label);
	else if (snprintf(out->name, sizeof(out->name), "%.*s%s%c%s", (int)(base - label), label,
			  owner, separator == '.' ? '.' : '#', base) < 0)
		return false;
	if (parts[RUBY_LABEL].detail == RUBY_IS_C_FUNCTION) {
		strcpy(out->file, C_FUNCTION_FILE);
		return true;
	}
	read_string(&parts[RUBY_PATH], out->file);
	out->start_line = checked_line(parts[RUBY_PATH].detail);
	out->line = position == UNKNOWN_POSITION ? NO_LINE : checked_line(position);
	return true;
}
