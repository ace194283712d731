#include "user/session/session.h"

#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/errand.h"
#include "base/log.h"
#include "base/log_queue.h"
#include "base/macros.h"
#include "base/metric.h"
#include "base/own_pages.h"
#include "user/bpf/shortfalls.h"
#include "user/command/command.h"
#include "user/crash/crash.h"
#include "user/host/node_name.h"
#include "user/profile/profile.h"
#include "user/report/report.h"
#include "user/session/budget.h"
#include "user/session/live_hints.h"
#include "user/session/pipeline.h"
#include "user/session/stop_conditions.h"

#define LOG_PATIENCE (2 * SECOND)
/* An agent names a slow file's frames in a later interval. A single run has one chance. */
#define SINGLE_RUN_FILE_PATIENCE (5 * SECOND)
/* So that a watcher soon has something to show. */
#define FIRST_WATCHED_INTERVAL (500 * MILLISECOND)
#define LIVE_LINE_TICK (250 * MILLISECOND)

struct session {
	struct session_config *config; /* with `pids` in place of the ones given */
	VECTOR(pid_t) pids;
	struct processes *processes;
	struct stop_conditions *stop;
	struct outputs *outputs;
	struct stats_file *stats;
	struct metrics *metrics;
	struct uploader *uploader;
	struct interval_log *log;
	struct pipeline *pipeline;
	struct metric *early_uploads;
	struct live_hints live_hints;
};

/* A thread's id stands for its process. */
static int find_targets(struct session *session)
{
	struct session_config *config = session->config;
	int err = processes__new(&config->workloads, &session->processes);

	for (size_t i = 0; i < config->pid_count && !err; i++) {
		struct process_info info = { .pid = config->pids[i] };

		if (processes__info(session->processes, config->pids[i], &info) &&
		    process__has_ended(config->pids[i])) {
			log_error("there is no process %d.\nGive its id as this PID namespace sees "
				  "it, or its name with --comm.",
				  config->pids[i]);
			return -ESRCH;
		}
		err = vector__push(&session->pids, info.pid ? info.pid : config->pids[i]);
	}
	config->pids = session->pids.items;
	return err;
}

/* The summary tells of single waits, which it finds in their times. */
static bool summarizes_waits(const struct session_config *config)
{
	return config->events & EVENT_BIT(EVENT_OFFCPU) && !session_config__is_continuous(config);
}

/* Everything that can refuse the user's wishes comes before any time is spent on profiling. */
static int open_destinations(struct session *session)
{
	const struct session_config *config = session->config;
	struct outputs_config outputs = config->outputs;
	struct upload_config upload = config->upload;
	int err;

	outputs.events = config->events;
	upload.interval_ns = config->interval;
	upload.memory_size = budget__divide(config->memory_limit).uploads;
	err = outputs__open(&outputs, &session->outputs);
	if (!err && config->stats_path)
		err = stats_file__open(config->stats_path, &outputs, &session->stats);
	if (!err)
		err = metrics__open(&config->metrics, &session->metrics);
	if (!err && upload.target_count)
		err = uploader__open(&upload, &session->uploader);
	if (upload.target_count)
		session->early_uploads = metric__counter(
			"early_uploads",
			"Profiles that filled their memory before their interval ended.");
	if (!err && upload.target_count)
		err = crash__report_to(&upload);
	if (!err && session_config__is_agent(config))
		err = interval_log__new(&session->log);
	session->config->keeps_times =
		!err && (summarizes_waits(config) || outputs__want_times(session->outputs) ||
			 uploader__wants_times(session->uploader));
	return err;
}

static void close_session(struct session *session)
{
	if (pipeline__close(session->pipeline)) {
		if (session->processes)
			processes__free(session->processes);
		vector__free(&session->pids);
	}
	uploader__close(session->uploader, 0);
	if (session->log)
		interval_log__free(session->log);
	if (session->metrics)
		metrics__close(session->metrics);
	if (session->stats)
		stats_file__close(session->stats);
	if (session->outputs)
		outputs__close(session->outputs);
	stop_conditions__close(session->stop);
	live_hints__free(&session->live_hints);
}

static void warn_of_host_label(const struct session_config *config)
{
	const struct node_name name = node_name__find();

	for (size_t i = 0; i < config->upload.label_count; i++)
		if (!strncmp(config->upload.labels[i], "host=", strlen("host=")))
			return;
	if (name.is_containers)
		log_warn("the node's name cannot be seen from this container, so the label host "
			 "defaults to '%s'.\nSet " NODE_NAME_VARIABLE
			 ", from spec.nodeName in a pod, or give "
			 "Docker --uts=host.",
			 name.text);
}

static void announce(const struct session *session)
{
	const struct session_config *config = session->config;
	bool whole_system = session_config__is_whole_system(config);
	const char *what = config->outputs.title ? config->outputs.title : "the targets";
	size_t children = pipeline__children_left_out(session->pipeline);
	char rate[32] = "", until[48] = "", missing[SHORTFALLS_SIZE];
	bool falls_short = shortfalls__list(config->events, config->reads_runtimes, missing);

	if (session_config__is_agent(config))
		warn_of_host_label(config);
	if (children)
		log_info("the target has %zu child process%s already: add --children to include %s",
			 children, children == 1 ? "" : "es", children == 1 ? "it" : "them");
	if (pipeline__has_ticks(session->pipeline))
		snprintf(rate, sizeof(rate), " at %u Hz", config->frequency);
	if (config->duration)
		snprintf(until, sizeof(until), " for %g s", (double)config->duration / SECOND);
	else if (!config->command && isatty(STDERR_FILENO))
		snprintf(until, sizeof(until), "; Ctrl-C ends it");
	log_always("profiling %.200s%s%s%s%s", whole_system ? "the whole system" : what, rate,
		   until, falls_short ? "; this kernel gives no " : "", missing);
}

static void pass_profile_on(struct session *session)
{
	const struct session_watcher *watcher = session->config->watcher;
	struct profile *profile;

	if (!session_config__is_continuous(session->config) ||
	    pipeline__take_profile(session->pipeline, &profile))
		return;
	if (watcher) {
		watcher->take(watcher->context, profile);
		pipeline__hints(session->pipeline, live_hints__give, &session->live_hints);
		return;
	}
	if (session->uploader)
		uploader__submit(session->uploader, profile);
	outputs__write(session->outputs, profile);
	profile__free(profile);
	malloc_trim(0);
}

static void end_interval(struct session *session)
{
	pass_profile_on(session);
	metrics__publish(session->metrics);
	if (session->log)
		interval_log__write(session->log);
}

static void sample_until_the_end(struct session *session)
{
	const struct session_config *config = session->config;
	bool is_continuous = session_config__is_continuous(config);
	bool live = !config->command && !is_continuous && log__enabled(LOG_LEVEL_INFO) &&
		    isatty(STDERR_FILENO);
	uint64_t start = clock__monotonic(), now = start;
	uint64_t end = config->duration ? start + config->duration : UINT64_MAX;
	uint64_t interval_end =
		start + (config->watcher ? MIN(config->interval, FIRST_WATCHED_INTERVAL)
					 : config->interval);

	while (!stop_conditions__wait(
		session->stop, pipeline__tick_fd(session->pipeline),
		MIN(MIN(end, interval_end),
		    live ? now + LIVE_LINE_TICK : pipeline__next_tick(session->pipeline)))) {
		now = clock__monotonic();
		if (now >= end)
			break;
		if (pipeline__tick(session->pipeline) && is_continuous && now < interval_end) {
			if (session->early_uploads)
				metric__add(session->early_uploads, 1);
			pass_profile_on(session);
		}
		metrics__heartbeat(session->metrics);
		if (live)
			live_line__draw(now - start, config->duration);
		if (now >= interval_end) {
			/* The code that compiled the first tables makes way for symbols. */
			if (interval_end == start + config->interval &&
			    session_config__is_agent(config))
				own_pages__release();
			end_interval(session);
			interval_end +=
				((now - interval_end) / config->interval + 1) * config->interval;
		}
	}
	if (live)
		live_line__erase();
}

static void keep_hint(void *hints, const char *line)
{
	pool__add_string(hints, line);
}

static void print_summary(struct session *session, const struct profile *profile)
{
	const char *lines[32];
	struct summary summary = { .profile = profile,
				   .outputs = session->outputs,
				   .hints = lines,
				   .children_left_out =
					   pipeline__children_left_out(session->pipeline),
				   .targets_by_name = session->config->name_count > 0,
				   .only_allocations =
					   !(session->config->events &
					     ~(EVENT_BIT(EVENT_ALLOC) | EVENT_BIT(EVENT_INUSE))),
				   .sought_lines = session->config->lines };
	struct pool hints = {};
	char *text = NULL;
	size_t size;
	FILE *stream = log__enabled(LOG_LEVEL_INFO) ? open_memstream(&text, &size) : NULL;

	if (!stream)
		return;
	pipeline__hints(session->pipeline, keep_hint, &hints);
	pipeline__summarize(session->pipeline, keep_hint, &hints);
	summary.hint_count = MIN(pool__count(&hints), ARRAY_SIZE(lines));
	for (uint32_t i = 0; i < summary.hint_count; i++)
		lines[i] = pool__get(&hints, i);
	summary__print(&summary, stream);
	if (!fclose(stream))
		log__print(text, size);
	free(text);
	pool__free(&hints);
}

/* `profile` is that of the whole run, or NULL. */
static int conclude(struct session *session, const struct profile *profile)
{
	int err;

	metrics__publish(session->metrics);
	if (session->log)
		interval_log__write(session->log);
	err = session->stats ? stats_file__write(session->stats) : 0;
	processes__warn_of_unseen_targets(session->processes);
	print_summary(session, profile);
	return err;
}

/* One destination's failure does not keep the profile from the others. */
static int deliver(struct session *session)
{
	struct profile *profile;
	int err, failure;

	pipeline__stop(session->pipeline);
	err = pipeline__take_profile(session->pipeline, &profile);
	if (err)
		return err;
	if (session->uploader)
		uploader__submit(session->uploader, profile);
	err = outputs__write(session->outputs, profile);
	if (err)
		outputs__rescue(session->outputs, profile);
	failure = uploader__close(session->uploader, UPLOAD_FLUSH_TIMEOUT_NS);
	err = err ? err : failure;
	session->uploader = NULL;
	failure = conclude(session, session->log ? NULL : profile);
	profile__free(profile);
	return err ? err : failure;
}

static int watch_targets(struct session *session)
{
	const struct session_watcher *watcher = session->config->watcher;
	int failure, err = watcher->start(watcher->context);

	if (err)
		return err;
	sample_until_the_end(session);
	pipeline__stop(session->pipeline);
	pass_profile_on(session);
	if (!session->config->duration && !stop_conditions__is_signalled(session->stop)) {
		watcher->hold(watcher->context);
		stop_conditions__wait_for_signal(session->stop);
	}
	err = watcher->stop(watcher->context);
	failure = conclude(session, NULL);
	return err ? err : failure;
}

static int profile_targets(struct session *session)
{
	struct command *command = session->config->command;
	int err = pipeline__start(session->pipeline);

	if (err)
		return err;
	announce(session);
	if (session->config->watcher)
		return watch_targets(session);
	if (command)
		log_queue__flush();
	/* The command's exit status then says why it could not run. */
	if (command && command__release(command))
		return 0;
	sample_until_the_end(session);
	err = deliver(session);
	stop_conditions__wait_for_command(session->stop);
	return err;
}

/* An agent does not keep the code of each step of its start resident for days. */
static int open_pipeline(struct session *session)
{
	bool is_agent = session_config__is_agent(session->config);
	int err;

	if (is_agent)
		own_pages__release();
	err = pipeline__open(session->config, session->processes, &session->pipeline);
	if (is_agent)
		own_pages__release();
	return err;
}

int session__run(const struct session_config *config)
{
	struct session_config resolved = *config;
	struct session session = { .config = &resolved };
	int err;

	/* Large blocks go back to the system when freed, and threads do not each keep a heap. */
	mallopt(M_MMAP_THRESHOLD, 256 * KIB);
	mallopt(M_ARENA_MAX, 2);
	if (session_config__is_continuous(config) || config->metrics.listen ||
	    config->metrics.statsd)
		log_queue__set_patience(LOG_PATIENCE);
	if (!session_config__is_continuous(config))
		errands__set_patience(SINGLE_RUN_FILE_PATIENCE);
	err = find_targets(&session);
	if (!err)
		err = stop_conditions__open(&resolved, &session.stop);
	if (!err)
		err = open_destinations(&session);
	if (!err)
		err = open_pipeline(&session);
	if (!err)
		err = profile_targets(&session);
	close_session(&session);
	return err;
}
