#include "user/events/alloc/unseen_results.h"

#include "base/clock.h"
#include "kernel/abi/alloc.h"
#include "user/bpf/map_scan.h"
#include "user/bpf/programs.h"
#include "user/events/alloc/allocations.h"
#include "user/processes/processes.h"

static void count_running(const void *key, const void *value, void *count)
{
	const struct open_call_key *call = key;
	const struct open_call *open = value;

	if (open->time + LONGEST_CALL > clock__monotonic() && !process__has_ended((pid_t)call->pid))
		++*(uint64_t *)count;
}

/* In this order, a call that ends meanwhile is found in the map, or among the closed, or both. */
uint64_t unseen_results__count(const struct programs *programs)
{
	uint64_t opened = programs__tally(programs, TALLY_CALLS_OPENED), known = 0;

	if (opened)
		map_scan(programs__map_fd(programs, "open_calls"), sizeof(struct open_call_key),
			 sizeof(struct open_call), count_running, &known);
	known += programs__tally(programs, TALLY_CALLS_CLOSED);
	return opened > known ? opened - known : 0;
}
