#include "user/collect/sample_counts.h"

#include "base/metric.h"

struct sample_counts sample_counts__get(void)
{
	struct sample_counts counts;

	counts.samples = metric__counter("samples", "Samples that reached user space.");
	counts.by_reason[REASON_NONE] =
		metric__counter("complete", "Samples whose stack was walked to its root.");
	counts.guessed = metric__counter(
		"guessed", "Complete stacks that needed a frame pointer where no rule applied.");
	counts.lost =
		metric__counter("lost", "Samples that were taken and never reached user space.");
	/* A backend's limit cuts an upload, not a sample. */
	for (enum reason reason = REASON_NONE + 1; reason < REASON_BACKEND_LIMIT; reason++)
		counts.by_reason[reason] = metric__register(METRIC_COUNTER, "truncated",
							    "Samples whose stack was cut.",
							    "reason", reason__name(reason));
	counts.by_reason[REASON_BACKEND_LIMIT] = NULL;
	return counts;
}

void sample_counts__add(const struct sample_counts *counts, enum reason reason, unsigned int flags,
			uint64_t samples)
{
	metric__add(counts->samples, samples);
	metric__add(counts->by_reason[reason], samples);
	if (reason == REASON_NONE && (flags & SAMPLE_GUESSED))
		metric__add(counts->guessed, samples);
}
