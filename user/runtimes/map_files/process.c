#include "user/runtimes/map_files/process.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/bounded_io.h"
#include "base/clock.h"
#include "base/macros.h"
#include "user/runtimes/list.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define MAX_FILES 16
#define MIN_SEARCH_INTERVAL (100 * MILLISECOND)
#define MAX_SEARCH_INTERVAL (30 * SECOND)

static struct jit_file *add_file(struct jit_process *process, enum jit_format format,
				 const char *path)
{
	struct jit_file *file = jit_file__new(process->shared, &process->writer, format, path);

	if (file && vector__push(&process->files, file)) {
		jit_file__free(file);
		return NULL;
	}
	return file;
}

struct jit_process *jit_process__new(struct jit_files *shared, struct processes *processes,
				     struct jit_environment *environment, pid_t pid,
				     uint64_t start_time)
{
	struct jit_process *process = calloc(1, sizeof(*process));

	if (!process)
		return NULL;
	process->writer = (struct jit_writer){
		.processes = processes, .pid = pid, .inner_pid = pid, .start_time = start_time
	};
	process->shared = shared;
	process->environment = environment;
	if (!add_file(process, JIT_PERF_MAP, NULL)) {
		jit_process__free(process);
		return NULL;
	}
	return process;
}

void jit_process__free(struct jit_process *process)
{
	vector__for_each(&process->files, file)
		jit_file__free(*file);
	vector__free(&process->files);
	jit_images__free(&process->images);
	root__unref(process->writer.root);
	free(process->working_directory);
	free(process);
}

/*
 * Returns the length of a path to a jitdump, less any " (deleted)", or 0. Most are jit-PID.dump.
 * JavaScriptCore, in Bun, writes jit-TID-PID.dump, or jit-TID-PID-XXXXXX.dump if it is given no
 * folder. The numbers prove nothing: a file counts because the process has mapped it.
 */
static size_t dump_path_length(const char *path)
{
	const char *name = basename(path), *end;

	if (path[0] != '/' || strncmp(name, "jit-", 4) != 0 || !strspn(name + 4, DIGITS))
		return 0;
	end = name + 4 + strspn(name + 4, DIGITS LETTERS "-");
	if (strcmp(end, ".dump") != 0 && strcmp(end, ".dump (deleted)") != 0)
		return 0;
	return (size_t)(end - path) + strlen(".dump");
}

bool jit_process__cares_about(const char *path)
{
	return dump_path_length(path) || runtimes__recognise(path) || jit_images__takes(path);
}

static void add_dump(struct jit_process *process, const char *mapped)
{
	struct jit_file *file;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%.*s", (int)dump_path_length(mapped), mapped);
	vector__for_each(&process->files, known)
		if ((*known)->format == JIT_DUMP && !strcmp((*known)->path, path))
			return;
	if (process->files.count == MAX_FILES) {
		jit_file__free(process->files.items[1]);
		memmove(&process->files.items[1], &process->files.items[2],
			(--process->files.count - 1) * sizeof(struct jit_file *));
	}
	file = add_file(process, JIT_DUMP, path);
	if (!file)
		return;
	jit_writer__inspect(&process->writer);
	jit_file__open(file, true);
	jit_file__release(file, process->exit_time);
}

static void note_working_directory(struct jit_process *process)
{
	int fd = processes__open_directory(process->writer.processes, process->writer.pid, "cwd");
	char link[32];

	if (fd < 0)
		return;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	free(process->working_directory);
	process->working_directory = realpath(link, NULL);
	process->clean_up = process->writer.runtime->clean_up;
	bounded_io__close(fd);
}

static void read_switches(struct jit_process *process)
{
	struct jit_writer *writer = &process->writer;

	if (!writer->alive || !writer->runtime)
		return;
	jit_writer__read_switches(writer,
				  jit_environment__setting(process->environment, writer->runtime));
	if (writer->runtime->clean_up && writer->map_is_ours)
		note_working_directory(process);
}

static void search_soon(struct jit_process *process)
{
	process->next_search = process->search_interval = 0;
}

/* Returns whether the mapped file has changed what we take its runtime to be. */
static bool learn_runtime(struct jit_process *process, const char *path)
{
	const struct runtime *runtime = runtimes__recognise(path);
	struct jit_writer *writer = &process->writer;

	jit_environment__announce(process->environment, runtime);
	if (!runtime || runtime == writer->runtime || (writer->runtime && runtime->often_embedded))
		return false;
	writer->runtime = runtime;
	/* The bits were another runtime's. */
	writer->switches_known = false;
	writer->switches = 0;
	return true;
}

static int visit_image(const struct process_mapping *mapping, void *images)
{
	if (jit_images__takes(mapping->path))
		jit_images__add(images, mapping);
	return 0;
}

/* Only a jitdump names what is in them. */
static void find_images(struct jit_process *process)
{
	struct jit_writer *writer = &process->writer;

	if (process->files.count > 1 && writer->alive)
		processes__each_mapping(writer->processes, writer->pid, visit_image,
					&process->images);
}

void jit_process__add_mapping(struct jit_process *process, const char *path)
{
	/* The notice may come after the exit: make the next lookup read its files again. */
	process->round = 0;
	if (dump_path_length(path)) {
		add_dump(process, path);
	} else if (jit_images__takes(path)) {
		find_images(process);
	} else if (learn_runtime(process, path) && (process->wanted || process->environment)) {
		jit_writer__inspect(&process->writer);
		read_switches(process);
		search_soon(process);
	}
}

static int visit_mapping(const struct process_mapping *mapping, void *context)
{
	if (dump_path_length(mapping->path))
		add_dump(context, mapping->path);
	else
		learn_runtime(context, mapping->path);
	return 0;
}

bool jit_process__may_need_files(const struct jit_process *process)
{
	return process->environment || process->files.count > 1 ||
	       (process->wanted && !process->is_read);
}

void jit_process__want(struct jit_process *process)
{
	struct jit_writer *writer = &process->writer;

	if (process->wanted) {
		if (process->files.count == 1)
			process->next_search = 0;
		return;
	}
	search_soon(process);
	process->wanted = true;
	process->round = 0;
	jit_writer__inspect(writer);
	if (writer->alive)
		processes__each_mapping(writer->processes, writer->pid, visit_mapping, process);
	find_images(process);
	read_switches(process);
}

static bool is_time_to_search(struct jit_process *process, bool thorough)
{
	bool settled = true;
	uint64_t now;

	vector__for_each(&process->files, file)
		settled &= jit_file__settled(*file);
	if (settled) {
		search_soon(process);
		return false;
	}
	now = clock__monotonic();
	if (now < process->next_search)
		return thorough;
	process->search_interval =
		MIN(process->search_interval * 5 / 4 + MIN_SEARCH_INTERVAL, MAX_SEARCH_INTERVAL);
	process->next_search = now + process->search_interval;
	return true;
}

static void search(struct jit_process *process, uint64_t deadline, bool first)
{
	if (!process->exit_time)
		jit_writer__inspect(&process->writer);
	vector__for_each(&process->files, file) {
		if (jit_file__settled(*file))
			continue;
		jit_file__open(*file, process->wanted && (first || (*file)->found) &&
					      !process->writer.root_error);
		jit_file__read(*file, deadline);
	}
}

static void read_files(struct jit_process *process, uint64_t deadline)
{
	vector__for_each(&process->files, file)
		jit_file__read(*file, deadline);
}

static void release_files(struct jit_process *process)
{
	vector__for_each(&process->files, file)
		jit_file__release(*file, process->exit_time && !(*file)->behind);
}

void jit_process__update(struct jit_process *process, bool thorough, uint64_t deadline)
{
	/* By now a perf map of its name may be that of another process. */
	bool final = process->exit_time && process->files.items[0]->found;
	bool first = !process->search_interval;

	read_files(process, deadline);
	if (!final && is_time_to_search(process, thorough))
		search(process, deadline, first);
	release_files(process);
}

void jit_process__finish(struct jit_process *process, uint64_t deadline)
{
	struct jit_writer *writer = &process->writer;

	process->exit_time = clock__monotonic();
	writer->alive = false;
	read_files(process, deadline);
	search(process, deadline, false);
	if (writer->map_is_ours)
		jit_file__remove(process->files.items[0]);
	if (process->working_directory)
		process->clean_up(process->working_directory, writer->uid, writer->pid);
	release_files(process);
}

bool jit_process__find(struct jit_process *process, uint64_t address, uint64_t time,
		       struct code_match *out)
{
	uint64_t from = 0, until = UINT64_MAX;
	bool found = false;

	/* A jitdump has true times and lines, and the last one is that of the last exec. */
	vector__for_each(&process->files, file) {
		struct code_match match;

		if (!code_map__find(&(*file)->code, address, time, &match))
			continue;
		from = MAX(from, match.valid_from);
		until = MIN(until, match.valid_until);
		if (!found || match.time <= time)
			*out = match;
		found = true;
	}
	out->valid_from = from;
	out->valid_until = until;
	return found;
}

void jit_process__note_reading(struct jit_process *process, const struct runtime *runtime,
			       bool is_read, const char *problem)
{
	jit_environment__announce(process->environment, runtime);
	process->writer.runtime = process->writer.runtime ?: runtime;
	process->is_read = is_read;
	snprintf(process->problem, sizeof(process->problem), "%s", problem);
}

struct jit_facts jit_process__facts(struct jit_process *process)
{
	struct jit_facts facts = { .pid = process->writer.pid,
				   .switches_known = process->writer.switches_known,
				   .switches = process->writer.switches,
				   .forbidden = process->writer.root_error,
				   .ended = process->exit_time,
				   .is_read = process->is_read,
				   .named = process->named,
				   .unnamed = process->unnamed };

	memcpy(facts.problem, process->problem, sizeof(facts.problem));
	vector__for_each(&process->files, file) {
		facts.refused |= (*file)->refused;
		facts.has_map |= (*file)->found && (*file)->format == JIT_PERF_MAP;
		facts.has_dump |= (*file)->found && (*file)->format == JIT_DUMP;
	}
	return facts;
}
