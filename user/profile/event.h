/*
 * How each event is asked for, shown and uploaded. Every row of FOR_EACH_EVENT has its
 * NAME_description in user/events/NAME/description.c, and no output knows more of an event.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "kernel/abi/events.h"

/* What a number in pprof or OTLP measures, such as "cpu" in "nanoseconds". */
struct sample_type {
	const char *name, *unit;
};

/* What flame graphs and the summary add up. */
enum cost_unit {
	COST_SAMPLES,     /* a sample's count; each stands for one period of time */
	COST_NANOSECONDS, /* this and the rest: a sample's value */
	COST_BYTES,
	COST_OCCURRENCES, /* of the description's `noun` */
};

/* Which function of a stack the summary charges. */
enum blame {
	BLAME_INNERMOST,
	BLAME_CALLER,      /* the innermost is always the same, such as malloc */
	BLAME_APPLICATION, /* the innermost one outside the kernel and the C library */
};

/* One of the numbers that a backend gets for a sample. */
struct event_column {
	struct sample_type type;
	bool is_count;  /* else it is the sample's value */
	bool has_times; /* in OTLP: each tick or wait is sent with its time, else their sum */
	unsigned other_events; /* where events share a profile: those that add to this column too */
};

#define MAX_EVENT_COLUMNS 2

/* An event in one backend's own terms. */
struct event_spelling {
	struct event_column columns[MAX_EVENT_COLUMNS]; /* an unused one is all zeros */
	struct sample_type period_type;
};

/* Frames that say what kind of sample it is. They are its innermost. */
struct sample_kind {
	const char *name;   /* shown as the kernel's */
	const char *caller; /* or NULL */
};

struct event_description {
	/* The command line */
	bool is_default;
	bool is_derived;    /* from another event's samples: an option adds it, and -e does not */
	bool needs_uprobes; /* and so CAP_SYS_ADMIN */
	const char *why_needs_target; /* NULL if it can profile the whole system */
	struct {
		const char *targets, *purpose;
	} example; /* for --help; optional */

	/* Flame graphs and the summary */
	const char *title;
	const char *heading; /* of the summary's table */
	enum cost_unit unit;
	const char *noun; /* for COST_OCCURRENCES, in the singular: "fault" */
	enum blame blame;
	const struct sample_kind *kinds; /* optional: by a record's wait_state, from 1 on */
	size_t kind_count;
	bool is_snapshot; /* it is the state at an interval's end, so intervals do not add up */

	/* pprof. Columns of two events must differ in name. */
	struct sample_type count_type, value_type, period_type;

	/* Optional: by default a backend gets pprof's types, and Pyroscope the event's name. */
	struct event_spelling datadog, otlp, pyroscope;
	const char *pyroscope_name;
};

#define X(code, name) extern const struct event_description name##_description;
FOR_EACH_EVENT(X)
#undef X

const struct event_description *event__description(enum event event);

/* Whether its samples last, as waits do. Else each is of one instant. */
static inline bool event__has_lengths(enum event event)
{
	return event__description(event)->unit == COST_NANOSECONDS;
}

/* As in -e and {event}. */
const char *event__name(enum event event);

/* The set of events that are collected when none is asked for. */
unsigned events__default(void);

/* The set of events that attach uprobes. */
unsigned events__needing_uprobes(void);

/* `own` is one of the description's spellings. Returns it, or the default if it is empty. */
struct event_spelling event_description__spelling(const struct event_description *description,
						  const struct event_spelling *own);

size_t event_spelling__column_count(const struct event_spelling *spelling);

/* Room for every event's name and what goes between them. */
#define EVENT_LIST_SIZE ((size_t)32 * EVENT_COUNT)

/* Writes "a, b or c" and returns `text`. `default_mark` follows the name of a default event. */
const char *events__list(unsigned events, const char *default_mark, char text[EVENT_LIST_SIZE]);
