/*
 * The one list of the profiler's own numbers. --stats, the log line, statsd and Prometheus all
 * read it. Any thread may register, change and read them.
 */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum metric_type {
	METRIC_COUNTER,
	METRIC_GAUGE,
};

/* Its strings must last for ever: use literals. */
struct metric {
	const char *name; /* as in --stats: no "ebpfprof_" and no "_total" */
	const char *help;
	const char *label, *label_value; /* both NULL, or which one of this name it is */
	enum metric_type type;
	_Atomic uint64_t value;
};

/* Returns the metric of this name and label value, new at first use. It is never NULL. */
struct metric *metric__register(enum metric_type type, const char *name, const char *help,
				const char *label, const char *label_value);

#define metric__counter(name, help) metric__register(METRIC_COUNTER, name, help, NULL, NULL)
#define metric__gauge(name, help) metric__register(METRIC_GAUGE, name, help, NULL, NULL)

/* The metrics in order of registration; NULL after the last. */
const struct metric *metric__at(size_t index);

/* The sum over all label values, or only that of `label_value` if it is not NULL. */
uint64_t metric__sum(const char *name, const char *label_value);

static inline void metric__add(struct metric *metric, uint64_t amount)
{
	atomic_fetch_add_explicit(&metric->value, amount, memory_order_relaxed);
}

static inline void metric__set(struct metric *metric, uint64_t value)
{
	atomic_store_explicit(&metric->value, value, memory_order_relaxed);
}

static inline uint64_t metric__get(const struct metric *metric)
{
	return atomic_load_explicit(&metric->value, memory_order_relaxed);
}
