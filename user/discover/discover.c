#include "user/discover/discover.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>

#include "base/clock.h"
#include "base/errand.h"
#include "base/macros.h"
#include "base/thread.h"
#include "user/binaries/binaries.h"
#include "user/binaries/finder.h"
#include "user/bpf/programs.h"
#include "user/collect/cpu_clocks.h"
#include "user/command/command.h"
#include "user/discover/cgroup_filter.h"
#include "user/events/events.h"
#include "user/metrics/health.h"
#include "user/processes/processes.h"
#include "user/runtimes/map_files/jit.h"
#include "user/runtimes/sites/sites.h"

#define POLL_PERIOD (250 * MILLISECOND)
#define AGE_PERIOD (5 * SECOND)
/* It waits this much longer for another reason to wake. A root must be closed within 30 s. */
#define AGE_SLACK (3 * SECOND)
#define AGE_SLACK_WITHOUT_ROOTS (11 * SECOND)
/* An exit is heard of before the process is gone. */
#define POLLING_AFTER_NEWS (2 * POLL_PERIOD)
#define STOP_PATIENCE (2 * SECOND)
/* All new files wait meanwhile, and one that was only slow is asked for again by its next sample.
 */
#define FILE_PATIENCE SECOND
#define NOTICES_PER_ROUND 1024
#define MAX_MATCHING_PASSES 64
#define MOST_PERIODS_OF_REST 16
#define LONGEST_REST SECOND

struct discover {
	struct discover_config config;
	struct finder *finder;
	struct cgroup_filter cgroups;
	struct ring_buffer *notices;
	int notices_fd;
	unsigned int round_notices;
	unsigned int round_fill; /* of the fullest buffer of mappings, in percent */
	bool round_searched;     /* for a file that was new */
	uint64_t rest;           /* for which new mappings may wait */
	pid_t scanned_pid;
	unsigned int scanned_mappings;
	uint64_t next_poll, next_age;
	uint64_t last_news; /* of a mapping, a process or a notice */
	enum jit_watch jit_watch;
	bool has_open_roots;
	atomic_bool is_idle;

	struct thread thread; /* its lock is for all below */
	uint64_t requests, answers;
};

struct runtime_search {
	struct discover *discover;
	pid_t pid;
	struct candidates candidates;
};

static int add_candidate(const struct process_mapping *mapping, void *context)
{
	struct runtime_search *search = context;
	struct candidate *candidate = candidates__add(&search->candidates, mapping);
	const struct new_mapping present = new_mapping__of(search->pid, mapping);

	if (candidate)
		candidate->id = finder__on_mapping(search->discover->finder, &present,
						   &search->discover->round_searched);
	return 0;
}

/* Stands for whichever process has the pid. */
static struct process_key any_key(pid_t pid)
{
	return (struct process_key){ .pid = (uint32_t)pid };
}

static void find_runtime(struct discover *discover, struct process_key key, bool skips_lazy)
{
	struct runtime_search search = { discover, (pid_t)key.pid, { .skips_lazy = skips_lazy } };

	processes__each_mapping(discover->config.processes, search.pid, add_candidate, &search);
	sites__add_candidates(discover->config.sites, &key, &search.candidates);
}

static void on_mapping(const struct new_mapping *mapping, void *context)
{
	struct discover *discover = context;
	uint32_t id;

	if (!programs__is_target(discover->config.programs, mapping->pid))
		return;
	id = finder__on_mapping(discover->finder, mapping, &discover->round_searched);
	events__on_mapping(discover->config.events, mapping->pid, id);
	jit__notice_mapping(discover->config.jit, mapping->pid, mapping->path);
	if (sites__notice_mapping(discover->config.sites, mapping->path))
		find_runtime(discover, any_key(mapping->pid), false);
}

struct child_scan {
	struct discover *discover;
	pid_t pid;
};

static int on_inherited_mapping(const struct process_mapping *mapping, void *context)
{
	const struct child_scan *scan = context;
	struct discover *discover = scan->discover;
	const struct new_mapping present = new_mapping__of(scan->pid, mapping);

	if (mapping->inode)
		events__on_mapping(
			discover->config.events, scan->pid,
			finder__on_mapping(discover->finder, &present, &discover->round_searched));
	return 0;
}

/*
 * What is known of the parent is not enough: it may have ended unseen, or its own fork and mappings
 * may still be in another CPU's buffer. It does serve where we may not read the child's mappings.
 */
static void on_fork(pid_t pid, pid_t parent, void *context)
{
	struct child_scan scan = { context, pid };
	const struct discover_config *config = &scan.discover->config;

	events__on_fork(config->events, pid, parent);
	if (events__await_mappings(config->events) && programs__is_target(config->programs, pid))
		processes__each_mapping(config->processes, pid, on_inherited_mapping, &scan);
}

static void on_thread_exit(pid_t pid, pid_t tid, void *context)
{
	events__on_exit(((struct discover *)context)->config.events, pid, tid);
}

static void on_overflow(void *context)
{
	events__on_overflow(((struct discover *)context)->config.events);
}

static void read_mappings(struct discover *discover)
{
	const struct cpu_clocks_visitor visitor = { on_mapping, on_fork, on_thread_exit,
						    on_overflow, discover };
	unsigned int fill = cpu_clocks__read(events__clocks(discover->config.events), &visitor);

	discover->round_fill = MAX(discover->round_fill, fill);
}

static void on_process(struct discover *discover, const struct process_record *record)
{
	pid_t pid = (pid_t)record->key.pid;

	if (!record->runtime)
		jit__notice_process(discover->config.jit, pid, record->key.start_time);
	if (sites__needs_candidates(discover->config.sites, &record->key))
		find_runtime(discover, record->key, false);
	sites__ask_for_description(discover->config.sites, record);
}

static int on_notice(void *context, void *record, size_t size)
{
	struct discover *discover = context;

	(void)size;
	switch (*(const uint8_t *)record) {
	case RECORD_FILE:
		/* Its path may be waiting there, and its process may be gone. */
		read_mappings(discover);
		finder__on_record(discover->finder, record);
		break;
	case RECORD_PART:
		binaries__request_part(discover->config.binaries, record);
		break;
	case RECORD_CGROUP:
		cgroup_filter__add(&discover->cgroups, record);
		break;
	default:
		on_process(discover, record);
	}
	return ++discover->round_notices < NOTICES_PER_ROUND ? 0 : -EAGAIN;
}

static void read_notices(struct discover *discover)
{
	discover->round_notices = 0;
	ring_buffer__consume(discover->notices);
}

static int on_present_mapping(const struct process_mapping *mapping, void *context)
{
	struct discover *discover = context;
	const struct new_mapping present = new_mapping__of(discover->scanned_pid, mapping);

	/* The program's code comes first, and may have been moved to large pages. */
	if (!discover->scanned_mappings++ && (!mapping->inode || mapping->deleted))
		finder__on_program(discover->finder, discover->scanned_pid);
	if (mapping->inode)
		on_mapping(&present, discover);
	return 0;
}

static int scan_process(pid_t pid, void *context)
{
	struct discover *discover = context;

	discover->scanned_pid = pid;
	discover->scanned_mappings = 0;
	if (programs__is_target(discover->config.programs, pid))
		processes__each_mapping(discover->config.processes, pid, on_present_mapping,
					discover);
	return 0;
}

static void on_command_file(const char *path, void *context)
{
	struct discover *discover = context;

	events__on_mapping(discover->config.events, command__pid(discover->config.command),
			   finder__on_path(discover->finder, path));
}

/* A pass announces as many cgroups as the ring holds, and the next one has their verdicts. */
static void match_running(struct discover *discover)
{
	for (int pass = 0; pass < MAX_MATCHING_PASSES; pass++) {
		programs__match_running(discover->config.programs);
		read_notices(discover);
		if (!discover->round_notices)
			break;
	}
}

static void scan_targets(struct discover *discover)
{
	const struct discover_config *config = &discover->config;

	if (config->command)
		command__each_file(config->command, on_command_file, discover);
	if (config->search) {
		match_running(discover);
		processes__each_pid(config->processes, scan_process, discover);
		return;
	}
	for (size_t i = 0; i < config->pid_count; i++) {
		scan_process(config->pids[i], discover);
		/* Its program may have a runtime and not that runtime's name. */
		if (config->sites)
			find_runtime(discover, any_key(config->pids[i]), true);
	}
}

/*
 * A busy machine maps the same few files all the time, and waking costs more than reading. So the
 * longer nothing is new, the more mappings are read together, while the buffers have room. Little
 * is lost: a sample that needs a new file wakes us with a notice.
 */
static uint64_t choose_rest(const struct discover *discover, uint64_t deadline)
{
	uint64_t period = SECOND / discover->config.frequency;
	uint64_t longest = deadline == discover->next_poll ? POLL_PERIOD : LONGEST_REST;

	if (!discover->round_fill || discover->round_searched ||
	    events__await_mappings(discover->config.events))
		return 0;
	if (discover->round_fill > 50)
		return discover->rest / 4;
	if (discover->round_fill > 25)
		return discover->rest;
	return MIN(MAX(2 * discover->rest, period), MIN(MOST_PERIODS_OF_REST * period, longest));
}

static void wait_for_work(struct discover *discover, uint64_t deadline)
{
	struct pollfd waits[] = {
		{ .fd = discover->thread.wake_fd, .events = POLLIN },
		{ .fd = discover->notices_fd, .events = POLLIN },
		{ .fd = cpu_clocks__fd(events__clocks(discover->config.events)), .events = POLLIN },
	};
	struct timespec rest;

	discover->rest = choose_rest(discover, deadline);
	discover->round_fill = 0;
	discover->round_searched = false;
	rest = clock__timespec(discover->rest);
	if (discover->rest)
		ppoll(waits, 2, &rest, NULL);
	else
		poll(waits, 3, clock__milliseconds_until(deadline));
	if (waits[0].revents)
		thread__clear_wake(&discover->thread);
	if (waits[2].revents)
		cpu_clocks__clear_fd(events__clocks(discover->config.events));
}

static void do_round(struct discover *discover)
{
	uint64_t requests;

	pthread_mutex_lock(&discover->thread.lock);
	requests = discover->requests;
	pthread_mutex_unlock(&discover->thread.lock);

	read_mappings(discover);
	read_notices(discover);

	pthread_mutex_lock(&discover->thread.lock);
	discover->answers = requests;
	pthread_cond_broadcast(&discover->thread.changed);
	pthread_mutex_unlock(&discover->thread.lock);
}

/* Does what is due by the clock, and returns when the thread must next wake for that. */
static uint64_t tend(struct discover *discover)
{
	uint64_t now = clock__monotonic();

	if (discover->round_fill || discover->round_notices)
		discover->last_news = now;
	if (now >= discover->next_poll) {
		discover->jit_watch = jit__poll(discover->config.jit);
		cgroup_filter__reconsider(&discover->cgroups);
		discover->next_poll = now + POLL_PERIOD;
	}
	if (now >= discover->next_age) {
		discover->has_open_roots = processes__age(discover->config.processes);
		discover->next_age = now + AGE_PERIOD;
	}
	/* News since the last poll may be of a process to watch. */
	if (discover->last_news + POLL_PERIOD > discover->next_poll ||
	    discover->cgroups.undecided.count || discover->jit_watch == JIT_WATCH_ALWAYS)
		return discover->next_poll;
	if (discover->jit_watch == JIT_WATCH_WHILE_BUSY &&
	    (!discover->is_idle || now < discover->last_news + POLLING_AFTER_NEWS))
		return discover->next_poll;
	return discover->next_age +
	       (discover->has_open_roots ? AGE_SLACK : AGE_SLACK_WITHOUT_ROOTS);
}

static void run(void *argument)
{
	struct discover *discover = argument;

	errands__set_patience(FILE_PATIENCE);
	health__note_work(DUTY_DISCOVERY);
	scan_targets(discover);
	while (!discover->thread.stopping) {
		do_round(discover);
		health__note_progress(DUTY_DISCOVERY, true);
		wait_for_work(discover, tend(discover));
	}
	/* The last JIT files to clean up may be among these. */
	do_round(discover);
	health__note_progress(DUTY_DISCOVERY, false);
}

void discover__free(struct discover *discover)
{
	if (!discover)
		return;
	ring_buffer__free(discover->notices);
	cgroup_filter__free(&discover->cgroups);
	finder__free(discover->finder);
	free(discover);
}

int discover__start(const struct discover_config *config, struct discover **out)
{
	struct discover *discover = malloc(sizeof(*discover));
	int err;

	if (!discover)
		return -ENOMEM;
	*discover = (struct discover){
		.config = *config,
		.notices_fd = programs__map_fd(config->programs, "notices"),
		.thread = THREAD_INITIALIZER,
	};
	discover->notices = ring_buffer__new(discover->notices_fd, on_notice, discover, NULL);
	err = discover->notices ? 0 : -errno;
	cgroup_filter__init(&discover->cgroups, config->processes,
			    programs__map_fd(config->programs, "cgroups"));
	if (!err)
		err = finder__new(config->binaries, config->processes, &discover->finder);
	if (!err)
		err = thread__start(&discover->thread, "discover", run, discover);
	if (err) {
		discover__free(discover);
		return err;
	}
	*out = discover;
	return 0;
}

bool discover__stop(struct discover *discover)
{
	return !discover || thread__stop(&discover->thread, STOP_PATIENCE);
}

void discover__set_idle(struct discover *discover, bool is_idle)
{
	if (atomic_exchange(&discover->is_idle, is_idle) && !is_idle)
		thread__wake(&discover->thread);
}

void discover__catch_up(struct discover *discover, uint64_t deadline)
{
	uint64_t request;

	pthread_mutex_lock(&discover->thread.lock);
	request = ++discover->requests;
	thread__wake(&discover->thread);
	while (discover->answers < request && thread__wait(&discover->thread, deadline))
		;
	pthread_mutex_unlock(&discover->thread.lock);
}
