#include "user/events/alloc/gaps.h"

#include <stdio.h>

#include "base/elf/elf_file.h"
#include "base/macros.h"
#include "base/metric.h"
#include "user/events/alloc/hidden_heaps.h"
#include "user/formats/quantity.h"
#include "user/probes/prober.h"

#define MISSED_HELP "Processes, or files with a hidden heap, whose allocations were not all seen."
#define RSS_CURE "-e rss sees the memory of any process, from its start."

static const struct {
	const char *label, *what, *cure;
} causes[MISS_COUNT] = {
	[MISS_SHORT_PROCESS] = { "short-process",
				 "all allocations of processes that ended before their probes were "
				 "set",
				 "Profile such a program as the command, or use -e rss." },
	[MISS_LATE_PROCESS] = { "late-process",
				"the first milliseconds of processes that began during the run",
				"Only the command itself is probed before it starts." },
	[MISS_LATE_FILE] = { "late-file",
			     "the first milliseconds of an allocator that came by dlopen or exec",
			     "Attach with -p once it is loaded." },
	[MISS_MAIN_THREAD] = { "main-thread",
			       "any calls while the probes moved from a thread that had ended",
			       "A block freed just then stays in an --inuse profile." },
	[MISS_PROCESS_LIMIT] = { "process-limit",
				 "all allocations of processes beyond the most that are probed at "
				 "once",
				 "Choose fewer targets, or use -e rss." },
	[MISS_REFUSED] = { "refused", "calls of functions that could not be probed",
			   "Raise \"ulimit -n\" if it is low, or use -e rss." },
	[MISS_OVERFLOW] = { "overflow",
			    "perhaps some processes and libraries, which came faster than they "
			    "were noted",
			    "-e rss needs no probes." },
};

static struct metric *register_cause(const char *label)
{
	return metric__register(METRIC_COUNTER, "alloc_missed", MISSED_HELP, "cause", label);
}

void gaps__init(struct gaps *gaps, bool follows_blocks)
{
	*gaps = (struct gaps){ .follows_blocks = follows_blocks,
			       .lock = PTHREAD_MUTEX_INITIALIZER };
	for (int cause = 0; cause < MISS_COUNT; cause++)
		gaps->misses[cause] = register_cause(causes[cause].label);
	gaps->hidden = register_cause("hidden-heap");
}

static void add_line(struct gaps *gaps, const struct hidden_heap *heap, const char *path)
{
	for (size_t i = 0; i < gaps->line_count; i++)
		if (gaps->kinds[i] == heap)
			return;
	if (gaps->line_count == MAX_HIDDEN_HEAPS)
		return;
	gaps->kinds[gaps->line_count] = heap;
	snprintf(gaps->lines[gaps->line_count++], sizeof(gaps->lines[0]),
		 "Not seen: %s (%.200s). %s", heap->what, path, heap->cure);
}

void gaps__review_file(struct gaps *gaps, const char *path, const struct mapped_file *file,
		       bool has_probes)
{
	const struct hidden_heap *heap;
	struct elf_file *elf;

	if (elf_file__open(file, &elf))
		return;
	heap = hidden_heaps__find(elf, has_probes, gaps->follows_blocks);
	elf_file__release_pages(elf);
	elf_file__free(elf);
	if (!heap)
		return;
	metric__add(gaps->hidden, 1);
	pthread_mutex_lock(&gaps->lock);
	add_line(gaps, heap, path);
	pthread_mutex_unlock(&gaps->lock);
}

void gaps__update_counts(struct gaps *gaps, const struct prober *prober)
{
	for (int cause = 0; cause < MISS_COUNT; cause++)
		metric__set(gaps->misses[cause], prober__misses(prober, (enum probe_miss)cause));
}

static void explain_cause(enum probe_miss cause, uint64_t count, event_hint_fn *emit, void *context)
{
	const char *noun = cause == MISS_OVERFLOW ? "time" : "process";
	char line[256];

	/* The count comes late, since a line that is shown live is known by its start. */
	snprintf(line, sizeof(line), "Not seen: %s (%s %s%s). %s", causes[cause].what,
		 quantity__count(count).text, noun,
		 count == 1               ? ""
		 : cause == MISS_OVERFLOW ? "s"
					  : "es",
		 causes[cause].cure);
	emit(context, line);
}

void gaps__explain(struct gaps *gaps, const struct prober *prober, event_hint_fn *emit,
		   void *context)
{
	size_t line_count;

	if (!prober__ever_attached(prober) && !prober__misses(prober, MISS_SHORT_PROCESS))
		emit(context, "No allocator was found. " RSS_CURE);
	/* A line never changes once it is counted. */
	pthread_mutex_lock(&gaps->lock);
	line_count = gaps->line_count;
	pthread_mutex_unlock(&gaps->lock);
	for (size_t i = 0; i < line_count; i++)
		emit(context, gaps->lines[i]);
	for (enum probe_miss cause = 0; cause < MISS_COUNT; cause++)
		if (metric__get(gaps->misses[cause]))
			explain_cause(cause, metric__get(gaps->misses[cause]), emit, context);
}
