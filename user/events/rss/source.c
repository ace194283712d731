#include <bpf/libbpf.h>
#include <errno.h>

#include "base/log.h"
#include "base/macros.h"
#include "base/metric.h"
#include "user/bpf/direct_map.h"
#include "user/bpf/features.h"
#include "user/events/faults/fault_hooks.h"
#include "user/events/rss/huge_pages.h"
#include "user/events/rss/spaces.h"
#include "user/events/source.h"
#include "user/host/host.h"

struct rss {
	struct programs *programs;
	struct fault_hooks hooks;
	struct bpf_link *on_end, *on_new_area, *on_user_fault, *on_kernel_fault;
	struct metric *refused;
	bool has_stopped, count_is_due;
	struct spaces spaces;
	struct growth growth; /* as of the last profile */
};

/* Only x86-64 has a tracepoint at a fault's start. See kernel/events/memory/traced_hooks.h. */
static bool faults_can_be_foreseen(void)
{
#ifdef __x86_64__
	return features__has(FEATURE_VMA_LOCKS) && huge_pages__have_one_size();
#else
	return false;
#endif
}

static void configure(struct programs *programs, const struct programs_config *config)
{
	programs__enable(programs, "try_direct_map");
	programs__enable(programs, "measure_spaces");
	programs__enable(programs, "read_window");
	programs__enable(programs, "note_new_area");
	programs__enable(programs, "note_space_end");
	if (faults_can_be_foreseen()) {
		programs__enable(programs, "trace_fault");
		programs__settings(programs)->huge_by_default = huge_pages__are_default();
	} else {
		programs__enable(programs, "note_fault_start");
		programs__enable(programs, "note_fault_end");
	}
	programs__size_walkers(programs, "rss_walkers",
			       RSS_WALKERS_PER_CPU * programs__cpu_count(programs));
	programs__size_hash(programs, "rss_faults", FAULT_SLOTS);
	programs__size_hash(programs, "rss_spaces",
			    CLAMP(config->memory_limit / (32 * KIB), 1024, 65536));
	programs__expect_rate(programs, MAX(config->frequency, 4000));
	programs__settings(programs)->periods[EVENT_RSS] = BLOCK_BYTES;
}

static int open_rss(const struct event_context *context, void **state)
{
	int err = direct_map__locate(programs__find(context->programs, "try_direct_map"), true);
	struct rss *rss;

	if (err == -ENOTSUP) {
		log_error("-e rss cannot read this kernel's page tables, as in a Xen PV guest.\n"
			  "Use -e faults, which shows where memory is first touched.");
		return err;
	}
	if (err)
		return log__cannot_start("to read page tables", err);
	rss = *state = calloc(1, sizeof(*rss));
	if (!rss)
		return log__cannot_start("to follow resident memory", -ENOMEM);
	rss->programs = context->programs;
	rss->refused = metric__counter("rss_processes_refused",
				       "Times that -e rss had no room to follow a process.");
	spaces__init(&rss->spaces, context->programs, context->kept_budget);
	growth__set_metrics(&rss->growth);
	return 0;
}

static int attach(const struct rss *rss, const char *program, const char *tracepoint,
		  struct bpf_link **out)
{
	*out = bpf_program__attach_raw_tracepoint(programs__find(rss->programs, program),
						  tracepoint);
	return *out ? 0 : -errno;
}

/* The hook on a space's end comes first: without it an entry could outlive its space. */
static int start(void *state)
{
	struct rss *rss = state;
	bool traces = bpf_program__autoload(programs__find(rss->programs, "trace_fault"));
	/* Every fault passes rss_stat. Without locks of VMAs, it passes the other too. */
	const char *end = features__has(FEATURE_VMA_LOCKS) ? "mmap_lock_start_locking" : "rss_stat";
	int err = attach(rss, "note_space_end", end, &rss->on_end);

	err = err ?: attach(rss, "note_new_area", "vm_unmapped_area", &rss->on_new_area);
	err = err ?: programs__iterate(rss->programs, "measure_spaces");
	if (traces) {
		err = err ?: attach(rss, "trace_fault", "page_fault_user", &rss->on_user_fault);
		err = err ?: attach(rss, "trace_fault", "page_fault_kernel", &rss->on_kernel_fault);
	}
	if (err) {
		host__explain(HOST_STAGE_BPF_ATTACH, err);
		return err;
	}
	if (traces)
		return 0;
	return fault_hooks__open(&rss->hooks, rss->programs, "note_fault_start", "note_fault_end");
}

static void detach(struct bpf_link **link)
{
	bpf_link__destroy(*link);
	*link = NULL;
}

/* The hook on a space's end stays until the page tables have been read for the last time. */
static void stop(void *state)
{
	struct rss *rss = state;

	if (!rss->has_stopped && rss->on_end)
		programs__iterate(rss->programs, "measure_spaces");
	rss->has_stopped = true;
	fault_hooks__close(&rss->hooks);
	detach(&rss->on_user_fault);
	detach(&rss->on_kernel_fault);
	detach(&rss->on_new_area);
}

static void free_rss(void *state)
{
	struct rss *rss = state;

	detach(&rss->on_end);
	spaces__free(&rss->spaces);
	free(rss);
}

static void update_counts(void *state)
{
	struct rss *rss = state;

	fault_hooks__follow_hotplug(&rss->hooks);
	metric__set(rss->refused, programs__tally(rss->programs, TALLY_SPACES_REFUSED));
}

static void hint(void *state, event_hint_fn *emit, void *context)
{
	struct rss *rss = state;

	if (metric__get(rss->refused))
		emit(context, "-e rss had no room for some processes, whose growth is missing. "
			      "Raise --memory-limit.");
}

static void summarize(void *state, event_hint_fn *emit, void *context)
{
	growth__describe(&((struct rss *)state)->growth, emit, context);
}

static int add_sample(void *state, const struct sample_record *record, struct batch *batch)
{
	(void)batch;
	return spaces__add_sample(&((struct rss *)state)->spaces, record);
}

static void add_record(void *state, const void *record, struct batch *batch)
{
	spaces__add_record(&((struct rss *)state)->spaces, record, batch);
}

static void end_profile(void *state, struct batch *batch)
{
	struct rss *rss = state;

	(void)batch;
	if (!rss->on_end)
		return;
	if (!rss->has_stopped)
		programs__iterate(rss->programs, "measure_spaces");
	spaces__check(&rss->spaces);
	rss->count_is_due = true;
	if (rss->has_stopped)
		detach(&rss->on_end);
}

static void end_batch(void *state, uint64_t time, struct batch *batch)
{
	struct rss *rss = state;

	if (!rss->count_is_due)
		return;
	rss->count_is_due = false;
	rss->growth = spaces__count(&rss->spaces, time, batch);
	growth__set_metrics(&rss->growth);
}

static void each_held(void *state, held_sample_fn *visit, void *context)
{
	spaces__each_sample(&((struct rss *)state)->spaces, visit, context);
}

const struct event_source rss_source = {
	.configure = configure,
	.open = open_rss,
	.start = start,
	.stop = stop,
	.free = free_rss,
	.update_counts = update_counts,
	.hint = hint,
	.summarize = summarize,
	.add_sample = add_sample,
	.add_record = add_record,
	.end_profile = end_profile,
	.end_batch = end_batch,
	.each_held = each_held,
};
