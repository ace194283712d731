#include "base/metric.h"

#include <assert.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>

/* Names and labels are literals, so the program's text bounds their number. */
#define MAX_METRICS 256

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct metric metrics[MAX_METRICS];
static _Atomic size_t metric_count;

static bool matches(const struct metric *metric, const char *name, const char *label_value)
{
	if (strcmp(metric->name, name) != 0)
		return false;
	return !label_value ||
	       (metric->label_value && strcmp(metric->label_value, label_value) == 0);
}

struct metric *metric__register(enum metric_type type, const char *name, const char *help,
				const char *label, const char *label_value)
{
	size_t index = 0;

	pthread_mutex_lock(&lock);
	while (index < metric_count && !matches(&metrics[index], name, label_value))
		index++;
	if (index == metric_count) {
		assert(index < MAX_METRICS);
		metrics[index] = (struct metric){ name, help, label, label_value, type, 0 };
		metric_count++;
	}
	pthread_mutex_unlock(&lock);
	return &metrics[index];
}

const struct metric *metric__at(size_t index)
{
	return index < metric_count ? &metrics[index] : NULL;
}

uint64_t metric__sum(const char *name, const char *label_value)
{
	uint64_t sum = 0;

	for (size_t index = 0; index < metric_count; index++)
		if (matches(&metrics[index], name, label_value))
			sum += metric__get(&metrics[index]);
	return sum;
}
