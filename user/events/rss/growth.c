#include "user/events/rss/growth.h"

#include <stdio.h>

#include "base/macros.h"
#include "base/metric.h"
#include "user/formats/quantity.h"

static const char *const kind_names[MEMORY_KINDS] = { "anonymous", "file", "shared", "hugetlb" };

static int64_t real_total(const struct process_growth *process)
{
	int64_t total = 0;

	for (int kind = 0; kind < MEMORY_KINDS; kind++)
		total += process->real[kind];
	return total;
}

static uint64_t attributed_total(const struct process_growth *process)
{
	uint64_t total = 0;

	for (int kind = 0; kind < MEMORY_KINDS; kind++)
		total += process->attributed.resident[kind];
	return total;
}

void growth__add(struct growth *growth, const struct process_growth *process)
{
	size_t at = MIN(growth->process_count, LISTED_PROCESSES);

	for (int kind = 0; kind < MEMORY_KINDS; kind++) {
		growth->sum.real[kind] += process->real[kind];
		growth->sum.attributed.resident[kind] += process->attributed.resident[kind];
	}
	growth->sum.attributed.lazily_freed += process->attributed.lazily_freed;
	growth->process_count++;
	for (; at && real_total(&growth->largest[at - 1]) < real_total(process); at--)
		if (at < LISTED_PROCESSES)
			growth->largest[at] = growth->largest[at - 1];
	if (at < LISTED_PROCESSES)
		growth->largest[at] = *process;
}

void growth__set_metrics(const struct growth *growth)
{
	metric__set(metric__gauge("rss_growth_bytes",
				  "How much the targets' resident memory has grown; at least 0."),
		    (uint64_t)MAX(real_total(&growth->sum), 0));
	metric__set(metric__gauge("rss_attributed_bytes", "Resident growth that has a stack."),
		    attributed_total(&growth->sum));
}

static void describe_row(const char *name, int64_t real, uint64_t attributed, event_hint_fn *emit,
			 void *context)
{
	char line[256], change[64];

	snprintf(change, sizeof(change), "%c%s", real < 0 ? '-' : '+',
		 quantity__bytes((uint64_t)llabs(real)).text);
	snprintf(line, sizeof(line), "  %12s  %12s  %s", change, quantity__bytes(attributed).text,
		 name);
	emit(context, line);
}

void growth__describe(const struct growth *growth, event_hint_fn *emit, void *context)
{
	const struct process_growth *sum = &growth->sum;
	size_t listed =
		growth->process_count > 1 ? MIN(growth->process_count, LISTED_PROCESSES) : 0;
	char text[160];

	if (!growth->process_count)
		return;
	emit(context, "");
	emit(context, "   real growth    attributed");
	describe_row("resident memory", real_total(sum), attributed_total(sum), emit, context);
	for (int kind = 0; kind < MEMORY_KINDS; kind++) {
		snprintf(text, sizeof(text), "  %s", kind_names[kind]);
		if (sum->real[kind] || sum->attributed.resident[kind])
			describe_row(text, sum->real[kind], sum->attributed.resident[kind], emit,
				     context);
	}
	for (size_t i = 0; i < listed && real_total(&growth->largest[i]) > 0; i++) {
		const struct process_growth *process = &growth->largest[i];

		snprintf(text, sizeof(text), "%.*s (%u)", COMM_SIZE, process->name, process->pid);
		describe_row(text, real_total(process), attributed_total(process), emit, context);
	}
	if (!sum->attributed.lazily_freed)
		return;
	snprintf(text, sizeof(text),
		 "%s of that growth was given back by MADV_FREE, and is not in the profile.",
		 quantity__bytes(sum->attributed.lazily_freed).text);
	emit(context, text);
}
