/* A line of name=value pairs: counters since the last line, gauges as they stand. */
#include <errno.h>
#include <inttypes.h>

#include "base/log.h"
#include "base/metric.h"
#include "base/vector.h"
#include "user/report/report.h"

struct interval_log {
	VECTOR(uint64_t) previous; /* by the metric's place in the registry */
};

int interval_log__new(struct interval_log **out)
{
	*out = calloc(1, sizeof(**out));
	return *out ? 0 : -ENOMEM;
}

void interval_log__free(struct interval_log *log)
{
	if (log)
		vector__free(&log->previous);
	free(log);
}

/* Other metrics are left out while they are 0. */
static bool is_always_shown(const struct metric *metric)
{
	return strcmp(metric->name, "samples") == 0 || strcmp(metric->name, "lost") == 0;
}

static void write_pairs(struct interval_log *log, FILE *stream)
{
	const struct metric *metric;

	for (size_t i = 0; (metric = metric__at(i)); i++) {
		uint64_t now = metric__get(metric), value;

		if (i == log->previous.count && vector__push(&log->previous, 0))
			return;
		value = metric->type == METRIC_COUNTER ? now - log->previous.items[i] : now;
		log->previous.items[i] = now;
		if (value || is_always_shown(metric))
			fprintf(stream, " %s%s%s=%" PRIu64, metric->name, metric->label ? "." : "",
				metric->label ? metric->label_value : "", value);
	}
}

void interval_log__write(struct interval_log *log)
{
	char *pairs = NULL;
	size_t size;
	FILE *stream = open_memstream(&pairs, &size);

	if (!stream)
		return;
	write_pairs(log, stream);
	if (!fclose(stream))
		log_info("interval:%s", pairs);
	free(pairs);
}
