#include "user/runtimes/sites/sites.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>

#include "base/clock.h"
#include "base/errand.h"
#include "base/ledger.h"
#include "base/macros.h"
#include "base/metric.h"
#include "base/thread.h"
#include "user/bpf/programs.h"
#include "user/runtimes/name.h"
#include "user/runtimes/sites/retries.h"

#define STOP_PATIENCE (2 * SECOND)
#define MEMORY_PATIENCE SECOND
#define MOST_JOBS 4096
#define MOST_SCANNED 4096
#define SITES_PER_ROUND 256

struct job {
	struct process_key key;
	struct candidates *candidates; /* or NULL, to describe the process */
};

struct chain {
	struct site_frames adder;
	struct site_frame frames[MOST_SITE_FRAMES];
	size_t count;
	struct pool strings;
};

typedef VECTOR(struct job) job_list;

struct sites {
	struct readings readings;
	struct ring_buffer *ring;
	int ring_fd;
	unsigned int round_sites;
	uint64_t last_sample; /* the time of the last record from the ring */
	struct chain chain;
	struct retries retries;
	struct metric *read, *unnamed, *bytes;

	struct thread thread; /* its lock is for all below */
	job_list jobs;
	struct hashmap scanned; /* struct process_key */
	uint64_t done_until;    /* all that happened before this time has been dealt with */
	bool is_resting;        /* it reads no process, and waits for its next job */
	struct site_store store;
	size_t readers_bytes, swept_bytes;
	bool refused, lacked_room, sweep_is_due;
};

static const char *keep_string(struct chain *chain, const char *text)
{
	int id = pool__add(&chain->strings, text, strnlen(text, JIT_NAME_SIZE - 1));

	return id < 0 ? NULL : pool__get(&chain->strings, (uint32_t)id);
}

static int add_to_chain(struct site_frames *adder, const struct site_frame *frame)
{
	struct chain *chain = (struct chain *)adder;
	struct site_frame copy = *frame;

	if (chain->count == MOST_SITE_FRAMES || !frame->name[0])
		return -EINVAL;
	copy.name = keep_string(chain, frame->name);
	copy.file = keep_string(chain, frame->file);
	if (!copy.name || !copy.file)
		return -ENOMEM;
	chain->frames[chain->count++] = copy;
	return 0;
}

/* A sweep makes a copy of what it keeps. */
static size_t store_room(const struct sites *sites)
{
	size_t room = MIN(sites->readings.config.memory_limit, ledger__room(ACCOUNT_SITES));

	return (room - MIN(sites->readers_bytes, room / 2)) / 3 * 2;
}

static void note_memory(const struct sites *sites)
{
	size_t bytes = site_store__bytes(&sites->store) + sites->readers_bytes;

	metric__set(sites->bytes, bytes);
	ledger__set(ACCOUNT_SITES, bytes);
}

static void store(struct sites *sites, const struct site_record *record, size_t frame_count)
{
	const struct unnamed_site unnamed = { record->site.address, record->time };
	int err = -ENOMEM;

	pthread_mutex_lock(&sites->thread.lock);
	if (site_store__bytes(&sites->store) < store_room(sites))
		err = frame_count ? site_store__add(&sites->store, record->frame,
						    sites->chain.frames, frame_count)
				  : site_store__add_unnamed(&sites->store, record->frame, &unnamed);
	sites->refused |= err != 0;
	pthread_mutex_unlock(&sites->thread.lock);
}

static void read_site(struct sites *sites, const struct site_record *record, int failures)
{
	struct chain *chain = &sites->chain;
	bool named;
	int err;

	pthread_mutex_lock(&sites->thread.lock);
	named = site_store__touch(&sites->store, record->frame);
	pthread_mutex_unlock(&sites->thread.lock);
	if (named)
		return;
	chain->count = 0;
	err = readings__read_site(&sites->readings, record, &chain->adder);
	metric__add(sites->read, 1);
	if (!err || !retries__add(&sites->retries, record, failures, err))
		store(sites, record, err ? 0 : chain->count);
	if (err == -ESTALE)
		programs__resend_site(sites->readings.config.programs, record->frame);
	if (pool__bytes(&chain->strings) > 64 * KIB)
		pool__free(&chain->strings);
}

static int on_site(void *context, void *record, size_t size)
{
	struct sites *sites = context;

	(void)size;
	sites->last_sample = ((const struct site_record *)record)->time;
	read_site(sites, record, 0);
	return ++sites->round_sites < SITES_PER_ROUND && !sites->thread.stopping ? 0 : -EAGAIN;
}

static void retry_sites(struct sites *sites)
{
	uint64_t now = clock__monotonic();
	struct retry retry;

	while (!sites->thread.stopping && retries__take(&sites->retries, now, &retry))
		read_site(sites, &retry.record, retry.failures);
}

static void do_job(struct sites *sites, const struct job *job)
{
	if (job->candidates) {
		readings__open(&sites->readings, &job->key, job->candidates);
	} else if (!readings__describe(&sites->readings, &job->key)) {
		pthread_mutex_lock(&sites->thread.lock);
		hashmap__remove(&sites->scanned, &job->key);
		pthread_mutex_unlock(&sites->thread.lock);
	}
}

static void free_jobs(job_list *jobs)
{
	vector__for_each(jobs, job)
		free(job->candidates);
	vector__free(jobs);
}

/* Returns when the next round is due. */
static uint64_t do_round(struct sites *sites)
{
	uint64_t done_until, next, next_retry;
	size_t readers_bytes;
	job_list jobs;

	pthread_mutex_lock(&sites->thread.lock);
	done_until = clock__monotonic();
	sites->is_resting = false;
	jobs = sites->jobs;
	sites->jobs = (job_list){};
	pthread_mutex_unlock(&sites->thread.lock);

	vector__for_each(&jobs, job)
		if (!sites->thread.stopping)
			do_job(sites, job);
	free_jobs(&jobs);
	sites->round_sites = 0;
	ring_buffer__consume(sites->ring);
	retry_sites(sites);
	next_retry = retries__tend(&sites->retries, sites->readings.config.programs);
	next = readings__tend(&sites->readings);
	next = MIN(next, next_retry);
	done_until = retries__done_until(&sites->retries, done_until);
	if (sites->round_sites == SITES_PER_ROUND) {
		done_until = MIN(done_until, sites->last_sample);
		next = 0;
	}
	readers_bytes = readings__fit(
		&sites->readings,
		MIN(sites->readings.config.memory_limit, ledger__room(ACCOUNT_SITES)) / 2);

	pthread_mutex_lock(&sites->thread.lock);
	vector__for_each(&sites->readings.unfinished, key)
		hashmap__remove(&sites->scanned, key);
	vector__free(&sites->readings.unfinished);
	sites->readers_bytes = readers_bytes;
	note_memory(sites);
	sites->done_until = done_until;
	sites->is_resting = next == THREAD_NO_DEADLINE;
	pthread_cond_broadcast(&sites->thread.changed);
	pthread_mutex_unlock(&sites->thread.lock);
	return next;
}

static void run(void *argument)
{
	struct sites *sites = argument;
	struct pollfd waits[] = {
		{ .fd = sites->thread.wake_fd, .events = POLLIN },
		{ .fd = sites->ring_fd, .events = POLLIN },
	};

	errands__set_patience(MEMORY_PATIENCE);
	while (!sites->thread.stopping) {
		poll(waits, ARRAY_SIZE(waits), clock__milliseconds_until(do_round(sites)));
		if (waits[0].revents)
			thread__clear_wake(&sites->thread);
	}
}

void sites__free(struct sites *sites)
{
	if (!sites)
		return;
	ring_buffer__free(sites->ring);
	readings__free(&sites->readings);
	pool__free(&sites->chain.strings);
	retries__free(&sites->retries);
	free_jobs(&sites->jobs);
	hashmap__free(&sites->scanned);
	site_store__free(&sites->store);
	free(sites);
}

int sites__start(const struct sites_config *config, struct sites **out)
{
	struct sites *sites = calloc(1, sizeof(*sites));
	int err;

	if (!sites)
		return -ENOMEM;
	readings__init(&sites->readings, config);
	sites->chain.adder.add = add_to_chain;
	sites->thread = THREAD_INITIALIZER;
	sites->scanned = HASHMAP(struct process_key, bool);
	sites->store = site_store__new();
	sites->read = metric__counter("sites_read", "Places in generated code that were looked up");
	sites->unnamed = metric__counter(
		"sites_unnamed", "Places in generated code that their runtime did not name");
	sites->bytes = metric__gauge("site_bytes", "Memory for the names of those places");
	sites->ring_fd = programs__map_fd(config->programs, "new_sites");
	sites->ring = ring_buffer__new(sites->ring_fd, on_site, sites, NULL);
	err = sites->ring ? thread__start(&sites->thread, "sites", run, sites) : -errno;
	if (err)
		sites__free(sites);
	else
		*out = sites;
	return err;
}

bool sites__stop(struct sites *sites)
{
	return !sites || thread__stop(&sites->thread, STOP_PATIENCE);
}

bool sites__notice_mapping(struct sites *sites, const char *path)
{
	if (!sites || !candidates__want(path, true))
		return false;
	if (candidates__want(path, false))
		return true;
	/* The process may have been looked at before, for other generated code. */
	pthread_mutex_lock(&sites->thread.lock);
	hashmap__free(&sites->scanned);
	pthread_mutex_unlock(&sites->thread.lock);
	return false;
}

bool sites__needs_candidates(struct sites *sites, const struct process_key *key)
{
	bool added = true;

	if (!sites)
		return false;
	pthread_mutex_lock(&sites->thread.lock);
	if (sites->scanned.count == MOST_SCANNED)
		hashmap__free(&sites->scanned);
	hashmap__insert(&sites->scanned, key, &added);
	pthread_mutex_unlock(&sites->thread.lock);
	return added;
}

static void add_job(struct sites *sites, struct job job)
{
	pthread_mutex_lock(&sites->thread.lock);
	if (sites->jobs.count == MOST_JOBS || vector__push(&sites->jobs, job))
		free(job.candidates);
	pthread_mutex_unlock(&sites->thread.lock);
	thread__wake(&sites->thread);
}

void sites__add_candidates(struct sites *sites, const struct process_key *key,
			   const struct candidates *candidates)
{
	struct job job = { *key, malloc(sizeof(*candidates)) };

	if (!job.candidates)
		return;
	*job.candidates = *candidates;
	add_job(sites, job);
}

/* Generated code is announced again and again, also when its process is described. */
void sites__ask_for_description(struct sites *sites, const struct process_record *record)
{
	if (sites && !record->is_described)
		add_job(sites, (struct job){ .key = record->key });
}

void sites__catch_up(struct sites *sites, uint64_t deadline)
{
	uint64_t now = clock__monotonic();

	if (!sites)
		return;
	pthread_mutex_lock(&sites->thread.lock);
	if (!sites->is_resting || sites->jobs.count) {
		thread__wake(&sites->thread);
		while (sites->done_until < now && thread__wait(&sites->thread, deadline))
			;
	}
	pthread_mutex_unlock(&sites->thread.lock);
}

int sites__name(struct sites *sites, uint64_t frame,
		int (*visit)(const struct site_frame *frames, size_t count, void *context),
		void *context, struct unnamed_site *unnamed)
{
	struct site_frame frames[MOST_SITE_FRAMES];
	size_t count;
	int result;

	pthread_mutex_lock(&sites->thread.lock);
	count = site_store__find(&sites->store, frame, frames, unnamed);
	result = count ? visit(frames, count, context) : -ENOENT;
	sites->lacked_room |= !count && sites->refused;
	pthread_mutex_unlock(&sites->thread.lock);
	metric__add(sites->unnamed, !count);
	return result;
}

void sites__keep_names(void *context, const struct sample_record *record)
{
	const uint64_t *at = (const uint64_t *)(record + 1) + record->kernel_frames;
	struct sites *sites = context;

	pthread_mutex_lock(&sites->thread.lock);
	for (const uint64_t *end = at + record->user_words; at < end; at += frame__words(*at))
		if (*at & FRAME_TYPED)
			site_store__touch(&sites->store, *at);
	pthread_mutex_unlock(&sites->thread.lock);
}

bool sites__will_drop_names(const struct sites *sites)
{
	return sites && sites->sweep_is_due;
}

/* A sweep has the kernel send every site again, so the store must grow between two. */
static bool wants_sweep(const struct sites *sites)
{
	size_t room = store_room(sites), left = MIN(sites->swept_bytes, room);

	return sites->refused || site_store__bytes(&sites->store) > left + (room - left) / 2;
}

/* In two steps, for the reason that interpreters__trim gives. */
void sites__trim(struct sites *sites)
{
	bool resend;

	if (!sites)
		return;
	pthread_mutex_lock(&sites->thread.lock);
	if (sites->sweep_is_due) {
		resend = site_store__sweep(&sites->store) || sites->refused;
		sites->swept_bytes = site_store__bytes(&sites->store);
		sites->sweep_is_due = sites->refused = false;
	} else {
		resend = sites->sweep_is_due = wants_sweep(sites);
		if (resend)
			site_store__forget_uses(&sites->store);
	}
	if (resend)
		programs__resend_code(sites->readings.config.programs);
	note_memory(sites);
	pthread_mutex_unlock(&sites->thread.lock);
}

bool sites__crowded(struct sites *sites)
{
	bool crowded;

	if (!sites)
		return false;
	pthread_mutex_lock(&sites->thread.lock);
	crowded = wants_sweep(sites);
	pthread_mutex_unlock(&sites->thread.lock);
	return crowded;
}

void sites__hints(struct sites *sites, void (*emit)(void *context, const char *line), void *context)
{
	if (sites && sites->lacked_room)
		emit(context, "Some generated code has no names, for lack of memory: raise "
			      "--memory-limit.");
}
