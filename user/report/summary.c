#include "base/macros.h"
#include "base/metric.h"
#include "base/text.h"
#include "user/formats/frames.h"
#include "user/formats/outputs.h"
#include "user/formats/quantity.h"
#include "user/profile/waker.h"
#include "user/report/hottest.h"
#include "user/report/missing_symbols.h"
#include "user/report/report.h"

static bool is_gap(const struct profile *profile, uint32_t location)
{
	uint32_t function = profile__location(profile, location)->lines[0].function;

	return !strcmp(profile__string(profile, profile__function(profile, function)->name),
		       MISSING_FRAMES_NAME);
}

/* The frame whose caller was not found: the outermost, or the one below the first gap. */
static const struct profile_location *last_found(const struct profile *profile,
						 const struct profile_sample *sample)
{
	size_t depth, count = 0;
	const uint32_t *stack = profile__own_stack(profile, sample, &depth);

	while (count < depth && !is_gap(profile, stack[count]))
		count++;
	return count ? profile__location(profile, stack[count - 1]) : NULL;
}

/*
 * The string that names where a cut stack's walk lost its way: a file, a runtime, or else the
 * process. `generated` is set for code that is in no file.
 */
static uint32_t culprit(const struct profile *profile, const struct profile_sample *sample,
			bool *generated)
{
	const struct profile_location *outermost = last_found(profile, sample);
	uint32_t name = 0;

	*generated = outermost && outermost->kind == FRAME_KIND_JIT && !outermost->runtime;
	if (outermost && outermost->kind != FRAME_KIND_KERNEL)
		name = profile__mapping(profile, outermost->mapping)->path ?: outermost->runtime;
	return name ?: profile__labels(profile, sample->labels)->process;
}

static void print_blame(FILE *stream, const struct profile *profile, enum reason reason)
{
	/* By string, and by whether the code was generated. */
	uint64_t(*counts)[2] = calloc(pool__count(&profile->strings), sizeof(*counts));
	bool generated, worst_is_generated = false;
	uint64_t total = 0, most = 0;
	uint32_t worst = 0;

	if (!counts)
		return;
	vector__for_each(&profile->samples, sample) {
		uint32_t name;

		if (sample->reason != reason || event__description(sample->event)->is_derived)
			continue;
		name = culprit(profile, sample, &generated);
		total += sample->count;
		counts[name][generated] += sample->count;
		if (counts[name][generated] > most) {
			most = counts[name][generated];
			worst = name;
			worst_is_generated = generated;
		}
	}
	if (worst)
		fprintf(stream, "%10s%s of them in %s%s\n", "", quantity__share(most, total).text,
			worst_is_generated ? "the generated code of " : "",
			profile__string(profile, worst));
	free(counts);
}

/* Uses up `counts`, which has 0 for REASON_NONE. */
static void print_reasons(FILE *stream, const struct profile *profile,
			  uint64_t counts[REASON_COUNT], uint64_t samples)
{
	for (;;) {
		enum reason worst = REASON_NONE;

		for (int reason = 0; reason < REASON_COUNT; reason++)
			worst = counts[reason] > counts[worst] ? (enum reason)reason : worst;
		if (worst == REASON_NONE)
			return;
		fprintf(stream, "  %6s  %s: %s\n", quantity__share(counts[worst], samples).text,
			reason__name(worst), reason__explanation(worst));
		if (profile)
			print_blame(stream, profile, worst);
		counts[worst] = 0;
	}
}

static void print_complete_share(FILE *stream, const struct profile *profile, enum event event)
{
	uint64_t complete = 0, total = 0;

	vector__for_each(&profile->samples, sample) {
		uint64_t cost = sample->event == event ? frames__cost(sample) : 0;

		total += cost;
		complete += sample->reason == REASON_NONE ? cost : 0;
	}
	if (total)
		fprintf(stream, "  %6s  of the %s profile is complete\n",
			quantity__share(complete, total).text, event__name(event));
}

/* The counters know how the walks ended. Only the profile knows what was left of them. */
static void print_coarsening(FILE *stream, const struct profile *profile, uint64_t cuts)
{
	fprintf(stream, "Then stacks were cut %s to fit --memory-limit: raise it.\n",
		quantity__count_of(cuts, "time").text);
	for (enum event event = 0; profile && event < EVENT_COUNT; event++)
		print_complete_share(stream, profile, event);
}

/* The hints go on to say which allocations were missed. */
static void print_losses(FILE *stream, uint64_t lost)
{
	bool has_missed = metric__sum("alloc_missed", NULL);

	if (lost || !has_missed)
		fprintf(stream, ", %s lost", lost ? quantity__count(lost).text : "none");
	fputs(has_missed ? ", but not all allocations were seen.\n" : ".\n", stream);
}

static void print_completeness(FILE *stream, const struct summary *summary)
{
	const struct profile *profile = summary->profile;
	uint64_t samples = metric__sum("samples", NULL), lost = metric__sum("lost", NULL);
	uint64_t guessed = metric__sum("guessed", NULL);
	uint64_t coarsened = metric__sum("stacks_coarsened", NULL);
	uint64_t counts[REASON_COUNT] = {};

	for (int reason = REASON_NONE + 1; reason < REASON_COUNT; reason++)
		counts[reason] = metric__sum("truncated", reason__name(reason));
	if (samples) {
		fprintf(stream, "\n%s: %s %s", quantity__count_of(samples, "sample").text,
			quantity__share(metric__sum("complete", NULL), samples).text,
			coarsened ? "walked to the root" : "complete");
		if (guessed)
			fprintf(stream, " (%s guessed by frame pointer)",
				quantity__share(guessed, samples).text);
		print_losses(stream, lost);
		print_reasons(stream, profile, counts, samples);
		if (coarsened)
			print_coarsening(stream, profile, coarsened);
		if (summary->children_left_out)
			fputs("The target's children were left out. Add --children to include "
			      "them.\n",
			      stream);
	} else if (lost) {
		fprintf(stream, "No samples arrived: %s lost.\n", quantity__count(lost).text);
	} else if (summary->children_left_out) {
		fputs("No samples: the target's children were left out. Add --children to include "
		      "them.\n",
		      stream);
	} else if (metric__sum("alloc_missed", NULL)) {
		fputs("No samples, but not all allocations were seen.\n", stream);
	} else if (summary->only_allocations && metric__sum("alloc_traps", NULL)) {
		fputs("No samples: the target allocated too little. Lower --alloc-interval.\n",
		      stream);
	} else if (summary->only_allocations && !summary->targets_by_name) {
		fputs("No samples: the target called no allocator that is probed. -e rss sees "
		      "memory "
		      "from any source.\n",
		      stream);
	} else if (summary->targets_by_name) {
		fputs("No samples: no process has that name, or those that do were idle.\n"
		      "--comm takes the exact name, as `ps -e -o comm` lists it.\n",
		      stream);
	} else {
		fputs("No samples: the target was idle, or ended too soon.\n", stream);
	}
}

/*
 * A profile does not say how many records were behind an event's waits or objects, so only `cpu`
 * has samples to count. The shares of reasons are of the first event's cost.
 */
static void print_saved_completeness(FILE *stream, const struct profile *profile)
{
	enum event event = EVENT_COUNT;
	uint64_t costs[REASON_COUNT] = {}, total = 0;

	vector__for_each(&profile->samples, sample)
		if (sample->event < event && frames__cost(sample))
			event = sample->event;
	if (event == EVENT_COUNT) {
		fputs("No samples.\n", stream);
		return;
	}
	vector__for_each(&profile->samples, sample) {
		uint64_t cost = sample->event == event ? frames__cost(sample) : 0;

		costs[sample->reason] += cost;
		total += cost;
	}
	/* Another tool's file has no limit of ours, and does not mark the stacks that were cut. */
	if (!profile->max_depth && costs[REASON_NONE] == total)
		fprintf(stream, "\n%s: none marked as truncated.\n",
			quantity__cost(event, total).text);
	else
		fprintf(stream, "\n%s: %s complete.\n", quantity__cost(event, total).text,
			quantity__share(costs[REASON_NONE], total).text);
	costs[REASON_NONE] = 0;
	print_reasons(stream, profile, costs, total);
}

static void print_line(FILE *stream, const char *prefix, const char *text)
{
	char *safe = strdup(text);

	if (!safe)
		return;
	text__neutralize(safe);
	fprintf(stream, "%s%s\n", prefix, safe);
	free(safe);
}

static void print_tables(FILE *stream, const struct profile *profile, struct symbol_search search)
{
	struct blamer blamer;

	if (!blamer__init(&blamer, profile)) {
		hottest__print(&blamer, stream);
		missing_symbols__print(&blamer, search, stream);
	}
	blamer__free(&blamer);
	if (profile->times.resolution)
		fprintf(stream, "\nTo fit in memory, the samples' times were kept only to %s.\n",
			quantity__time(profile->times.resolution).text);
}

static void print_rolling_set(FILE *stream, const struct output_contents *output)
{
	const struct series_totals *set = &output->set;
	const char *field = strstr(output->path, TIME_FIELD);
	char line[PATH_MAX + 128];

	snprintf(line, sizeof(line), "%.*s*%s: %s in %s, with those of earlier runs.",
		 (int)(field - output->path), output->path, field + strlen(TIME_FIELD),
		 quantity__count_of(set->files, "file").text, quantity__bytes(set->bytes).text);
	print_line(stream, "The rolling set is ", line);
	if (set->deleted)
		fprintf(stream, "  %s made way, for --output-size or a full disk.\n",
			quantity__count_of(set->deleted, "older file").text);
	if (set->unwritten)
		fprintf(stream, "  %s could not be written.\n",
			quantity__count_of(set->unwritten, "file").text);
}

/* The figures are of the whole run, and after several intervals no one file is. */
static void print_contents(FILE *stream, const struct outputs *outputs)
{
	struct output_contents output;
	bool lacks_earlier = false;
	char line[PATH_MAX + 128];

	for (size_t i = 0; outputs__contents(outputs, i, &output); i++) {
		if (output.is_rolling)
			print_rolling_set(stream, &output);
		if (!output.lacks_earlier)
			continue;
		lacks_earlier = true;
		snprintf(line, sizeof(line), "%s holds only the last interval, of %s.", output.path,
			 quantity__time(output.duration).text);
		print_line(stream, "", line);
	}
	if (lacks_earlier)
		fputs("The figures above count the whole run. To keep each interval, "
		      "put " TIME_FIELD " in the name.\n",
		      stream);
}

void summary__print(const struct summary *summary, FILE *stream)
{
	const char *path;

	live_line__erase();
	if (summary->profile)
		print_tables(stream, summary->profile,
			     (struct symbol_search){ .is_live = true,
						     .wants_lines = summary->sought_lines });
	print_completeness(stream, summary);
	for (size_t i = 0; i < summary->hint_count; i++)
		print_line(stream, "", summary->hints[i]);
	for (size_t i = 0; summary->outputs && (path = outputs__written(summary->outputs, i)); i++)
		print_line(stream, i ? "Wrote " : "\nWrote ", path);
	if (summary->outputs)
		print_contents(stream, summary->outputs);
}

void summary__print_profile(const struct profile *profile, FILE *stream)
{
	print_tables(stream, profile, (struct symbol_search){ .wants_lines = true });
	print_saved_completeness(stream, profile);
}
