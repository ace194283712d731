/* What a run tells its user about itself. All figures but the profile's come from base/metric.h. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

struct outputs;
struct profile;

/*
 * Redraws the progress line, if stderr is a terminal and we are in its foreground; call it a few
 * times a second, but not while a command shares the terminal. duration_ns is 0 without a limit.
 */
void live_line__draw(uint64_t elapsed_ns, uint64_t duration_ns);
void live_line__erase(void);

struct summary {
	const struct profile *profile; /* may be NULL, as after continuous upload */
	const struct outputs *outputs; /* may be NULL */
	const char *const *hints;      /* more lines to end with */
	size_t hint_count;
	size_t children_left_out; /* for want of --children */
	bool targets_by_name;     /* so perhaps there was no target at all */
	bool only_allocations;    /* so a busy target may have no samples */
	bool sought_lines;        /* so a frame without a line is of a file that has none */
};

/* The closing summary: hottest functions, how whole the stacks are, and where the output went. */
void summary__print(const struct summary *summary, FILE *stream);

/* The same of a saved profile, from nothing but the profile. */
void summary__print_profile(const struct profile *profile, FILE *stream);

/* Logs one line of what happened since the last call. */
struct interval_log;
int interval_log__new(struct interval_log **out);
void interval_log__write(struct interval_log *log);
void interval_log__free(struct interval_log *log);

/*
 * --stats. Opening checks that the file can be written; it gets the same owner as the outputs
 * (only the owner fields of the config are read). Both log their failures.
 */
struct outputs_config;
struct stats_file;
int stats_file__open(const char *path, const struct outputs_config *config,
		     struct stats_file **out);
int stats_file__write(struct stats_file *file);
void stats_file__close(struct stats_file *file);
