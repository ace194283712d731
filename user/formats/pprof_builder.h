/* Encodes chosen samples of a profile as pprof messages, which hold only what they use. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/cursor.h"
#include "user/profile/event.h"

struct namesakes;
struct profile;

/* Of the Run message in pprof.proto. */
#define SAVED_PROFILE_VERSION 1
/* Of the Times message. */
#define SAVED_TIMES_VERSION 1

/* What a saved profile holds and an upload does not. */
struct pprof_run {
	const char *title, *host;
	const uint64_t *periods; /* one for each sample type */
	uint64_t time_unit;
};

struct pprof_header {
	const struct sample_type *sample_types;
	size_t sample_type_count;
	struct sample_type period_type;
	uint64_t period;
	uint64_t start_time, duration;
	const char *default_sample_type; /* may be NULL */
	const struct pprof_run *run;     /* NULL in an upload */
};

struct pprof_label {
	const char *key;
	const char *text; /* NULL: it is the number. A label with empty text is left out. */
	uint64_t number;
};

struct pprof_sample {
	const uint32_t *locations; /* the profile's, innermost first */
	size_t depth;
	const char *truncated;  /* NULL, or the REASON of an outermost [truncated: REASON] frame */
	const uint64_t *values; /* one for each sample type */
	const struct pprof_label *labels;
	size_t label_count;
	struct bytes moments; /* in a saved profile that has times: see pprof_times.h */
};

struct pprof_builder;

/* The profile and its namesakes must outlive the builder. These return 0 or -ENOMEM. */
int pprof_builder__new(const struct profile *profile, const struct namesakes *namesakes,
		       struct pprof_builder **out);
void pprof_builder__free(struct pprof_builder *builder);

/* Begins a message, in place of the last one. */
int pprof_builder__begin(struct pprof_builder *builder, const struct pprof_header *header);

/*
 * Optional, before any sample of a builder's only message: adds the locations for which `used` is
 * true, in the profile's order. Viewers take the first mapping for the main program.
 */
int pprof_builder__add_locations(struct pprof_builder *builder, const bool *used,
				 uint32_t main_mapping);

/* A sample with no frame at all gets one named "[no stack]", since viewers would drop it. */
int pprof_builder__add(struct pprof_builder *builder, const struct pprof_sample *sample);

/* Shows the message, not compressed. It lasts until the next one begins. */
int pprof_builder__finish(struct pprof_builder *builder, struct bytes *out);
