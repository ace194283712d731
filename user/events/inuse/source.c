/* It makes the alloc event follow its sampled blocks, and that event's source counts them. */
#include "user/events/source.h"

#include <bpf/libbpf.h>
#include <errno.h>

#include "base/macros.h"
#include "user/host/host.h"

static void configure(struct programs *programs, const struct programs_config *config)
{
	programs__enable(programs, "drop_heap");
	programs__size_lru(programs, "open_calls", 4096);
	programs__size_hash(programs, "blocks",
			    CLAMP(config->memory_limit / (4 * KIB), 4096, 262144));
	programs__settings(programs)->periods[EVENT_INUSE] = config->alloc_interval;
}

static int open_inuse(const struct event_context *context, void **link)
{
	int err;

	*link = bpf_program__attach(programs__find(context->programs, "drop_heap"));
	if (*link)
		return 0;
	err = -errno;
	host__explain(HOST_STAGE_BPF_ATTACH, err);
	return err;
}

static void free_inuse(void *link)
{
	bpf_link__destroy(link);
}

const struct event_source inuse_source = {
	.configure = configure,
	.open = open_inuse,
	.free = free_inuse,
};
