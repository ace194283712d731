#include "user/events/events.h"

#include <errno.h>

#include "base/log.h"
#include "base/metric.h"
#include "user/collect/cpu_clocks.h"
#include "user/collect/drain.h"
#include "user/collect/sample_counts.h"
#include "user/probes/prober.h"
#include "user/runtimes/interpreters/interpreters.h"
#include "user/spawns/spawns.h"

static const struct event_source *const sources[EVENT_COUNT] = {
#define X(code, name) &name##_source,
	FOR_EACH_EVENT(X)
#undef X
};

struct open_source {
	const struct event_source *source; /* NULL if the run does not have the event */
	void *state;
};

struct events {
	struct programs *programs;
	struct interpreters *interpreters;
	struct cpu_clocks *clocks;
	struct drain *drain;
	struct spawns *spawns; /* or NULL */
	struct sample_counts counts;
	struct metric *files_refused;
	struct open_source open[EVENT_COUNT];
};

/* Declares `each`, in turn each open source that has this function. */
#define for_each_source(events, each, function)                 \
	for (const struct open_source *(each) = (events)->open; \
	     (each) < (events)->open + EVENT_COUNT; (each)++)   \
		if ((each)->source && (each)->source->function)

int events__load_programs(const struct programs_config *config, struct programs **out)
{
	struct programs *programs;
	int err = programs__open(config, &programs);

	if (err)
		return err;
	for (int event = 0; event < EVENT_COUNT; event++)
		if ((config->events & EVENT_BIT(event)) && sources[event]->configure)
			sources[event]->configure(programs, config);
	if (config->spawn_sites)
		spawns__configure(programs, config);
	err = programs__load(programs);
	if (err) {
		programs__free(programs);
		return err;
	}
	*out = programs;
	return 0;
}

/* One stack, of the record's own two and its spawners'. NULL without memory. */
static const struct sample_record *assemble(struct events *events,
					    const struct sample_record *record)
{
	const char *end = (const char *)(record + 1) + sample_record__frame_bytes(record);
	bool was_spawned = record->flags & SAMPLE_SPAWNED;

	if (record->interpreted_words)
		record = interpreters__merge(events->interpreters, record);
	return record && was_spawned ? spawns__join(events->spawns, record, (const void *)end)
				     : record;
}

static int read_record(const void *record, struct batch *batch, void *context)
{
	const struct sample_record *sample = record;
	struct events *events = context;
	const struct open_source *open = &events->open[sample->event];
	int result;

	if (sample->type == RECORD_OF_EVENT) {
		open->source->add_record(open->state, record, batch);
		return 0;
	}
	if (sample->type == RECORD_PIECE) {
		interpreters__add_piece(events->interpreters, record);
		return 0;
	}
	sample = assemble(events, sample);
	if (!sample)
		return -ENOMEM;
	if (sample->type == RECORD_SPAWN) {
		spawns__add(events->spawns, sample);
		return 0;
	}
	result =
		open->source->add_sample
			? open->source->add_sample(open->state, sample, batch)
			: batch__count(batch, sample, (struct batch_total){ 1, 1, sample->weight });
	if (!result && !(sample->flags & SAMPLE_UNDECIDED))
		sample_counts__add(&events->counts, sample->reason, sample->flags, 1);
	return result == SAMPLE_IGNORED ? 0 : result;
}

static int open_sources(struct events *events, const struct event_context *context)
{
	for (int event = 0; event < EVENT_COUNT; event++) {
		const struct event_source *source = sources[event];
		int err;

		if (!(programs__settings(events->programs)->events & EVENT_BIT(event)))
			continue;
		err = source->open ? source->open(context, &events->open[event].state) : 0;
		if (err)
			return err;
		events->open[event].source = source;
	}
	return 0;
}

int events__open(const struct event_context *context, struct events **out)
{
	struct events *events = *out = calloc(1, sizeof(*events));
	int err;

	if (!events)
		return log__cannot_start("to read samples", -ENOMEM);
	events->programs = context->programs;
	events->interpreters = context->interpreters;
	events->counts = sample_counts__get();
	events->files_refused = metric__counter(
		"files_refused", "Walks that met a new file while the map of files was full.");
	metric__set(metric__gauge("buffer_bytes", "Memory of the BPF maps, without the tables."),
		    programs__bytes(events->programs));
	err = cpu_clocks__open(programs__tick_fd(events->programs),
			       programs__settings(events->programs)->tick_period, &events->clocks);
	if (!err)
		err = open_sources(events, context);
	if (!err && programs__settings(events->programs)->spawn_sites)
		err = spawns__start(events->programs, context->binaries, context->processes,
				    context->kept_budget, &events->spawns);
	if (err)
		return err;
	err = drain__start(events->programs, context->batch_budget, context->batch_limit,
			   read_record, events, &events->drain);
	if (err)
		return log__cannot_start("to read samples", err);
	drain__lock(events->drain)->keeps_times = context->keeps_times;
	drain__unlock(events->drain);
	return 0;
}

bool events__stop_threads(struct events *events)
{
	bool stopped;

	if (!events)
		return true;
	events__stop(events);
	stopped = drain__stop(events->drain);
	stopped &= spawns__stop_threads(events->spawns);
	for_each_source(events, each, stop_threads)
		stopped &= each->source->stop_threads(each->state);
	return stopped;
}

void events__free(struct events *events)
{
	if (!events)
		return;
	drain__free(events->drain);
	spawns__free(events->spawns);
	for_each_source(events, each, free)
		each->source->free(each->state);
	cpu_clocks__close(events->clocks);
	free(events);
}

struct cpu_clocks *events__clocks(const struct events *events)
{
	return events->clocks;
}

int events__full_fd(const struct events *events)
{
	return drain__full_fd(events->drain);
}

int events__prepare(struct events *events, uint64_t deadline)
{
	int err = 0;

	/* Without its probes a run still has the sites of threads, and has said so. */
	if (spawns__prober(events->spawns))
		prober__wait(spawns__prober(events->spawns), deadline);
	for_each_source(events, each, prepare)
		err = err ? err : each->source->prepare(each->state, deadline);
	return err;
}

int events__start(struct events *events)
{
	int err = 0;

	for_each_source(events, each, start)
		err = err ? err : each->source->start(each->state);
	if (err)
		return err;
	programs__set_sampling(events->programs, true);
	return cpu_clocks__start(events->clocks);
}

static void update_counts(struct events *events)
{
	metric__set(events->files_refused, programs__tally(events->programs, TALLY_FILES_REFUSED));
	for_each_source(events, each, update_counts)
		each->source->update_counts(each->state);
}

void events__stop(struct events *events)
{
	if (events->clocks)
		cpu_clocks__stop(events->clocks);
	programs__set_sampling(events->programs, false);
	spawns__stop(events->spawns);
	for_each_source(events, each, stop)
		each->source->stop(each->state);
	update_counts(events);
}

void events__hints(struct events *events, event_hint_fn *emit, void *context)
{
	for_each_source(events, each, hint)
		each->source->hint(each->state, emit, context);
}

void events__summarize(struct events *events, event_hint_fn *emit, void *context)
{
	for_each_source(events, each, summarize)
		each->source->summarize(each->state, emit, context);
}

const char *events__frame_name(struct events *events, uint64_t frame)
{
	const char *name = NULL;

	for_each_source(events, each, frame_name)
		name = name ? name : each->source->frame_name(each->state, frame);
	return name;
}

void events__on_mapping(struct events *events, pid_t pid, uint32_t file_id)
{
	if (spawns__prober(events->spawns))
		prober__on_mapping(spawns__prober(events->spawns), pid, file_id);
	for_each_source(events, each, on_mapping)
		each->source->on_mapping(each->state, pid, file_id);
}

void events__on_fork(struct events *events, pid_t pid, pid_t parent)
{
	for_each_source(events, each, on_fork)
		each->source->on_fork(each->state, pid, parent);
}

void events__on_exit(struct events *events, pid_t pid, pid_t tid)
{
	if (spawns__prober(events->spawns))
		prober__on_exit(spawns__prober(events->spawns), pid, tid);
	for_each_source(events, each, on_exit)
		each->source->on_exit(each->state, pid, tid);
}

void events__on_overflow(struct events *events)
{
	for_each_source(events, each, on_overflow)
		each->source->on_overflow(each->state);
}

bool events__await_mappings(const struct events *events)
{
	for_each_source(events, each, on_mapping)
		return true;
	return spawns__prober(events->spawns) != NULL;
}

size_t events__tick(struct events *events)
{
	size_t bytes = batch__bytes(drain__lock(events->drain));

	if (events->spawns)
		spawns__tidy(events->spawns);
	drain__unlock(events->drain);
	cpu_clocks__follow_hotplug(events->clocks);
	update_counts(events);
	return bytes;
}

uint64_t events__bytes_read(const struct events *events)
{
	return drain__bytes_read(events->drain);
}

void events__end_profile(struct events *events)
{
	struct batch *batch = drain__lock(events->drain);

	for_each_source(events, each, end_profile)
		each->source->end_profile(each->state, batch);
	drain__unlock(events->drain);
}

void events__each_held(struct events *events, held_sample_fn *visit, void *context)
{
	drain__lock(events->drain);
	if (events->spawns)
		spawns__each_stack(events->spawns, visit, context);
	for_each_source(events, each, each_held)
		each->source->each_held(each->state, visit, context);
	drain__unlock(events->drain);
}

void events__take(struct events *events, uint64_t time, struct batch *out)
{
	struct batch *batch = drain__lock(events->drain);

	for_each_source(events, each, end_batch)
		each->source->end_batch(each->state, time, batch);
	*out = *batch;
	*batch = BATCH_EMPTY(out->limit);
	batch->keeps_times = out->keeps_times;
	drain__unlock(events->drain);
}
