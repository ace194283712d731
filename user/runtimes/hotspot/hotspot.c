/* HotSpot, OpenJDK's virtual machine. */
#include <limits.h>
#include <stdio.h>

#include "user/processes/stream.h"
#include "user/runtimes/hotspot/reader.h"
#include "user/runtimes/list.h"

#define FRAME_POINTER_FLAG "+PreserveFramePointer"
#define MAX_TMP_ENTRIES 65536

enum {
	SWITCH_FRAME_POINTER = 1 << 0,
};

struct counters_search {
	const struct launch *launch;
	int entries;
	bool has_flag;
};

static int search_counters(char *name, void *context)
{
	struct counters_search *search = context;
	struct string_block counters;
	char path[PATH_MAX];

	if (!strncmp(name, "hsperfdata_", strlen("hsperfdata_"))) {
		snprintf(path, sizeof(path), "/tmp/%s/%d", name, search->launch->inner_pid);
		search->has_flag =
			string_block__read(root__open(search->launch->root, path), &counters) &&
			string_block__mentions(&counters, FRAME_POINTER_FLAG);
		string_block__free(&counters);
	}
	return search->has_flag || ++search->entries == MAX_TMP_ENTRIES;
}

/* Flags may come from files. HotSpot lists them all among the counters that jstat reads. */
static bool counters_have_flag(const struct launch *launch)
{
	struct counters_search search = { .launch = launch };

	stream__each_name(root__open_directory(launch->root, "/tmp"), search_counters, &search);
	return search.has_flag;
}

static unsigned int read_switches(const struct launch *launch)
{
	bool on = !string_block__mentions(&launch->arguments, "-XX:-PreserveFramePointer") &&
		  (launch__mentions(launch, FRAME_POINTER_FLAG) || counters_have_flag(launch));

	return on ? SWITCH_FRAME_POINTER : 0;
}

static bool asks_for_map(const struct string_block *arguments)
{
	return string_block__mentions(arguments, "PerfMap");
}

static void advise(const struct jit_facts *facts, struct jit_advice *advice)
{
	if (jit_facts__lacks(facts, SWITCH_FRAME_POINTER))
		jit_advice__add(advice, "keeps no frame pointers, so its stacks are cut short or "
					"lack callers: start it with -XX:+PreserveFramePointer.");
	if (facts->has_dump || (facts->has_map && !jit_facts__misses_names(facts)))
		return;
	if (facts->ended)
		jit_advice__add(advice, "ended without an up-to-date perf map: start it with "
					"-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit "
					"(JDK 17 or later).");
	else
		jit_advice__add(advice,
				"has %s perf map to name its methods: run `jcmd %d "
				"Compiler.perfmap` (JDK 17 or later) before the profile ends.",
				facts->has_map ? "too old a" : "no", facts->pid);
}

/* "long com.example.Work.fib(int)", but not the stub "I2C/C2I adapters(0xb)". */
static bool parse_name(const char *raw, struct jit_name *out)
{
	const char *name = strchr(raw, ' '),
		   *end = name ? name + 1 + strcspn(name + 1, " (") : NULL;

	if (!end || *end != '(' || !memchr(name, '.', (size_t)(end - name)))
		return false;
	jit_name__copy(out->name, name + 1, end);
	return true;
}

const struct runtime hotspot_runtime = {
	.name = "Java",
	.otlp_frame_type = "jvm",
	.files = { "libjvm" },
	.command = "java",
	.script_suffix = ".jar",
	/*
	 * JDK 8 would refuse the last flag in JAVA_TOOL_OPTIONS, and does not read this variable.
	 * The first flag lets 9 to 15, which lack the last too, start all the same.
	 */
	.variable = { .name = "JDK_JAVA_OPTIONS",
		      .value = "-XX:+IgnoreUnrecognizedVMOptions -XX:+PreserveFramePointer "
			       "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
		      .on_request = true,
		      .user_choices = { "PerfMap", "-PreserveFramePointer" },
		      .alternative = "JAVA_TOOL_OPTIONS" },
	.asks_for_map = asks_for_map,
	.read_switches = read_switches,
	.advise = advise,
	.map_is_snapshot = true,
	.writes_map_at_exit = true,
	.parse_name = parse_name,
	.sites = &hotspot_reader,
};
