/* PHP. The kernel reads its frames, and finds their lines. */
#include <stdio.h>

#include "kernel/abi/php.h"
#include "user/runtimes/list.h"
#include "user/runtimes/php/layout.h"

/* For "%.*s", which also stops at the NUL that hides the rest of an anonymous class's name. */
#define TEXT(part)                                  \
	(int)MIN((part).bytes.size, JIT_NAME_SIZE), \
		(part).bytes.size ? (const char *)(part).bytes.data : ""

static bool name_code(const struct code_part parts[CODE_PARTS], uint32_t position,
		      struct jit_name *out)
{
	if (!parts[PHP_NAME].whole || !parts[PHP_CLASS].whole || !parts[PHP_FILE].whole)
		return false;
	/* A file that a method includes has that method's class. */
	if (!parts[PHP_NAME].bytes.size)
		strcpy(out->name, "{main}");
	else if (snprintf(out->name, sizeof(out->name), "%.*s%s%.*s", TEXT(parts[PHP_CLASS]),
			  parts[PHP_CLASS].bytes.size ? "::" : "", TEXT(parts[PHP_NAME])) < 0)
		return false;
	out->line = position <= INT32_MAX ? position : 0;
	out->start_line = parts[PHP_FILE].detail <= INT32_MAX ? parts[PHP_FILE].detail : 0;
	return snprintf(out->file, sizeof(out->file), "%.*s", TEXT(parts[PHP_FILE])) >= 0;
}

static const struct interpreter_reader reader = {
	.examine = php__examine,
	.name_code = name_code,
	.has_frames_outside_loop = true,
};

const struct runtime php_runtime = {
	.name = "PHP",
	.otlp_frame_type = "php",
	.files = { "php", "php8", "php-fpm", "php-fpm8" },
	.command = "php",
	.script_suffix = ".php",
	.interpreter = &reader,
};
