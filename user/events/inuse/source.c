/* It makes the alloc event follow its sampled blocks, and that event's source counts them. */
#include "user/events/source.h"
#include "base/macros.h"

static void configure(struct programs *programs, const struct programs_config *config)
{
	programs__size_lru(programs, "open_calls", 4096);
	programs__size_hash(programs, "blocks",
			    CLAMP(config->memory_limit / (4 * KIB), 4096, 262144));
	programs__settings(programs)->periods[EVENT_INUSE] = config->alloc_interval;
}

const struct event_source inuse_source = { .configure = configure };
