/* A run's events together: loads their programs, starts and stops them, and gathers samples. */
#pragma once

#include "user/events/source.h"

struct cpu_clocks;
struct events;

/* Loads the programs that these events need. Logs why it fails. The caller frees *out. */
int events__load_programs(const struct programs_config *config, struct programs **out);

/* Samples nothing yet. Logs why it fails. If *out is set, it must be stopped and freed even so. */
int events__open(const struct event_context *context, struct events **out);

/* Stops sampling too. Returns false if a thread is abandoned: the context is then still in use. */
bool events__stop_threads(struct events *events);
void events__free(struct events *events);

/* They belong to `events`. */
struct cpu_clocks *events__clocks(const struct events *events);

/* Each of these calls the function of that name in every source. */
int events__prepare(struct events *events, uint64_t deadline);
int events__start(struct events *events);
void events__stop(struct events *events);
void events__hints(struct events *events, event_hint_fn *emit, void *context);
void events__summarize(struct events *events, event_hint_fn *emit, void *context);
const char *events__frame_name(struct events *events, uint64_t frame);
void events__on_mapping(struct events *events, pid_t pid, uint32_t file_id);
void events__on_fork(struct events *events, pid_t pid, pid_t parent);
void events__on_exit(struct events *events, pid_t pid, pid_t tid);
void events__on_overflow(struct events *events);
void events__end_profile(struct events *events);
void events__each_held(struct events *events, held_sample_fn *visit, void *context);

/* Whether a source loses samples until it has heard of a mapping. */
bool events__await_mappings(const struct events *events);

/*
 * Call about once a second: brings the counters up to date, and follows CPUs that come and go.
 * Returns the memory of the samples that have not been taken.
 */
size_t events__tick(struct events *events);

/* Of all the records that have left the kernel, as of the last tick or later. */
uint64_t events__bytes_read(const struct events *events);

/* It is readable when those have outgrown their budget since the last tick. */
int events__full_fd(const struct events *events);

/* Moves all samples up to `time` to *out, which the caller frees. */
void events__take(struct events *events, uint64_t time, struct batch *out);
