#include "base/macros.h"
#include "kernel/abi/rss.h"
#include "user/profile/event.h"

#define KIND(kind, name)                       \
	[TOUCHED_KIND(kind)] = { name, NULL }, \
	[UNATTRIBUTED_KIND(kind)] = { name, "[not attributed]" }

static const struct sample_kind kinds[] = {
	KIND(MEMORY_ANONYMOUS, "[anonymous]"),
	KIND(MEMORY_FILE, "[file]"),
	KIND(MEMORY_SHARED, "[shared]"),
	KIND(MEMORY_HUGETLB, "[hugetlb]"),
};

const struct event_description rss_description = {
	.example = { "-p 1234", "why its memory grows" },

	.title = "Resident growth",
	.heading = "Most resident growth",
	.unit = COST_BYTES,
	.blame = BLAME_APPLICATION,
	.kinds = kinds,
	.kind_count = ARRAY_SIZE(kinds),
	.is_snapshot = true,

	.count_type = { "rss_pages", "count" },
	.value_type = { "rss_space", "bytes" },
	.period_type = { "space", "bytes" },

	/* Datadog knows only a fixed list of types, and this is the nearest. */
	.datadog = {
		.columns = { { .type = { "inuse-space", "bytes" } } },
		.period_type = { "inuse-space", "bytes" },
	},
	.pyroscope_name = "memory",
};
