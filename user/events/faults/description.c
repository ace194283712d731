#include "base/macros.h"
#include "kernel/abi/faults.h"
#include "user/profile/event.h"

static const struct sample_kind kinds[] = {
	[FAULT_MINOR] = { .name = "[minor fault]" },
	[FAULT_MAJOR] = { .name = "[major fault]" },
};

const struct event_description faults_description = {
	.title = "Page faults",
	.heading = "Most page faults",
	.unit = COST_OCCURRENCES,
	.noun = "fault",
	.blame = BLAME_APPLICATION,
	.kinds = kinds,
	.kind_count = ARRAY_SIZE(kinds),

	.count_type = { "fault_samples", "count" },
	.value_type = { "faults", "count" },
	.period_type = { "faults", "count" },

	/* Datadog knows only a fixed list of types. This is ddprof's for any perf event. */
	.datadog = {
		.columns = { { .type = { "tracepoint", "events" } } },
		.period_type = { "tracepoint", "events" },
	},
};
