#include "user/session/pipeline.h"

#include <errno.h>
#include <malloc.h>

#include "base/clock.h"
#include "base/ledger.h"
#include "base/log.h"
#include "base/macros.h"
#include "base/mapped_file.h"
#include "user/binaries/binaries.h"
#include "user/collect/batch.h"
#include "user/command/command.h"
#include "user/discover/discover.h"
#include "user/events/events.h"
#include "user/profile/times.h"
#include "user/resolve/name_sources.h"
#include "user/runtimes/interpreters/interpreters.h"
#include "user/runtimes/sites/sites.h"
#include "user/session/budget.h"
#include "user/session/config.h"
#include "user/session/family.h"
#include "user/session/filling.h"
#include "user/symbols/symbols.h"

/* Sampling starts after this long even if the targets' tables are still being loaded. */
#define PRELOAD_TIMEOUT (10 * SECOND_OF_WORK)
#define CATCH_UP_TIMEOUT (2 * SECOND)
#define SITES_TIMEOUT (3 * SECOND_OF_WORK)
#define DOWNLOAD_TIMEOUT_MS 60000
#define TICK SECOND
/* About two samples. */
#define IDLE_BYTES_PER_SECOND 512
#define AGE_PERIOD (5 * SECOND)
#define MOST_COPIED (24 * MIB)
#define AGENT_PRELOAD_LIMIT (4 * MIB)

struct pipeline {
	const struct session_config *config;
	struct budget budget;
	struct programs *programs;
	struct family family;
	struct discover *discover;
	struct name_sources sources;
	struct profile *profile;
	uint64_t profile_start; /* monotonic */
	uint64_t unix_offset;   /* from that clock to Unix time, as of the profile's start */
	uint64_t settled;       /* samples up to this time have their names */
	uint64_t stop_time;
	uint64_t next_age;
	uint64_t refusals; /* of memory for tables, as of the last tick */
	uint64_t last_tick, bytes_at_last_tick;
	bool is_idle;
};

static int load_programs(struct pipeline *pipeline)
{
	const struct session_config *config = pipeline->config;
	struct budget_needs needs = { .events = config->events,
				      .backend_count = config->upload.target_count,
				      .spawn_sites = config->spawn_sites };
	const struct programs_config programs = {
		.events = config->events,
		.frequency = config->frequency,
		.max_depth = config->max_depth,
		.alloc_interval = config->alloc_interval,
		.memory_limit = config->memory_limit,
		.least_for_others = budget__least(&needs),
		.reads_runtimes = config->reads_runtimes,
		/* Among many processes, any runtime may start at any time. */
		.defers_runtimes = session_config__only_by_pid(config) || !config->reads_runtimes,
		.spawn_sites = config->spawn_sites,
		.finds_wakers = config->finds_wakers,
		.by_pid = config->command || config->pid_count,
		.by_cgroup = session_config__has_workloads(config),
		.command_pid = config->command ? command__pid(config->command) : 0,
		.names = config->names,
		.name_count = config->name_count,
		.v1_controller = processes__v1_controller(pipeline->sources.processes),
	};
	int err = events__load_programs(&programs, &pipeline->programs);

	if (!err)
		err = family__follow(config, pipeline->sources.processes, pipeline->programs,
				     &pipeline->family);
	if (err)
		return err;
	if (config->command)
		programs__expect_runtimes(pipeline->programs, command__forecast(config->command));
	/* libbpf has freed the kernel's types. */
	malloc_trim(0);
	needs.map_bytes = programs__bytes(pipeline->programs);
	pipeline->budget = budget__open(config->memory_limit, &needs);
	return 0;
}

/*
 * Most of a host's large files are mapped by processes that hardly run. An agent would keep their
 * tables for days, to save a stack or two of each. A sleeper's stack has no second chance.
 */
static size_t preload_limit(const struct pipeline *pipeline)
{
	const struct session_config *config = pipeline->config;
	bool only_ticks = pipeline__has_ticks(pipeline) && __builtin_popcount(config->events) == 1;
	bool may_wait = session_config__is_continuous(config) &&
			session_config__is_whole_system(config) && only_ticks &&
			programs__see_whole_host();

	return may_wait ? AGENT_PRELOAD_LIMIT : SIZE_MAX;
}

/* From the symbols' budget. An agent names every interval, so a rewrite costs it few samples. */
static size_t copy_budget(const struct pipeline *pipeline)
{
	size_t parts = session_config__is_continuous(pipeline->config) ? 32 : 4;

	return MIN(pipeline->budget.symbols / parts, MOST_COPIED);
}

static struct file_describer describer(const struct pipeline *pipeline)
{
	if (!pipeline->config->reads_runtimes)
		return (struct file_describer){};
	return (struct file_describer){ interpreters__describe, interpreters__forget,
					pipeline->sources.interpreters };
}

static int open_interpreters(struct pipeline *pipeline)
{
	int err = interpreters__new(pipeline->programs, pipeline->budget.interpreters,
				    &pipeline->sources.interpreters);

	return err ? log__cannot_start("to read interpreters", err) : 0;
}

static int open_name_sources(struct pipeline *pipeline)
{
	const struct session_config *config = pipeline->config;
	struct name_sources *sources = &pipeline->sources;
	const struct binaries_config binaries = {
		.programs = pipeline->programs,
		.table_budget = pipeline->budget.tables,
		.copy_budget = copy_budget(pipeline),
		.preload_limit = preload_limit(pipeline),
		.debug_dirs = config->debug_dirs,
		.describer = describer(pipeline),
	};
	const struct symbolizer_config symbols = {
		.debug_dirs = config->debug_dirs,
		.memory_budget = pipeline->budget.symbols,
		.lines = config->lines,
		.stays_compressed = session_config__is_agent(config),
	};
	const struct jit_config jit = {
		.processes = sources->processes,
		.memory_limit = pipeline->budget.jit,
		.environment = config->command ? command__jit_environment(config->command) : NULL,
	};
	int err = binaries__new(&binaries, &sources->binaries);

	if (!err)
		err = symbolizer__new(&symbols, &sources->symbolizer);
	if (!err)
		err = jit__new(&jit, &sources->jit);
	return err ? log__cannot_start("to read the targets' files", err) : 0;
}

static struct mapped_file *get_file(void *context, uint32_t id)
{
	const struct name_sources *sources = context;
	struct mapped_file *mapped;
	struct symbol_file file;

	binaries__get_file(sources->binaries, id, &file);
	mapped = file.copy ?: file.mapped;
	if (mapped)
		mapped_file__get(mapped);
	binaries__put_file(&file);
	return mapped;
}

static void note_reading(void *context, const struct process_key *key,
			 const struct runtime *runtime, bool is_read, const char *problem)
{
	jit__notice_reading(((struct name_sources *)context)->jit, key, runtime, is_read, problem);
}

static int start_sites(struct pipeline *pipeline)
{
	const struct sites_config sites = { pipeline->programs, pipeline->budget.jit, get_file,
					    note_reading, &pipeline->sources };
	int err = pipeline->config->reads_runtimes ? sites__start(&sites, &pipeline->sources.sites)
						   : 0;

	return err ? log__cannot_start("to read runtimes", err) : 0;
}

static int open_events(struct pipeline *pipeline)
{
	const struct event_context context = {
		pipeline->programs,
		pipeline->sources.binaries,
		pipeline->sources.processes,
		pipeline->budget.samples,
		pipeline->budget.batch,
		pipeline->budget.kept,
		pipeline->sources.interpreters,
		pipeline->config->keeps_times,
	};

	return events__open(&context, &pipeline->sources.events);
}

static int start_discovery(struct pipeline *pipeline)
{
	const struct session_config *config = pipeline->config;
	const struct discover_config discover = {
		.programs = pipeline->programs,
		.events = pipeline->sources.events,
		.binaries = pipeline->sources.binaries,
		.processes = pipeline->sources.processes,
		.jit = pipeline->sources.jit,
		.sites = pipeline->sources.sites,
		.frequency = config->frequency,
		.command = config->command,
		.pids = pipeline->family.pids.items,
		.pid_count = pipeline->family.pids.count,
		.search = !session_config__only_by_pid(config),
	};
	uint64_t deadline = clock__monotonic() + PRELOAD_TIMEOUT;
	int err = discover__start(&discover, &pipeline->discover);

	if (err)
		return log__cannot_start("to follow the targets", err);
	discover__catch_up(pipeline->discover, deadline);
	binaries__wait(pipeline->sources.binaries, deadline);
	sites__catch_up(pipeline->sources.sites, deadline);
	return 0;
}

int pipeline__open(const struct session_config *config, struct processes *processes,
		   struct pipeline **out)
{
	struct pipeline *pipeline = *out = calloc(1, sizeof(*pipeline));
	int err;

	if (!pipeline)
		return log__cannot_start("to profile", -ENOMEM);
	pipeline->config = config;
	pipeline->sources.processes = processes;
	err = load_programs(pipeline);
	if (!err)
		err = open_interpreters(pipeline);
	if (!err)
		err = open_name_sources(pipeline);
	if (!err)
		err = start_sites(pipeline);
	if (!err)
		err = open_events(pipeline);
	if (!err)
		err = start_discovery(pipeline);
	if (!err)
		err = programs__complete(pipeline->programs);
	if (!err)
		err = events__prepare(pipeline->sources.events,
				      clock__monotonic() + PRELOAD_TIMEOUT);
	return err;
}

bool pipeline__close(struct pipeline *pipeline)
{
	bool stopped;

	if (!pipeline)
		return true;
	stopped = discover__stop(pipeline->discover);
	stopped &= sites__stop(pipeline->sources.sites);
	/* No other thread uses `jit`, whose end removes the files that we made runtimes write. */
	if (stopped && pipeline->sources.jit)
		jit__free(pipeline->sources.jit);
	stopped &= events__stop_threads(pipeline->sources.events);
	stopped &= binaries__stop(pipeline->sources.binaries);
	/* The threads use each other's modules, so one that is abandoned keeps them all. */
	if (!stopped)
		return false;
	discover__free(pipeline->discover);
	sites__free(pipeline->sources.sites);
	profile__free(pipeline->profile);
	if (pipeline->sources.symbolizer)
		symbolizer__free(pipeline->sources.symbolizer);
	events__free(pipeline->sources.events);
	binaries__free(pipeline->sources.binaries);
	interpreters__free(pipeline->sources.interpreters);
	programs__free(pipeline->programs);
	vector__free(&pipeline->family.pids);
	free(pipeline);
	return true;
}

bool pipeline__has_ticks(const struct pipeline *pipeline)
{
	return programs__tick_fd(pipeline->programs) >= 0;
}

size_t pipeline__children_left_out(const struct pipeline *pipeline)
{
	return pipeline->family.left_out;
}

static void begin_profile(struct pipeline *pipeline)
{
	pipeline->profile = NULL;
	pipeline->profile_start = pipeline->settled;
	pipeline->unix_offset = clock__unix() - clock__monotonic();
}

int pipeline__start(struct pipeline *pipeline)
{
	pipeline->settled = clock__monotonic();
	begin_profile(pipeline);
	pipeline->next_age = pipeline->settled + AGE_PERIOD;
	symbolizer__watch_kernel(pipeline->sources.symbolizer);
	return events__start(pipeline->sources.events);
}

void pipeline__stop(struct pipeline *pipeline)
{
	/* A child that came and went just now is still to be counted as missed. */
	if (events__await_mappings(pipeline->sources.events))
		discover__catch_up(pipeline->discover, clock__monotonic() + CATCH_UP_TIMEOUT / 4);
	pipeline->stop_time = clock__monotonic();
	events__stop(pipeline->sources.events);
	/* An agent must end in time, and has had its earlier intervals to download in. */
	if (!session_config__is_continuous(pipeline->config))
		pipeline->sources.download_timeout_ms = DOWNLOAD_TIMEOUT_MS;
}

static void forget_symbols(uint32_t id, void *symbolizer)
{
	symbolizer__forget(symbolizer, id);
	symbolizer__forget(symbolizer, UNREADABLE_FILE_ID(id));
}

static void age_files(struct pipeline *pipeline)
{
	binaries__age(pipeline->sources.binaries, pipeline->settled, forget_symbols,
		      pipeline->sources.symbolizer);
	pipeline->next_age = clock__monotonic() + AGE_PERIOD;
}

static void measure_memory(struct pipeline *pipeline)
{
	const struct profile *profile = pipeline->profile;
	size_t peak = profile ? profile__peak_bytes(profile) : 0;

	ledger__set(ACCOUNT_PROFILE, peak);
	ledger__set(ACCOUNT_COPIES, binaries__copied_bytes(pipeline->sources.binaries));
	budget__measure(profile ? peak - profile__bytes(profile) : 0);
}

/* Far from its limit, an agent measures when it ages its files, and before it names samples. */
static bool needs_measuring(const struct pipeline *pipeline)
{
	return !session_config__is_agent(pipeline->config) ||
	       ledger__spare(ACCOUNT_OTHER) < pipeline->budget.limit / 2 ||
	       clock__monotonic() >= pipeline->next_age;
}

/* Only this thread may touch the symbols. A table that was refused is tried again later. */
static void free_symbols_for_others(struct pipeline *pipeline)
{
	uint64_t refusals = ledger__refusals(ACCOUNT_TABLES) + ledger__refusals(ACCOUNT_COMPILING);
	size_t room = ledger__room(ACCOUNT_SYMBOLS);

	if (refusals != pipeline->refusals || ledger__used(ACCOUNT_SYMBOLS) > room - room / 8)
		symbolizer__give_way(pipeline->sources.symbolizer);
	pipeline->refusals = refusals;
}

/* Names the samples so far and adds them to the profile, which frees what only they needed. */
static int settle(struct pipeline *pipeline)
{
	struct name_sources *sources = &pipeline->sources;
	uint64_t now = pipeline->stop_time ? pipeline->stop_time : clock__monotonic();
	struct batch batch;
	int err = pipeline->profile ? 0 : profile__new(&pipeline->profile);

	if (err)
		return err;
	events__take(pipeline->sources.events, now, &batch);
	batch__shift_times(&batch, pipeline->unix_offset);
	pipeline->profile->times.are_kept = batch.keeps_times;
	/* An idle agent that has nothing to name lets those threads sleep. */
	if (batch.totals.count || !pipeline->is_idle || pipeline->stop_time) {
		discover__catch_up(pipeline->discover, clock__monotonic() + CATCH_UP_TIMEOUT);
		sites__catch_up(sources->sites, clock__monotonic() + SITES_TIMEOUT);
	}
	symbolizer__set_budget(sources->symbolizer,
			       pipeline->budget.symbols -
				       binaries__copied_bytes(sources->binaries));
	measure_memory(pipeline);
	err = filling__add_batch(sources, &batch, &pipeline->profile);
	batch__free(&batch);
	pipeline->settled = now;
	if (!pipeline->stop_time) {
		symbolizer__trim(sources->symbolizer);
		jit__trim(sources->jit, now);
		if (interpreters__will_drop_names(sources->interpreters))
			events__each_held(sources->events, interpreters__keep_names,
					  sources->interpreters);
		interpreters__trim(sources->interpreters);
		if (sites__will_drop_names(sources->sites))
			events__each_held(sources->events, sites__keep_names, sources->sites);
		sites__trim(sources->sites);
		age_files(pipeline);
	}
	return err;
}

/* An agent has no need of it: it uploads early. */
static int make_room(struct pipeline *pipeline)
{
	if (session_config__is_continuous(pipeline->config) ||
	    profile__bytes(pipeline->profile) - pipeline->profile->times.bytes <=
		    pipeline->budget.profile)
		return 0;
	return filling__coarsen(&pipeline->profile, pipeline->budget.profile);
}

static void settle_early(struct pipeline *pipeline)
{
	if (settle(pipeline) || make_room(pipeline))
		log_warn("out of memory: some samples are missing from the profile.");
	malloc_trim(0);
}

int pipeline__tick_fd(const struct pipeline *pipeline)
{
	return events__full_fd(pipeline->sources.events);
}

/* Few samples bring little to measure or to make room for. A burst makes the tick's fd readable. */
static void note_idleness(struct pipeline *pipeline)
{
	uint64_t now = clock__monotonic(), bytes = events__bytes_read(pipeline->sources.events);
	uint64_t elapsed = MAX(now - MAX(pipeline->last_tick, pipeline->profile_start), TICK);

	pipeline->is_idle =
		session_config__is_agent(pipeline->config) &&
		(bytes - pipeline->bytes_at_last_tick) / IDLE_BYTES_PER_SECOND < elapsed / SECOND;
	pipeline->last_tick = now;
	pipeline->bytes_at_last_tick = bytes;
	discover__set_idle(pipeline->discover, pipeline->is_idle);
}

uint64_t pipeline__next_tick(const struct pipeline *pipeline)
{
	return MAX(clock__monotonic() + TICK, pipeline->is_idle ? pipeline->next_age : 0);
}

bool pipeline__tick(struct pipeline *pipeline)
{
	struct binaries *binaries = pipeline->sources.binaries;

	symbolizer__watch_kernel(pipeline->sources.symbolizer);
	if (needs_measuring(pipeline))
		measure_memory(pipeline);
	free_symbols_for_others(pipeline);
	if (events__tick(pipeline->sources.events) > pipeline->budget.samples ||
	    binaries__crowded(binaries) || interpreters__crowded(pipeline->sources.interpreters) ||
	    sites__crowded(pipeline->sources.sites)) {
		settle_early(pipeline);
	} else if (clock__monotonic() >= pipeline->next_age) {
		age_files(pipeline);
		/* A single run names at its end, when it can wait for debug files. */
		if (session_config__is_continuous(pipeline->config) &&
		    binaries__await_names(binaries)) {
			settle_early(pipeline);
			/* It takes one more batch to show that no sleeping thread needs the file.
			 */
			pipeline->next_age = 0;
		}
	}
	note_idleness(pipeline);
	return filling__is_worth_uploading(pipeline->profile, pipeline->budget.profile);
}

int pipeline__take_profile(struct pipeline *pipeline, struct profile **out)
{
	const struct session_config *config = pipeline->config;
	struct profile *profile;
	int err;

	events__end_profile(pipeline->sources.events);
	err = settle(pipeline);
	profile = pipeline->profile;
	if (profile)
		err = filling__finish(profile) ?: err;
	if (err)
		log_error("out of memory: samples are missing from the profile.\n"
			  "Lower --frequency or --max-depth, or give ebpfprof more memory.");
	if (!profile)
		return err;
	profile->duration = pipeline->settled - pipeline->profile_start;
	profile->start_time = pipeline->profile_start + pipeline->unix_offset;
	profile->events = config->events;
	profile->max_depth = config->max_depth;
	profile->memory_limit = pipeline->budget.limit;
	for (int event = 0; event < EVENT_COUNT; event++)
		profile->period[event] = programs__settings(pipeline->programs)->periods[event];
	begin_profile(pipeline);
	*out = profile;
	return 0;
}

void pipeline__summarize(struct pipeline *pipeline, jit_hint_fn emit, void *context)
{
	events__summarize(pipeline->sources.events, emit, context);
}

void pipeline__hints(struct pipeline *pipeline, jit_hint_fn emit, void *context)
{
	interpreters__hints(pipeline->sources.interpreters, emit, context);
	sites__hints(pipeline->sources.sites, emit, context);
	jit__hints(pipeline->sources.jit, emit, context);
	events__hints(pipeline->sources.events, emit, context);
}
