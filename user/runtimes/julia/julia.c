/* Julia. Where it cannot be read, its LLVM can write a jitdump. */
#include <stdlib.h>

#include "user/runtimes/julia/reader.h"
#include "user/runtimes/list.h"
#include "user/symbols/julia_name.h"

#ifdef __x86_64__
#define IS_READ_HERE true
#else
#define IS_READ_HERE false
#endif

enum {
	SWITCH_JIT_PROFILING = 1 << 0,
};

static unsigned int read_switches(const struct launch *launch)
{
	const char *value = string_block__find(&launch->environment, "ENABLE_JITPROFILING=");

	return value && strtol(value, NULL, 10) ? SWITCH_JIT_PROFILING : 0;
}

static void advise(const struct jit_facts *facts, struct jit_advice *advice)
{
	if (facts->has_dump)
		return;
	if (facts->switches & SWITCH_JIT_PROFILING)
		jit_advice__add(advice, "has ENABLE_JITPROFILING=1 but no jitdump: set JITDUMPDIR "
					"to the absolute path of a writable folder that is not "
					"mounted noexec.");
	else
		jit_advice__add(advice, "does not name its compiled functions: start it with "
					"ENABLE_JITPROFILING=1 in its environment.");
}

/* The same names are symbols in its system image, so the demangler has the parser. */
static bool parse_name(const char *raw, struct jit_name *out)
{
	return julia_name__clean(raw, out->name, sizeof(out->name));
}

const struct runtime julia_runtime = {
	.name = "Julia",
	.files = { "libjulia-internal", "libjulia-internal-debug" },
	.command = "julia",
	.script_suffix = ".jl",
	/* Without JITDUMPDIR, LLVM fills ~/.debug. */
	.variable = { .name = "ENABLE_JITPROFILING",
		      .value = "1",
		      .on_request = IS_READ_HERE,
		      .dump_folder = "JITDUMPDIR" },
	.read_switches = read_switches,
	.advise = advise,
	.forks_map_parents_dump = true,
	.parse_name = parse_name,
	.names_have_prefix = true,
	.sites = &julia_reader,
};
