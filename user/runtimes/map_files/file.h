/* One perf map or jitdump: found safely, read as it grows, and kept within a shared budget. */
#pragma once

#include <sys/queue.h>

#include "base/metric.h"
#include "user/runtimes/map_files/jitdump.h"
#include "user/runtimes/map_files/perf_map.h"
#include "user/runtimes/map_files/writer.h"

enum jit_format {
	JIT_PERF_MAP,
	JIT_DUMP,
};

/* What all files share. */
struct jit_files {
	LIST_HEAD(, jit_file) all;
	size_t bytes, memory_limit;
	size_t descriptors, descriptor_limit;
	uint64_t horizon;  /* no earlier time will be asked about */
	uid_t command_uid; /* may own the file of a process that ended unseen */
	unsigned int warnings;
	struct metric *errors, *opened, *memory;
};

struct jit_file {
	LIST_ENTRY(jit_file) link;
	struct jit_files *files;
	const struct jit_writer *writer;
	enum jit_format format;
	char *path; /* inside the writer's root */

	int fd;        /* or -1 */
	int directory; /* or -1; held for a file that will be written as its container ends */
	bool found;    /* it has been open */
	bool unlinked;
	bool refused;
	bool warned;

	struct stat status; /* as of the last read */
	bool behind;        /* there is more to read */
	bool finished;      /* the parser has given up */
	bool snapshot;      /* all that is left to read is of one moment */
	uint64_t offset;
	uint64_t written_from; /* what is after `offset` was written later than this */
	uint64_t modified;
	uint64_t undated_end; /* what is before it came at some time within `doubt` */
	struct code_doubt doubt;
	uint8_t tail[64]; /* the bytes before `offset`, which tell a rewritten file */
	struct perf_map perf_map;
	struct jitdump jitdump;
	struct code_map code;
	size_t bytes; /* its share of files->bytes */
};

void jit_files__init(struct jit_files *files, size_t memory_limit, uid_t command_uid);

/* Moves the horizon, and drops replaced code from files that have grown by over an eighth. */
void jit_files__trim(struct jit_files *files, uint64_t horizon);

/* Returns NULL without memory. A perf map has no path until it is first looked for. */
struct jit_file *jit_file__new(struct jit_files *files, const struct jit_writer *writer,
			       enum jit_format format, const char *path);
void jit_file__free(struct jit_file *file);

/* Whether there is no point in looking for it: it is open, and no other can have its path. */
static inline bool jit_file__settled(const struct jit_file *file)
{
	return file->fd >= 0 && !file->unlinked;
}

/* Looks for it. A thorough search also tries the writer's descriptors, for a deleted file. */
void jit_file__open(struct jit_file *file, bool thorough);

/* Reads what is new in an open file, until a deadline on this thread's CPU clock. */
void jit_file__read(struct jit_file *file, uint64_t deadline);

/* Closes its descriptors if too many are open, or in any case. The names stay. */
void jit_file__release(struct jit_file *file, bool always);

/* Removes a file that is open from its folder. */
void jit_file__remove(struct jit_file *file);

/* Counts errors, and tells the user of a file's first. */
void jit_file__complain(struct jit_file *file, uint64_t count, const char *problem);
