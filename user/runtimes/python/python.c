/*
 * CPython. The kernel reads its frames. Since 3.12 it can also call each function through a
 * trampoline that a perf map names, which serves for builds that we cannot read.
 */
#include <stdlib.h>

#include "user/runtimes/list.h"
#include "user/runtimes/python/code.h"
#include "user/runtimes/python/layout.h"

#define FIRST_MINOR_VERSION_WITH_TRAMPOLINES 12

/* ".12" of python3.12, or ".12.so.1.0" of its library. */
static bool has_trampolines(const char *suffix)
{
	return suffix[0] && strtol(suffix + 1, NULL, 10) >= FIRST_MINOR_VERSION_WITH_TRAMPOLINES;
}

/* "-X perf" or "-Xperf". */
static bool asks_for_map(const struct string_block *arguments)
{
	return string_block__find(arguments, "perf") || string_block__find(arguments, "-Xperf");
}

static void advise(const struct jit_facts *facts, struct jit_advice *advice)
{
	if (!facts->has_map && facts->has_dump && jit_facts__misses_names(facts))
		jit_advice__add(advice,
				"holds back the end of its jitdump until it exits: use -X perf.");
}

/* "py::Parser.parse:/srv/a.py" */
static bool parse_name(const char *raw, struct jit_name *out)
{
	const char *name = jit_name__after(raw, "py::"), *colon = name ? strchr(name, ':') : NULL;

	if (!colon || colon == name)
		return false;
	jit_name__copy(out->name, name, colon);
	jit_name__copy(out->file, colon + 1, colon + strlen(colon));
	return true;
}

static const struct interpreter_reader reader = {
	.examine = python__examine,
	.name_code = python__name_code,
	.has_trampolines = true,
	.jit_advice = "Python's JIT hides the innermost line, and may cut stacks: start it with "
		      "PYTHON_JIT=0.",
};

const struct runtime python_runtime = {
	.name = "Python",
	.otlp_frame_type = "cpython",
	.files = { "python3", "libpython3" },
	.command = "python",
	.script_suffix = ".py",
	.is_supported_version = has_trampolines,
	.often_embedded = true,
	.variable = { .name = "PYTHONPERFSUPPORT",
		      .value = "1",
		      .on_request = true,
		      .alternative = "PYTHON_PERF_JIT_SUPPORT" },
	.asks_for_map = asks_for_map,
	.advise = advise,
	.parse_name = parse_name,
	.names_have_prefix = true,
	.interpreter = &reader,
};
