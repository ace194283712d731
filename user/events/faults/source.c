#include <errno.h>

#include "base/log.h"
#include "base/macros.h"
#include "user/events/faults/fault_hooks.h"
#include "user/events/source.h"

struct faults {
	const struct programs *programs;
	struct fault_hooks hooks;
};

static void configure(struct programs *programs, const struct programs_config *config)
{
	programs__enable(programs, "sample_fault");
	programs__size_walkers(programs, "fault_walkers", programs__cpu_count(programs));
	programs__expect_rate(programs, MAX(config->frequency, 1000));
}

static int open_faults(const struct event_context *context, void **state)
{
	struct faults *faults = *state = calloc(1, sizeof(*faults));

	if (!faults)
		return log__cannot_start("to sample page faults", -ENOMEM);
	faults->programs = context->programs;
	return 0;
}

static int start(void *state)
{
	struct faults *faults = state;

	return fault_hooks__open(&faults->hooks, faults->programs, NULL, "sample_fault");
}

static void stop(void *state)
{
	fault_hooks__close(&((struct faults *)state)->hooks);
}

static void update_counts(void *state)
{
	fault_hooks__follow_hotplug(&((struct faults *)state)->hooks);
}

const struct event_source faults_source = {
	.configure = configure,
	.open = open_faults,
	.start = start,
	.stop = stop,
	.free = free,
	.update_counts = update_counts,
};
