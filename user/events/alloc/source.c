#include <errno.h>
#include <inttypes.h>

#include "base/log.h"
#include "base/macros.h"
#include "base/metric.h"
#include "kernel/abi/alloc.h"
#include "user/events/alloc/allocations.h"
#include "user/events/alloc/call_sites.h"
#include "user/events/alloc/entry_frames.h"
#include "user/events/alloc/gaps.h"
#include "user/events/alloc/probe_plan.h"
#include "user/events/alloc/slowdown.h"
#include "user/events/alloc/unseen_results.h"
#include "user/events/source.h"
#include "user/host/host.h"
#include "user/probes/prober.h"

struct alloc {
	struct programs *programs;
	struct entry_frames entries;
	struct call_sites sites;
	struct prober *prober;
	struct allocations allocations;
	struct gaps gaps;
	struct slowdown slowdown;

	struct metric *blocks_refused, *blocks_unseen, *heaps_freed;
};

static void configure(struct programs *programs, const struct programs_config *config)
{
	uint32_t cpus = programs__cpu_count(programs);

	programs__enable_uprobe(programs, "note_call");
	programs__size_walkers(programs, "alloc_walkers", cpus * ALLOC_WALKERS_PER_CPU);
	programs__size_lru(programs, "last_calls", 4096);
	programs__size_lru(programs, "noted_calls", 4096);
	programs__size_lru(programs, "timed_threads", 4096);
	programs__expect_rate(programs, MAX(config->frequency, 1000));
	programs__settings(programs)->periods[EVENT_ALLOC] = config->alloc_interval;
}

static int plan_probes(void *state, uint32_t file_id, const struct mapped_file *file,
		       struct probe_plan *out)
{
	struct alloc *alloc = state;
	bool inuse = programs__settings(alloc->programs)->events & EVENT_BIT(EVENT_INUSE);

	return probe_plan__make(file, file_id, inuse, &alloc->entries, out);
}

static void review_file(void *state, const char *path, const struct mapped_file *file,
			const struct probe_plan *plan)
{
	gaps__review_file(&((struct alloc *)state)->gaps, path, file, plan->calls.count > 0);
}

static void explain_refusal(const char *path, int err, bool ever_attached)
{
	if (ever_attached)
		log_warn("cannot probe all of the allocator in %s: %s.\nSome allocations will be "
			 "missing; if it is for open files, raise \"ulimit -n\".",
			 path, strerror(-err));
	else
		host__explain(HOST_STAGE_UPROBE, err);
}

static const struct probe_planner planner = {
	.thread_name = "allocators",
	.call_program = "note_call",
	.purpose = "allocations are sampled",
	.plan = plan_probes,
	.review = review_file,
	.explain = explain_refusal,
};

static int open_alloc(const struct event_context *context, void **state)
{
	struct alloc *alloc = *state = malloc(sizeof(*alloc));
	int err;

	if (!alloc)
		return log__cannot_start("to sample allocations", -ENOMEM);
	*alloc = (struct alloc){
		.programs = context->programs,
		.entries = ENTRY_FRAMES_EMPTY,
		.sites = call_sites__new(context->binaries, &alloc->entries),
		.allocations = allocations__new(context->programs, context->processes,
						context->kept_budget),
	};
	slowdown__init(&alloc->slowdown, alloc->programs);
	alloc->blocks_refused = metric__counter(
		"alloc_blocks_refused", "Sampled blocks that --inuse had no room to follow.");
	alloc->blocks_unseen = metric__counter(
		"alloc_blocks_unseen", "Sampled blocks whose address --inuse has never learnt.");
	alloc->heaps_freed =
		metric__counter("alloc_heaps_freed",
				"Heaps that were freed whole, whose blocks --inuse still lists.");
	gaps__init(&alloc->gaps, alloc->allocations.blocks_fd >= 0);
	err = prober__start(context->programs, context->binaries, context->processes, &planner,
			    alloc, &alloc->prober);
	if (!err)
		return 0;
	free(alloc);
	return log__cannot_start("to sample allocations", err);
}

static int prepare(void *state, uint64_t deadline)
{
	struct alloc *alloc = state;
	int err = prober__wait(alloc->prober, deadline);

	slowdown__update(&alloc->slowdown);
	return err;
}

static void stop(void *state)
{
	prober__remove_probes(((struct alloc *)state)->prober);
}

static bool stop_threads(void *state)
{
	struct alloc *alloc = state;
	bool stopped = slowdown__stop(&alloc->slowdown);

	return prober__stop(alloc->prober) && stopped;
}

static void free_alloc(void *state)
{
	struct alloc *alloc = state;

	prober__free(alloc->prober);
	allocations__free(&alloc->allocations);
	call_sites__free(&alloc->sites);
	entry_frames__free(&alloc->entries);
	free(alloc);
}

static void update_counts(void *state)
{
	struct alloc *alloc = state;
	uint64_t unseen = unseen_results__count(alloc->programs);

	slowdown__update(&alloc->slowdown);
	if (unseen && !metric__get(alloc->blocks_unseen))
		log_warn("--inuse did not see the result of %" PRIu64
			 " sampled calls so far: the allocator threw, or jumped to code that has "
			 "no probes.\nAny blocks of theirs are missing from what is in use; "
			 "--stats counts them as alloc_blocks_unseen.",
			 unseen);
	if (unseen > metric__get(alloc->blocks_unseen))
		metric__set(alloc->blocks_unseen, unseen);
	gaps__update_counts(&alloc->gaps, alloc->prober);
	metric__set(alloc->blocks_refused, programs__tally(alloc->programs, TALLY_BLOCKS_REFUSED));
	metric__set(alloc->heaps_freed, programs__tally(alloc->programs, TALLY_HEAPS_FREED));
}

static void hint(void *state, event_hint_fn *emit, void *context)
{
	struct alloc *alloc = state;

	gaps__explain(&alloc->gaps, alloc->prober, emit, context);
	if (metric__get(alloc->heaps_freed))
		emit(context,
		     "Perhaps no leaks: --inuse still lists the blocks that mi_heap_destroy "
		     "freed. -e rss shows what the process still holds.");
}

/* An allocator's function goes by the name that programs call, not by one of its own. */
static const char *frame_name(void *state, uint64_t frame)
{
	return entry_frames__name(&((struct alloc *)state)->entries, frame);
}

static void on_mapping(void *state, pid_t pid, uint32_t file_id)
{
	prober__on_mapping(((struct alloc *)state)->prober, pid, file_id);
}

static void on_fork(void *state, pid_t pid, pid_t parent)
{
	prober__on_fork(((struct alloc *)state)->prober, pid, parent);
}

static void on_thread_exit(void *state, pid_t pid, pid_t tid)
{
	prober__on_exit(((struct alloc *)state)->prober, pid, tid);
}

static void on_overflow(void *state)
{
	prober__on_overflow(((struct alloc *)state)->prober);
}

static int add_sample(void *state, const struct sample_record *record, struct batch *batch)
{
	struct alloc *alloc = state;

	if (call_sites__are_nested(&alloc->sites, record))
		return SAMPLE_IGNORED;
	record = call_sites__trim(&alloc->sites, record);
	return record ? allocations__add(&alloc->allocations, record, batch) : -ENOMEM;
}

static void end_profile(void *state, struct batch *batch)
{
	allocations__count_blocks(&((struct alloc *)state)->allocations, batch);
}

static void each_held(void *state, held_sample_fn *visit, void *context)
{
	allocations__each_kept(&((struct alloc *)state)->allocations, visit, context);
}

const struct event_source alloc_source = {
	.configure = configure,
	.open = open_alloc,
	.prepare = prepare,
	.stop = stop,
	.stop_threads = stop_threads,
	.free = free_alloc,
	.update_counts = update_counts,
	.hint = hint,
	.frame_name = frame_name,
	.on_mapping = on_mapping,
	.on_fork = on_fork,
	.on_exit = on_thread_exit,
	.on_overflow = on_overflow,
	.add_sample = add_sample,
	.end_profile = end_profile,
	.each_held = each_held,
};
