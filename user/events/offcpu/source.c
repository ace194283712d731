/* Attaches to the scheduler, and runs the thread that samples the tasks that are already asleep. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/macros.h"
#include "base/metric.h"
#include "base/thread.h"
#include "user/bpf/features.h"
#include "user/bpf/map_scan.h"
#include "user/events/offcpu/preempt_count.h"
#include "user/events/offcpu/waits.h"
#include "user/events/source.h"
#include "user/host/host.h"

#define PASS_PERIOD (500 * MILLISECOND)
#define PASS_TIMEOUT (2 * SECOND)
#define SWEEP_PERIOD (2 * SECOND)
/* A sweep makes a system call for each wait, so it is rarer where there are many. */
#define SWEEP_PERIOD_PER_WAIT MILLISECOND

struct offcpu {
	struct programs *programs;
	struct bpf_link *on_switch, *on_wakeup, *on_resume, *on_waking;
	struct metric *skipped;
	struct waits waits;

	struct thread sleepers; /* its lock is for all below */
	bool passed;
};

/* Room for every thread that exists now, and for many more. */
static uint64_t most_waits(const struct programs_config *config)
{
	struct sysinfo system = {};

	sysinfo(&system);
	return MAX(2 * (uint64_t)system.procs,
		   CLAMP(config->memory_limit / (8 * KIB), 4096, 65536));
}

static const char *sleepers_program(void)
{
	return programs__walk_sleepers() ? "sample_sleeper" : "note_sleeper";
}

static void configure(struct programs *programs, const struct programs_config *config)
{
	programs__enable(programs, "note_switch");
	programs__enable(programs, "note_wakeup");
	programs__enable(programs, "note_resume");
	programs__enable(programs, sleepers_program());
	programs__size_walkers(programs, "switch_walkers", programs__cpu_count(programs));
	programs__size_walkers(programs, "sleeper_walker", 1);
	programs__size_hash(programs, "waits", most_waits(config));
	programs__size_hash(programs, "wait_slots", WAIT_SLOTS);
	programs__expect_rate(programs, MAX(config->frequency, 1000));
	programs__settings(programs)->walks_sleepers = programs__walk_sleepers();
	programs__settings(programs)->switch_has_state = features__has(FEATURE_SWITCH_STATE);
	if (config->finds_wakers && preempt_count__locate(programs__settings(programs))) {
		programs__enable(programs, "note_waker");
		programs__size_walkers(programs, "waker_walkers", programs__cpu_count(programs));
	}
}

static int open_offcpu(const struct event_context *context, void **state)
{
	const struct program_settings *settings = programs__settings(context->programs);
	struct offcpu *offcpu;

	if (settings->finds_wakers && !settings->interrupt_bits) {
		log_error(
			"--wakers cannot tell an interrupt from a task on this kernel.\n"
			"Leave it out, or use a kernel with CONFIG_FAIR_GROUP_SCHED whose BTF has "
			"per-CPU variables. On Debian 11's, CAP_SYSLOG and kernel.kptr_restrict "
			"below 2 "
			"will do.");
		return -ENOTSUP;
	}
	offcpu = *state = malloc(sizeof(*offcpu));
	if (!offcpu)
		return log__cannot_start("to sample waits", -ENOMEM);
	*offcpu = (struct offcpu){
		.programs = context->programs,
		.skipped = metric__counter("waits_skipped",
					   "Waits that were not sampled; others stand for them."),
		.waits = waits__new(programs__map_fd(context->programs, "waits"),
				    context->kept_budget, settings->finds_wakers),
		.sleepers = THREAD_INITIALIZER,
	};
	return 0;
}

/* Grows whenever a thread may be off its CPU without an exact wait. */
static uint64_t count_gaps(const struct offcpu *offcpu)
{
	return programs__tally(offcpu->programs, TALLY_WAITS_SKIPPED) +
	       programs__tally(offcpu->programs, TALLY_LOST_SAMPLES);
}

struct sweep {
	const struct offcpu *offcpu;
	uint64_t count;
};

/* Unlike signal 0, this needs no permission, and no security module logs it. */
static bool has_exited(uint32_t tid)
{
	errno = 0;
	return getpriority(PRIO_PROCESS, tid) == -1 && errno == ESRCH;
}

static void sweep_wait(const void *tid, const void *entry, void *context)
{
	struct sweep *sweep = context;

	(void)entry;
	sweep->count++;
	/* In this order: a thread that exits after we have detached leaves a true wait behind. */
	if (has_exited(*(const uint32_t *)tid) && !sweep->offcpu->sleepers.stopping)
		bpf_map_delete_elem(sweep->offcpu->waits.map_fd, tid);
}

/*
 * If the switch to a thread is missed and the thread then exits, nothing ends its wait, which would
 * be counted for as long as we run. Returns when to sweep again.
 */
static uint64_t drop_waits_of_exited_threads(const struct offcpu *offcpu)
{
	struct sweep sweep = { .offcpu = offcpu };

	map_scan(offcpu->waits.map_fd, sizeof(uint32_t), sizeof(struct wait_entry), sweep_wait,
		 &sweep);
	return clock__monotonic() + MAX(SWEEP_PERIOD, sweep.count * SWEEP_PERIOD_PER_WAIT);
}

/* Reading a task's memory waits for its locks and page faults, so it has a thread of its own. */
static void sample_sleepers(void *argument)
{
	struct offcpu *offcpu = argument;
	struct thread *thread = &offcpu->sleepers;
	uint64_t covered = UINT64_MAX, next_sweep = clock__monotonic() + SWEEP_PERIOD;

	while (!thread->stopping) {
		uint64_t gaps = count_gaps(offcpu);
		int err = gaps == covered ? 0
					  : programs__iterate(offcpu->programs, sleepers_program());

		if (err && covered == UINT64_MAX)
			log_warn("cannot sample the threads that are already asleep: %s.\n"
				 "Each appears once it has run.",
				 strerror(-err));
		covered = gaps;
		if (clock__monotonic() >= next_sweep)
			next_sweep = drop_waits_of_exited_threads(offcpu);
		pthread_mutex_lock(&thread->lock);
		offcpu->passed = true;
		pthread_cond_broadcast(&thread->changed);
		if (!thread->stopping)
			thread__wait(thread, clock__monotonic() + PASS_PERIOD);
		pthread_mutex_unlock(&thread->lock);
	}
}

static void wait_for_first_pass(struct offcpu *offcpu)
{
	uint64_t deadline = clock__monotonic() + PASS_TIMEOUT;

	pthread_mutex_lock(&offcpu->sleepers.lock);
	while (!offcpu->passed && thread__wait(&offcpu->sleepers, deadline))
		;
	pthread_mutex_unlock(&offcpu->sleepers.lock);
}

/* Without either tracepoint, long waits at busy sites are estimated as the short ones are. */
static void attach_resume_hook(struct offcpu *offcpu)
{
	static const char *const tracepoints[] = {
		[RESUME_HOOK_SYSCALL] = "sys_exit", [RESUME_HOOK_SCHEDULER] = "sched_exit_tp"
	};
	const struct bpf_program *program = programs__find(offcpu->programs, "note_resume");
	uint32_t zero = 0, hook = RESUME_HOOK_SCHEDULER;

	for (; hook != RESUME_HOOK_NONE; hook--) {
		offcpu->on_resume = bpf_program__attach_raw_tracepoint(program, tracepoints[hook]);
		if (offcpu->on_resume)
			break;
	}
	log_debug("woken threads are walked at %s", tracepoints[hook] ?: "no tracepoint");
	bpf_map_update_elem(programs__map_fd(offcpu->programs, "resume_hook"), &zero, &hook,
			    BPF_ANY);
}

static int attach(const struct offcpu *offcpu, const char *program, struct bpf_link **out)
{
	*out = bpf_program__attach(programs__find(offcpu->programs, program));
	return *out ? 0 : -errno;
}

static int start(void *state)
{
	struct offcpu *offcpu = state;
	int err;

	attach_resume_hook(offcpu);
	err = offcpu->waits.finds_wakers ? attach(offcpu, "note_waker", &offcpu->on_waking) : 0;
	err = err ?: attach(offcpu, "note_wakeup", &offcpu->on_wakeup);
	err = err ?: attach(offcpu, "note_switch", &offcpu->on_switch);
	if (err) {
		host__explain(HOST_STAGE_BPF_ATTACH, err);
		return err;
	}
	err = thread__start(&offcpu->sleepers, "sleepers", sample_sleepers, offcpu);
	if (err)
		return log__cannot_start("to sample waits", err);
	wait_for_first_pass(offcpu);
	return 0;
}

static void stop(void *state)
{
	struct offcpu *offcpu = state;

	pthread_mutex_lock(&offcpu->sleepers.lock);
	if (offcpu->on_switch && !offcpu->passed)
		log_warn("the run ended before every thread that was already asleep had been "
			 "walked: some are missing.\nGive it a longer --duration.");
	pthread_mutex_unlock(&offcpu->sleepers.lock);
	thread__ask_to_stop(&offcpu->sleepers);
	bpf_link__destroy(offcpu->on_switch);
	bpf_link__destroy(offcpu->on_wakeup);
	bpf_link__destroy(offcpu->on_resume);
	bpf_link__destroy(offcpu->on_waking);
	offcpu->on_switch = offcpu->on_wakeup = offcpu->on_resume = offcpu->on_waking = NULL;
}

static bool stop_threads(void *state)
{
	return thread__stop(&((struct offcpu *)state)->sleepers, PASS_TIMEOUT);
}

static void free_offcpu(void *state)
{
	waits__free(&((struct offcpu *)state)->waits);
	free(state);
}

static void update_counts(void *state)
{
	struct offcpu *offcpu = state;

	metric__set(offcpu->skipped, programs__tally(offcpu->programs, TALLY_WAITS_SKIPPED));
}

/* A wait's weight is known only when it ends, or its batch does. */
static int add_sample(void *state, const struct sample_record *record, struct batch *batch)
{
	struct waits *waits = &((struct offcpu *)state)->waits;

	(void)batch;
	if (record->wait_state < WAKER_TASK)
		return waits__begin(waits, record);
	wakers__add(&waits->wakers, record);
	return SAMPLE_IGNORED;
}

static void add_record(void *state, const void *record, struct batch *batch)
{
	waits__end(&((struct offcpu *)state)->waits, record, batch);
}

static void end_batch(void *state, uint64_t time, struct batch *batch)
{
	waits__count_until(&((struct offcpu *)state)->waits, time, batch);
}

static void each_held(void *state, held_sample_fn *visit, void *context)
{
	wakers__each(&((struct offcpu *)state)->waits.wakers, visit, context);
}

const struct event_source offcpu_source = {
	.configure = configure,
	.open = open_offcpu,
	.start = start,
	.stop = stop,
	.stop_threads = stop_threads,
	.free = free_offcpu,
	.update_counts = update_counts,
	.add_sample = add_sample,
	.add_record = add_record,
	.end_batch = end_batch,
	.each_held = each_held,
};
