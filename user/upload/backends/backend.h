/* What one kind of backend wants. Each is one file, and one row of the table in table.c. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/hashmap.h"
#include "user/upload/backends/rows.h"
#include "user/upload/random.h"
#include "user/upload/target/labels.h"
#include "user/upload/target/target.h"

struct crash_report;
struct gzip_compressor;
struct namesakes;
struct pprof_builder;
struct reply;

/* A label set that the backend counts as active. */
struct series {
	uint64_t last_seen;
	uint64_t weight; /* one for each column */
};

/* What a backend's encoder keeps from one interval to the next. */
struct encoder {
	const struct target *target;
	char run_id[UUID_SIZE];
	uint64_t sequence;     /* of the interval, from 1 */
	struct hashmap series; /* by the hash of the labels */
	bool series_limit_logged;
	struct hashmap shared_names; /* see struct namesake_rules */
	stamp_list stamps;           /* of the last interval's rows */
};

/* The rows that make one request. */
struct part {
	const struct profile *profile;
	const struct namesakes *namesakes; /* of the whole profile */
	struct pprof_builder *builder;     /* the same */
	struct gzip_compressor *compressor;
	const struct row *rows;
	size_t row_count;
	/*
	 * Pyroscope, also behind a collector, keeps only one of two profiles that have the same
	 * labels and millisecond. So each further part of a group claims to start a little later.
	 */
	uint64_t start_time, duration;
};

struct backend {
	const char *kind;
	struct limits limits;
	enum row_group group; /* read it through backend__group() */
	bool wants_ids;       /* pids and threads, whatever --split-by says */
	bool wants_times;     /* each sample's track, which a run keeps only if it is wanted */

	struct label_rules label_rules;

	/* Sets what the environment says, before the options. May be NULL. */
	int (*read_environment)(struct target *target);
	/* Sets the URLs, after the options. `url` is NULL if none was given. */
	int (*locate)(struct target *target, const char *url);

	/* May change the rows before they are split into parts. May be NULL. */
	int (*prepare)(struct encoder *encoder, const struct profile *profile, row_list *rows);
	int (*encode)(const struct encoder *encoder, const struct part *part,
		      struct request_batch *batch);
	/* NULL if the backend takes no crash reports. */
	int (*encode_crash)(const struct encoder *encoder, const struct crash_report *report,
			    struct request_batch *batch);

	bool (*is_retryable)(long status);
	/*
	 * Replaces a reply's body with the message in it. Returns whether a reply of success says
	 * that something was rejected all the same. NULL if replies are text.
	 */
	bool (*read_reply)(long status, char *body, size_t size);
	/* May correct a failure's status, and name its cure, from its message. May be NULL. */
	void (*diagnose)(struct reply *reply);
};

/* What rows must share to go into one of the target's requests. */
enum row_group backend__group(const struct target *target);

/* The usual rule, for a protocol that has none of its own. */
bool backend__is_transient(long status);
