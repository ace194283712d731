#include "user/runtimes/sites/readings.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/macros.h"
#include "base/mapped_file.h"
#include "base/thread.h"
#include "user/bpf/programs.h"
#include "user/runtimes/list.h"

#define MOST_PROCESSES 4096
#define MOST_READS_PER_SITE 16384
#define AGE_PERIOD (5 * SECOND)
/* Naming an interval's samples wakes the thread anyway, so ageing waits a while for that. */
#define AGE_SLACK (11 * SECOND)

/* Each wait is a quarter longer than the last, so they take about 10 s together. */
#define FIRST_WAIT (2 * MILLISECOND)
#define LONGEST_WAIT (2 * SECOND)

struct read_process {
	struct process_key key;
	struct candidates candidates;
	const struct runtime *runtime; /* or NULL */
	struct reading reading;
	bool is_open;
	bool is_late;            /* it was still starting at the end of the waits */
	uint64_t next_try, wait; /* 0 unless it is starting */
};

void readings__init(struct readings *readings, const struct sites_config *config)
{
	readings->config = *config;
	readings->by_pid = HASHMAP(uint32_t, struct read_process *);
	remote__init(&readings->remote, config->programs);
}

static void close_runtime(struct read_process *process)
{
	if (process->is_open && process->runtime->sites->close)
		process->runtime->sites->close(process->reading.state);
	process->is_open = false;
}

static void forget(struct readings *readings, struct read_process *process)
{
	close_runtime(process);
	remote__forget(&readings->remote, process->key.pid);
	hashmap__remove(&readings->by_pid, &process->key.pid);
	free(process);
}

void readings__free(struct readings *readings)
{
	hashmap__for_each(&readings->by_pid, struct read_process *, process)
		forget(readings, *process);
	hashmap__free(&readings->by_pid);
	vector__free(&readings->unfinished);
	remote__close(&readings->remote);
}

static struct read_process *find(const struct readings *readings, const struct process_key *key)
{
	struct read_process **process = hashmap__find(&readings->by_pid, &key->pid);

	return process && !memcmp(&(*process)->key, key, sizeof(*key)) ? *process : NULL;
}

static struct read_process *find_or_add(struct readings *readings, const struct process_key *key)
{
	struct read_process *process = find(readings, key);
	struct read_process **slot = hashmap__find(&readings->by_pid, &key->pid);

	if (process)
		return process;
	if (slot)
		forget(readings, *slot);
	process = readings->by_pid.count < MOST_PROCESSES ? calloc(1, sizeof(*process)) : NULL;
	slot = process ? hashmap__insert(&readings->by_pid, &key->pid, NULL) : NULL;
	if (!slot) {
		free(process);
		return NULL;
	}
	process->key = *key;
	return *slot = process;
}

bool readings__describe(struct readings *readings, const struct process_key *key)
{
	const struct read_process *process = find(readings, key);
	struct process_entry entry = { .described = true };

	if (process && process->is_open) {
		entry.runtime = (uint32_t)runtimes__index(process->runtime) + 1;
		entry.description = process->reading.description;
	}
	if (!process || !process->next_try)
		programs__describe(readings->config.programs, key, &entry);
	return process;
}

/* `err` is that of a runtime that is open or still starting. Its samples are pending meanwhile. */
static int load_step(struct readings *readings, struct read_process *process, int err)
{
	int failure = programs__add_runtime(readings->config.programs,
					    runtimes__index(process->runtime) + 1);

	if (failure && !err && process->runtime->sites->close)
		process->runtime->sites->close(process->reading.state);
	return failure ?: err;
}

static int open_runtime(struct readings *readings, struct read_process *process, bool *lacks_file)
{
	const struct sites_config *config = &readings->config;
	struct mapped_file *mapped[MOST_RUNTIME_FILES];
	size_t count = process->candidates.count;
	int err;

	for (size_t i = 0; i < count; i++) {
		mapped[i] = config->get_file(config->context, process->candidates.files[i].id);
		*lacks_file |= !mapped[i];
	}
	remote__select(&readings->remote, &process->key);
	err = candidates__open(&process->candidates, mapped, &readings->remote.memory,
			       &process->runtime, &process->reading);
	for (size_t i = 0; i < count; i++)
		mapped_file__put(mapped[i]);
	if (err && process->runtime && readings->remote.memory.error == -ETIMEDOUT)
		err = -EAGAIN;
	return err && err != -EAGAIN ? err : load_step(readings, process, err);
}

static void report(struct readings *readings, struct read_process *process, int err, bool has_ended)
{
	char *problem = process->reading.problem;

	/* A process that ends as it starts needs no advice. */
	if (has_ended || process->next_try)
		problem[0] = '\0';
	else if (err == -EAGAIN)
		snprintf(problem, READING_PROBLEM_SIZE,
			 "had not started its runtime, or did not answer: it has native stacks.");
	else if (err && !problem[0])
		snprintf(problem, READING_PROBLEM_SIZE, "could not be read: %s.", strerror(-err));
	readings->config.note_reading(readings->config.context, &process->key, process->runtime,
				      !err || !problem[0], problem);
	if (problem[0])
		log_debug("%s process %u %s", process->runtime->name, process->key.pid, problem);
}

static void try_to_open(struct readings *readings, struct read_process *process)
{
	bool lacks_file = false, was_late = process->is_late;
	int err = open_runtime(readings, process, &lacks_file);
	bool has_ended = err && process->runtime && readings->remote.memory.error == -ESRCH;
	bool is_starting = err == -EAGAIN && !has_ended;

	process->is_open = !err;
	process->wait += process->wait / 4;
	process->is_late = is_starting && (was_late || process->wait >= LONGEST_WAIT);
	process->next_try =
		is_starting && !process->is_late ? clock__monotonic() + process->wait : 0;
	if (process->is_late || (lacks_file && !process->runtime))
		vector__push(&readings->unfinished, process->key);
	/* A description has the kernel announce the process again at once, and so brings a try. */
	if (!process->runtime || (was_late && process->is_late))
		return;
	report(readings, process, err, has_ended);
	readings__describe(readings, &process->key);
}

void readings__open(struct readings *readings, const struct process_key *key,
		    const struct candidates *candidates)
{
	struct read_process *process;
	struct process_key present;

	/* A runtime's child is often announced between its fork and its exec. */
	if (remote__find_key(&readings->remote, (pid_t)key->pid, &present) ||
	    (key->start_time && memcmp(key, &present, sizeof(present)) != 0) ||
	    !(process = find_or_add(readings, &present))) {
		remote__forget(&readings->remote, key->pid);
		return;
	}
	if (process->is_open) {
		if (!candidates__replace(candidates, &process->candidates, process->runtime))
			return;
		close_runtime(process);
		programs__describe(readings->config.programs, &present, &(struct process_entry){});
	}
	process->candidates = *candidates;
	process->wait = FIRST_WAIT;
	try_to_open(readings, process);
}

int readings__read_site(struct readings *readings, const struct site_record *record,
			struct site_frames *out)
{
	struct read_process *process = find(readings, &record->process);
	struct process_memory *memory = &readings->remote.memory;
	int err;

	if (!process || !process->is_open ||
	    runtimes__by_id((int)frame__type(record->frame)) != process->runtime)
		return -ESRCH;
	remote__select(&readings->remote, &process->key);
	process_memory__begin(memory, MOST_READS_PER_SITE);
	err = process->runtime->sites->read_site(process->reading.state, memory, &record->site,
						 out);
	return err && memory->error ? memory->error : err;
}

/* Only a reader's state is worth the look for an exec. */
static bool is_gone(struct readings *readings, const struct read_process *process)
{
	pid_t pid = (pid_t)process->key.pid;
	struct process_key present;

	return process__has_ended(pid) ||
	       (process->is_open && !remote__find_key(&readings->remote, pid, &present) &&
		memcmp(&present, &process->key, sizeof(present)) != 0);
}

uint64_t readings__tend(struct readings *readings)
{
	uint64_t now = clock__monotonic(), next;
	bool ages = now >= readings->next_age;

	if (ages)
		readings->next_age = now + AGE_PERIOD;
	next = readings->next_age + AGE_SLACK;
	hashmap__for_each(&readings->by_pid, struct read_process *, slot) {
		struct read_process *process = *slot;

		if (ages && is_gone(readings, process)) {
			forget(readings, process);
			continue;
		}
		if (process->next_try && now >= process->next_try)
			try_to_open(readings, process);
		if (process->next_try)
			next = MIN(next, process->next_try);
	}
	return readings->by_pid.count ? next : THREAD_NO_DEADLINE;
}

static size_t state_bytes(const struct read_process *process)
{
	const struct site_reader *reader = process->is_open ? process->runtime->sites : NULL;

	return reader && reader->bytes ? reader->bytes(process->reading.state) : 0;
}

size_t readings__fit(struct readings *readings, size_t room)
{
	for (size_t last = SIZE_MAX;;) {
		const struct read_process *largest = NULL;
		size_t total = hashmap__bytes(&readings->by_pid), most = 0;

		hashmap__for_each(&readings->by_pid, struct read_process *, process) {
			size_t bytes = state_bytes(*process);

			total += sizeof(**process) + bytes;
			if (bytes > most && (*process)->runtime->sites->shrink) {
				most = bytes;
				largest = *process;
			}
		}
		if (total <= room || total >= last || !largest)
			return total;
		largest->runtime->sites->shrink(largest->reading.state);
		last = total;
	}
}
