/*
 * How an event is collected. Each row of kernel/abi/events.h has a NAME_source in NAME/source.c,
 * beside the description that says how it is shown.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "user/bpf/programs.h"
#include "user/collect/batch.h"

/* What a source may use, until it is freed. */
struct event_context {
	struct programs *programs;
	struct binaries *binaries;
	struct processes *processes;
	size_t batch_budget; /* for the samples that have no names yet */
	size_t batch_limit;  /* beyond it, their stacks are cut */
	size_t kept_budget;  /* for the records that one source holds on to */
	struct interpreters *interpreters;
	bool keeps_times;
};

typedef void event_hint_fn(void *context, const char *line);

typedef void held_sample_fn(void *context, const struct sample_record *record);

/* From add_sample: the record turned out to be no sample. */
#define SAMPLE_IGNORED 1

/* Any function may be NULL. One that returns an errno has logged the cause and the cure. */
struct event_source {
	/* Before the load: chooses its programs, sizes its maps and sets its period. */
	void (*configure)(struct programs *programs, const struct programs_config *config);
	/* After the load. Each function below gets the *state that this one sets. */
	int (*open)(const struct event_context *context, void **state);
	/* Waits until it could sample the targets that are known so far. */
	int (*prepare)(void *state, uint64_t deadline);
	int (*start)(void *state);
	/* For good: the targets pay nothing more. It may be called twice, or with no start. */
	void (*stop)(void *state);
	/* Returns false if a thread of its own is abandoned. Nothing is then freed. */
	bool (*stop_threads)(void *state);
	void (*free)(void *state);

	/* About once a second, and after the stop. */
	void (*update_counts)(void *state);
	/* What the user could change to get a better profile. */
	void (*hint)(void *state, event_hint_fn *emit, void *context);
	/* Further lines of the closing summary. */
	void (*summarize)(void *state, event_hint_fn *emit, void *context);
	/* A better name for a frame than its symbol's, or NULL. */
	const char *(*frame_name)(void *state, uint64_t frame);

	/* On the `discover` thread: a target has mapped a file or will, or any process has forked.
	 */
	void (*on_mapping)(void *state, pid_t pid, uint32_t file_id);
	void (*on_fork)(void *state, pid_t pid, pid_t parent);
	/* On the same thread: any thread has ended; news of these three kinds was lost. */
	void (*on_exit)(void *state, pid_t pid, pid_t tid);
	void (*on_overflow)(void *state);

	/*
	 * The rest run one at a time, on any thread. add_sample weighs a record, and returns 0,
	 * SAMPLE_IGNORED or -ENOMEM. Without it, a sample counts once, with the record's weight.
	 */
	int (*add_sample)(void *state, const struct sample_record *record, struct batch *batch);
	void (*add_record)(void *state, const void *record,
			   struct batch *batch); /* RECORD_OF_EVENT */
	/* Adds what is known only at the end: of a batch at `time`, or of a profile's last batch.
	 */
	void (*end_batch)(void *state, uint64_t time, struct batch *batch);
	void (*end_profile)(void *state, struct batch *batch);
	/* Visits the samples that it holds, if not every batch has them. */
	void (*each_held)(void *state, held_sample_fn *visit, void *context);
};

#define X(code, name) extern const struct event_source name##_source;
FOR_EACH_EVENT(X)
#undef X
