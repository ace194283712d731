/* V8, as Node.js embeds it. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "user/processes/stream.h"
#include "user/runtimes/list.h"
#include "user/runtimes/v8/logs.h"
#include "user/runtimes/v8/names.h"
#include "user/runtimes/v8/reader.h"

/* Earlier ones refuse to start with our flags in NODE_OPTIONS. */
#define FIRST_NODE 12

enum {
	SWITCH_INTERPRETED_FRAMES = 1 << 0,
};

/* Node's installations have a header that gives the version; running it would take far longer. */
static bool is_old_node(const char *program)
{
	static const char definition[] = "#define NODE_MAJOR_VERSION ";
	char path[PATH_MAX + 64], text[4 * KIB];
	const char *found;

	if (!realpath(program, path))
		return false;
	snprintf(basename(path), 64, "../include/node/node_version.h");
	stream__text(root__open(NULL, path), text, sizeof(text));
	found = strstr(text, definition);
	return found && strtol(found + strlen(definition), NULL, 10) < FIRST_NODE;
}

static bool path_has_old_node(char *const *environment)
{
	const char *path = variables__find(environment, "PATH");

	while (path && *path) {
		size_t length = strcspn(path, ":");
		char program[PATH_MAX];

		snprintf(program, sizeof(program), "%.*s/node", (int)length, path);
		if (!access(program, X_OK))
			return is_old_node(program);
		path += length + (path[length] == ':');
	}
	return false;
}

static bool asks_for_map(const struct string_block *arguments)
{
	return string_block__find(arguments, "--perf");
}

static unsigned int read_switches(const struct launch *launch)
{
	bool on = launch__mentions(launch, "--interpreted-frames-native-stack") ||
		  launch__mentions(launch, "--interpreted_frames_native_stack");

	return on ? SWITCH_INTERPRETED_FRAMES : 0;
}

static void advise(const struct jit_facts *facts, struct jit_advice *advice)
{
	if (!facts->has_map && !facts->has_dump)
		jit_advice__add(advice, "does not name its JavaScript functions: start it with "
					"--perf-basic-prof --interpreted-frames-native-stack.");
	else if (jit_facts__lacks(facts, SWITCH_INTERPRETED_FRAMES))
		jit_advice__add(advice, "does not name the functions that it interprets: start it "
					"with --interpreted-frames-native-stack.");
	if (!facts->has_map && facts->has_dump && jit_facts__misses_names(facts))
		jit_advice__add(advice, "holds back the end of its jitdump until it exits: use "
					"--perf-basic-prof.");
}

const struct runtime v8_runtime = {
	.name = "Node.js",
	.otlp_frame_type = "v8js",
	.files = { "node", "nodejs", "libnode" },
	.command = "node",
	.script_suffix = ".js",
	/* Plain --perf-basic-prof makes every version open a log in the working directory. */
	.variable = { .name = "NODE_OPTIONS",
		      .value = "--perf-basic-prof-only-functions --interpreted-frames-native-stack",
		      .on_request = true,
		      .user_choices = { "perf" },
		      .is_refused = path_has_old_node },
	.asks_for_map = asks_for_map,
	.clean_up = v8_logs__remove,
	.read_switches = read_switches,
	.advise = advise,
	.parse_name = v8_name__parse,
	.names_have_prefix = true,
	.sites = &v8_reader,
};
