#include "user/runtimes/map_files/file.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/bounded_io.h"
#include "base/clock.h"
#include "base/ledger.h"
#include "base/log.h"
#include "base/macros.h"

#define MAX_WARNINGS 20
#define MAX_HELD_DESCRIPTORS 1024
/* Of a perf map with more than this unread, only the end is read: it has the newest code. */
#define MAX_BACKLOG (64 * MIB)
/* Lines that came within this time are dated as if they had come evenly. */
#define LONGEST_GUESS SECOND

void jit_files__init(struct jit_files *files, size_t memory_limit, uid_t command_uid)
{
	struct rlimit limit = {};

	getrlimit(RLIMIT_NOFILE, &limit);
	*files = (struct jit_files){
		.memory_limit = memory_limit,
		.descriptor_limit = MIN(limit.rlim_cur / 8, MAX_HELD_DESCRIPTORS),
		.command_uid = command_uid,
		.errors = metric__counter(
			"jit_map_errors",
			"JIT map files refused or cut short, and bad entries in them"),
		.opened = metric__counter("jit_maps", "Perf map and jitdump files found"),
		.memory = metric__gauge("jit_map_bytes", "Memory that holds JIT names and lines"),
	};
}

void jit_file__complain(struct jit_file *file, uint64_t count, const char *problem)
{
	struct jit_files *files = file->files;

	metric__add(files->errors, count);
	if (file->warned)
		return;
	file->warned = true;
	files->warnings += files->warnings <= MAX_WARNINGS;
	log__write(files->warnings <= MAX_WARNINGS ? LOG_LEVEL_WARN : LOG_LEVEL_DEBUG,
		   "JIT map %s of process %d: %s%s", file->path, file->writer->pid, problem,
		   files->warnings == MAX_WARNINGS ? " (further ones are only counted)" : "");
}

static void account(struct jit_file *file)
{
	file->files->bytes -= file->bytes;
	file->bytes = code_map__bytes(&file->code) + file->jitdump.pending_bytes;
	file->files->bytes += file->bytes;
	ledger__set(ACCOUNT_JIT, file->files->bytes);
	metric__set(file->files->memory, file->files->bytes);
}

static void start_over(struct jit_file *file)
{
	file->offset = file->undated_end = 0;
	file->doubt = (struct code_doubt){};
	file->finished = false;
	file->perf_map = (struct perf_map){};
	jitdump__free(&file->jitdump);
	jitdump__init(&file->jitdump, jit_writer__start(file->writer, CLOCK_MONOTONIC));
}

struct jit_file *jit_file__new(struct jit_files *files, const struct jit_writer *writer,
			       enum jit_format format, const char *path)
{
	struct jit_file *file = malloc(sizeof(*file));

	if (!file)
		return NULL;
	*file = (struct jit_file){
		.files = files, .writer = writer, .format = format, .fd = -1, .directory = -1
	};
	if (path && !(file->path = strdup(path))) {
		free(file);
		return NULL;
	}
	LIST_INSERT_HEAD(&files->all, file, link);
	return file;
}

void jit_file__free(struct jit_file *file)
{
	jit_file__release(file, true);
	jitdump__free(&file->jitdump);
	code_map__free(&file->code);
	account(file);
	LIST_REMOVE(file, link);
	free(file->path);
	free(file);
}

void jit_files__trim(struct jit_files *files, uint64_t horizon)
{
	files->horizon = MAX(files->horizon, horizon);
	for (struct jit_file *file = LIST_FIRST(&files->all); file; file = LIST_NEXT(file, link)) {
		if (file->code.entries.count <= file->code.kept + file->code.kept / 8)
			continue;
		code_map__trim(&file->code, files->horizon);
		account(file);
	}
}

/* Drops from the largest file, so that one process cannot push out the names of all others. */
static void make_room(struct jit_files *files)
{
	/* Sorting and trimming a map take memory too. */
	while (files->bytes > MIN(files->memory_limit, ledger__room(ACCOUNT_JIT) / 2)) {
		struct jit_file *largest = LIST_FIRST(&files->all);
		size_t before;

		for (struct jit_file *file = largest; file; file = LIST_NEXT(file, link))
			largest = file->bytes > largest->bytes ? file : largest;
		before = largest->bytes;
		code_map__trim(&largest->code, files->horizon);
		account(largest);
		if (largest->bytes < before - before / 4)
			continue;
		jitdump__free(&largest->jitdump);
		code_map__shrink(&largest->code, before / 2);
		account(largest);
		jit_file__complain(largest, 1,
				   "its oldest entries are dropped to fit --memory-limit");
	}
}

/* Fills `tail` from the file, and returns whether it was so already. */
static bool reread_tail(struct jit_file *file)
{
	size_t size = MIN(file->offset, sizeof(file->tail));
	uint8_t tail[sizeof(file->tail)] = {};
	ssize_t count = bounded_io__read(file->fd, tail, size, file->offset - size);
	bool same = count == (ssize_t)size && !memcmp(tail, file->tail, size);

	memcpy(file->tail, tail, sizeof(tail));
	return same;
}

static bool is_unchanged(const struct stat *before, const struct stat *now)
{
	return before->st_ino == now->st_ino && before->st_size == now->st_size &&
	       before->st_mtim.tv_sec == now->st_mtim.tv_sec &&
	       before->st_mtim.tv_nsec == now->st_mtim.tv_nsec;
}

static uint64_t modification_time(const struct stat *status, uint64_t earliest, uint64_t now)
{
	uint64_t modified = (uint64_t)status->st_mtim.tv_sec * SECOND + status->st_mtim.tv_nsec;
	uint64_t unix_now = clock__unix(), age = unix_now - MIN(modified, unix_now);

	return MAX(now - MIN(age, now), earliest);
}

static void notice_change(struct jit_file *file, const struct stat *status, uint64_t now)
{
	const struct runtime *runtime = file->writer->runtime;
	uint64_t previous = file->modified;

	if (!file->status.st_mode) {
		start_over(file);
		file->written_from = file->jitdump.not_before;
	}
	file->modified = modification_time(status, file->written_from, now);
	if (file->offset && (status->st_ino != file->status.st_ino ||
			     status->st_size <= file->status.st_size || !reread_tail(file))) {
		start_over(file);
		file->snapshot = true;
		/* Between two snapshots, a sample takes its name from the nearer one. */
		file->written_from = runtime && runtime->map_is_snapshot
					     ? previous + (file->modified - previous) / 2
					     : file->modified;
	}
	if (file->format == JIT_PERF_MAP &&
	    (uint64_t)status->st_size > file->offset + MAX_BACKLOG) {
		file->offset = (uint64_t)status->st_size - MAX_BACKLOG;
		file->perf_map.inside_line = true;
		jit_file__complain(file, 1, "it is too large, so only its last 64 MiB are read");
	}
	if (!file->snapshot && file->offset >= file->undated_end &&
	    file->modified > file->written_from + LONGEST_GUESS) {
		file->undated_end = (uint64_t)status->st_size;
		file->doubt = (struct code_doubt){ file->written_from, file->modified };
	}
	file->status = *status;
}

/* Returns whether there may be more to read. */
static bool read_chunk(struct jit_file *file, uint8_t *buffer)
{
	struct jit_chunk chunk = {
		.data = buffer,
		.available = (uint64_t)file->status.st_size - file->offset,
		.written_from = file->written_from,
		.written_until = file->snapshot ? file->written_from : file->modified,
		.undated = file->undated_end - MIN(file->offset, file->undated_end),
		.doubt = file->doubt,
	};
	ssize_t size = bounded_io__read(file->fd, buffer, MIN(chunk.available, JIT_CHUNK_SIZE),
					file->offset);
	int err;

	if (size <= 0)
		return size == -ETIMEDOUT;
	chunk.size = (size_t)size;
	if (file->format == JIT_DUMP)
		err = jitdump__parse(&file->jitdump, &chunk, &file->code);
	else
		err = perf_map__parse(&file->perf_map, &chunk, &file->code);
	if (err)
		jit_chunk__complain(&chunk, "out of memory");
	if (chunk.errors)
		jit_file__complain(file, chunk.errors, chunk.problem);
	file->finished = chunk.fatal;
	file->offset += chunk.consumed;
	file->written_from = jit_chunk__time(&chunk, chunk.consumed);
	account(file);
	make_room(file->files);
	return chunk.consumed && chunk.size < chunk.available && !chunk.fatal;
}

void jit_file__read(struct jit_file *file, uint64_t deadline)
{
	unsigned int timeouts = errands__timeouts();
	uint64_t now = clock__monotonic();
	struct stat status;

	if (file->fd < 0 || bounded_io__stat(file->fd, &status))
		return;
	file->unlinked = !status.st_nlink;
	if (!is_unchanged(&file->status, &status)) {
		notice_change(file, &status, now);
		file->behind = !file->finished && (uint64_t)status.st_size > file->offset;
	}
	if (file->behind) {
		uint8_t *buffer =
			malloc(MIN((uint64_t)status.st_size - file->offset, JIT_CHUNK_SIZE));

		if (!buffer)
			return;
		do
			file->behind = read_chunk(file, buffer);
		while (file->behind && timeouts == errands__timeouts() &&
		       clock__read(CLOCK_THREAD_CPUTIME_ID) < deadline);
		free(buffer);
		reread_tail(file);
	}
	file->snapshot &= file->behind;
	/* The file that replaces an unlinked one may have been written already. */
	if (!file->behind && !file->unlinked)
		file->written_from = now;
}
