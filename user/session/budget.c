#include "user/session/budget.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/heap.h"
#include "base/ledger.h"
#include "base/log.h"
#include "base/macros.h"
#include "base/metric.h"
#include "kernel/abi/records.h"
#include "user/collect/cpu_clocks.h"
#include "user/formats/quantity.h"
#include "user/symbols/kernel/unload_events.h"

/* With less than this limit gives them, the stacks of an ordinary program would be cut. */
#define LEAST_LIMIT_FOR_STACKS (64 * MIB)

/* Beyond the floors: enough to compile a compiler's table, or for a few seconds of its profile. */
#define LEAST_IN_COMMON (8 * MIB)

/* While the programs load: the verifier's states, and libbpf's copy of the kernel's types. */
#define LEAST_FOR_LOADING (28 * MIB)
#define LOADING_FOR_EACH_EVENT (3 * MIB)
/* The verifier needs that much more for these events' programs, even if they are alone. */
#define LARGEST_EVENTS (EVENT_BIT(EVENT_OFFCPU) | EVENT_BIT(EVENT_RSS))
#define LOADING_FOR_LARGEST (9 * MIB)

#define LEAST_FOR_INTERPRETERS MIB
#define CHUNK_BYTES ((size_t)CHUNK_SIZE + CHUNK_OVERLAP)

/* An account's floor is its least, and some 64ths of what the limit has beyond the least of all. */
static const struct plan {
	size_t least;
	size_t for_uploads, for_each_backend; /* more of the same */
	unsigned int share;
	bool is_in_heap;
} plans[ACCOUNT_COUNT] = {
	/*
	 * The code that runs all the time; the BPF programs, and the kernel's stacks, files and
	 * mappings for us; and a margin for what grows between two measurements.
	 */
	[ACCOUNT_PROGRAM] = { .least = 5 * MIB, .for_uploads = 2 * MIB, .share = 1 },
	[ACCOUNT_TABLES] = { .least = CHUNK_BYTES },
	[ACCOUNT_COMPILING] = { .least = MIB, .is_in_heap = true },
	[ACCOUNT_SYMBOLS] = { .least = 2 * MIB, .share = 2, .is_in_heap = true },
	[ACCOUNT_JIT] = { .least = 512 * KIB, .share = 1, .is_in_heap = true },
	[ACCOUNT_SITES] = { .least = 256 * KIB, .share = 2, .is_in_heap = true },
	[ACCOUNT_INTERPRETERS] = { .least = LEAST_FOR_INTERPRETERS, .is_in_heap = true },
	[ACCOUNT_SAMPLES] = { .least = 3 * MIB / 2, .share = 4, .is_in_heap = true },
	[ACCOUNT_KEPT] = { .least = 512 * KIB, .share = 2, .is_in_heap = true },
	[ACCOUNT_PROFILE] = { .least = 2 * MIB, .share = 2, .is_in_heap = true },
	[ACCOUNT_UPLOADS] = { .for_each_backend = MIB, .share = 1, .is_in_heap = true },
	[ACCOUNT_OTHER] = { .least = 2 * MIB, .for_uploads = 2 * MIB },
};

struct budget budget__divide(uint64_t limit)
{
	size_t part = limit / 32, part_for_stacks = MAX(limit, LEAST_LIMIT_FOR_STACKS) / 32;

	return (struct budget){
		.limit = limit,
		.tables = 10 * part,
		.symbols = 12 * part,
		.jit = 3 * part,
		.interpreters = MAX(part, LEAST_FOR_INTERPRETERS),
		.samples = part,
		.batch = 2 * part_for_stacks,
		.kept = 2 * part_for_stacks,
		.profile = 2 * part_for_stacks,
		.uploads = 2 * part,
	};
}

static size_t least_of(enum account account, const struct budget_needs *needs)
{
	const struct plan *plan = &plans[account];

	if (account == ACCOUNT_BUFFERS)
		return needs->map_bytes + cpu_clocks__bytes() + unload_events__bytes();
	if (account == ACCOUNT_KEPT && !needs->spawn_sites &&
	    !(needs->events &
	      (EVENT_BIT(EVENT_OFFCPU) | EVENT_BIT(EVENT_INUSE) | EVENT_BIT(EVENT_RSS))))
		return 0;
	return plan->least + (needs->backend_count ? plan->for_uploads : 0) +
	       needs->backend_count * plan->for_each_backend;
}

static size_t least_for_running(const struct budget_needs *needs)
{
	size_t least = LEAST_IN_COMMON;

	for (enum account account = 0; account < ACCOUNT_COUNT; account++)
		least += least_of(account, needs);
	/* The interpreters' names take a 32nd of the whole, if that is more than their least. */
	return MAX(least, (least - LEAST_FOR_INTERPRETERS) / 31 * 32 + 32);
}

size_t budget__least(const struct budget_needs *needs)
{
	size_t for_events = LOADING_FOR_EACH_EVENT *
			    (size_t)(__builtin_popcount(needs->events) + needs->spawn_sites);

	if (needs->events & LARGEST_EVENTS)
		for_events = MAX(for_events, LOADING_FOR_LARGEST);
	return MAX(least_for_running(needs),
		   least_of(ACCOUNT_BUFFERS, needs) + LEAST_FOR_LOADING + for_events);
}

/* Some maps grow with the limit, by under a 16th of it. The new limit must do when it is given. */
static size_t raise_limit(size_t limit, size_t least)
{
	size_t raised = ROUND_UP(least + (least - limit) / 16, MIB);

	log_warn(
		"a memory limit of %s is too low for this run, and is raised to %zu MiB.\n"
		"Give --memory-limit %zuM or more. Fewer events and a lower --max-depth need less.",
		quantity__bytes(limit).text, raised / MIB, raised / MIB);
	return raised;
}

struct budget budget__open(uint64_t limit, const struct budget_needs *needs)
{
	size_t least = budget__least(needs), floors[ACCOUNT_COUNT];
	struct budget budget = budget__divide(limit < least ? raise_limit(limit, least) : limit);
	size_t beyond = budget.limit - least_for_running(needs);

	for (enum account account = 0; account < ACCOUNT_COUNT; account++) {
		size_t own = least_of(account, needs);

		floors[account] = own ? own + beyond / 64 * plans[account].share : 0;
	}
	floors[ACCOUNT_INTERPRETERS] = budget.interpreters;
	ledger__set_limit(budget.limit, floors);
	ledger__set(ACCOUNT_PROGRAM, floors[ACCOUNT_PROGRAM]);
	ledger__set(ACCOUNT_BUFFERS, floors[ACCOUNT_BUFFERS]);
	/* One batch fills while the last is being named. */
	budget.samples = MIN(budget.samples, floors[ACCOUNT_SAMPLES] / 2);
	metric__set(metric__gauge("memory_limit_bytes", "The limit on memory that is in force."),
		    budget.limit);
	budget__measure(0);
	return budget;
}

static size_t status_field(const char *status, const char *key)
{
	const char *line = strstr(status, key);

	return line ? strtoull(line + strlen(key), NULL, 10) * KIB : 0;
}

/* With its page tables. The pages of files are left out: the kernel takes them back at need. */
static size_t anonymous_bytes(void)
{
	int fd = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
	char status[8192] = "";

	if (fd < 0)
		return 0;
	if (read(fd, status, sizeof(status) - 1) < 0)
		status[0] = '\0';
	close(fd);
	return status_field(status, "\nRssAnon:") + status_field(status, "\nVmSwap:") +
	       status_field(status, "\nVmPTE:");
}

static size_t used_by_accounts(bool only_in_heap)
{
	size_t used = 0;

	for (enum account account = 0; account < ACCOUNT_COUNT; account++)
		used += !only_in_heap || plans[account].is_in_heap ? ledger__used(account) : 0;
	return used;
}

void budget__measure(size_t unused)
{
	size_t before = used_by_accounts(true);
	size_t measured = HEAP_IS_SANITIZED ? 0 : anonymous_bytes();
	size_t after = used_by_accounts(true);
	/* Other threads take and give back meanwhile. */
	size_t claimed = MAX(before, after) - unused;

	ledger__set(ACCOUNT_OTHER, measured - MIN(claimed, measured));
	metric__set(metric__gauge("memory_bytes", "Memory that counts against the limit."),
		    used_by_accounts(false));
}
