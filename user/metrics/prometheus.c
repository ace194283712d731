#include "user/metrics/prometheus.h"

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

#include "base/clock.h"
#include "base/metric.h"

#define NANOSECONDS "_nanoseconds"

static bool is_time(const struct metric *metric)
{
	const char *unit = strrchr(metric->name, '_');

	return unit && strcmp(unit, NANOSECONDS) == 0;
}

/* By Prometheus' conventions, times are in seconds and a counter's name ends in _total. */
static void write_name(FILE *stream, const char *before, const struct metric *metric)
{
	size_t length = strlen(metric->name) - (is_time(metric) ? strlen(NANOSECONDS) : 0);

	fprintf(stream, "%sebpfprof_%.*s%s%s", before, (int)length, metric->name,
		is_time(metric) ? "_seconds" : "", metric->type == METRIC_COUNTER ? "_total" : "");
}

static void write_value(FILE *stream, const struct metric *metric)
{
	uint64_t value = metric__get(metric);

	write_name(stream, "", metric);
	if (metric->label)
		fprintf(stream, "{%s=\"%s\"}", metric->label, metric->label_value);
	if (is_time(metric))
		fprintf(stream, " %" PRIu64 ".%09" PRIu64 "\n", value / SECOND, value % SECOND);
	else
		fprintf(stream, " %" PRIu64 "\n", value);
}

static bool is_first_of_its_name(size_t index)
{
	for (size_t earlier = 0; earlier < index; earlier++)
		if (strcmp(metric__at(earlier)->name, metric__at(index)->name) == 0)
			return false;
	return true;
}

/* All values of one name must stand together, in whatever order they were registered. */
static void write_family(FILE *stream, size_t first)
{
	const struct metric *family = metric__at(first), *metric;

	write_name(stream, "# HELP ", family);
	fprintf(stream, " %s\n", family->help);
	write_name(stream, "# TYPE ", family);
	fputs(family->type == METRIC_COUNTER ? " counter\n" : " gauge\n", stream);
	for (size_t i = first; (metric = metric__at(i)); i++)
		if (strcmp(metric->name, family->name) == 0)
			write_value(stream, metric);
}

void prometheus__write(FILE *stream)
{
	fputs("# HELP ebpfprof_build_info The profiler's version\n"
	      "# TYPE ebpfprof_build_info gauge\n"
	      "ebpfprof_build_info{version=\"" EBPFPROF_VERSION "\"} 1\n",
	      stream);
	for (size_t i = 0; metric__at(i); i++)
		if (is_first_of_its_name(i))
			write_family(stream, i);
}
