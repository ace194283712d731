/* A gzipped pprof file, with two columns for each event. */
#include <errno.h>

#include "user/formats/format.h"
#include "user/formats/gzip.h"
#include "user/formats/namesakes.h"
#include "user/formats/pprof_builder.h"
#include "user/formats/pprof_times.h"
#include "user/profile/labels.h"

/* Samples that were read from folded text have no times, and pprof would show nothing. */
static const char *default_type(const struct profile *profile, enum event event)
{
	const struct event_description *description = event__description(event);
	bool lacks_times = description->unit == COST_SAMPLES && !profile->period[event];

	return lacks_times ? description->count_type.name : description->value_type.name;
}

static int start(const struct export_request *request, uint64_t time_unit,
		 struct pprof_builder *builder)
{
	enum event first = export_request__first_event(request);
	struct sample_type types[2 * EVENT_COUNT];
	uint64_t periods[2 * EVENT_COUNT] = {};
	struct pprof_header header = {
		.run = &(struct pprof_run){ request->title, request->host, periods, time_unit },
		.sample_types = types,
		.period_type = event__description(first)->period_type,
		.period = request->profile->period[first],
		.start_time = request->profile->start_time,
		.duration = request->profile->duration,
		.default_sample_type = default_type(request->profile, first),
	};

	for (int event = 0; event < EVENT_COUNT; event++) {
		if (!(request->events & EVENT_BIT(event)))
			continue;
		types[header.sample_type_count++] = event__description(event)->count_type;
		periods[header.sample_type_count] = request->profile->period[event];
		types[header.sample_type_count++] = event__description(event)->value_type;
	}
	return pprof_builder__begin(builder, &header);
}

/* The file of the outermost frame of the most samples: a program's entry point is its own. */
static int find_main_mapping(const struct profile *profile)
{
	uint64_t *counts = calloc(pool__count(&profile->mappings), sizeof(*counts));
	uint32_t best = 0;

	if (!counts)
		return -ENOMEM;
	vector__for_each(&profile->samples, sample) {
		size_t depth;
		const uint32_t *stack = profile__stack(profile, sample->stack, &depth);

		while (depth--) {
			uint32_t id = profile__location(profile, stack[depth])->mapping;
			const char *path =
				profile__string(profile, profile__mapping(profile, id)->path);

			if (path[0] != '/' || strstr(path, ".so"))
				continue;
			counts[id] += sample->count;
			best = counts[id] > counts[best] ? id : best;
			break;
		}
	}
	free(counts);
	return (int)best;
}

/* Frames of one name are sorted by their locations' order, so the file keeps that. */
static int add_locations(struct pprof_builder *builder, const struct export_request *request)
{
	int main_mapping = find_main_mapping(request->profile), err = -ENOMEM;
	bool *used = profile__used_locations(request->profile, request->events);

	if (used && main_mapping >= 0)
		err = pprof_builder__add_locations(builder, used, (uint32_t)main_mapping);
	free(used);
	return err;
}

static size_t list_labels(const struct export_request *request, const struct profile_sample *sample,
			  struct pprof_label out[MAX_SAMPLE_LABELS])
{
	struct sample_label labels[MAX_SAMPLE_LABELS];
	size_t count = sample_labels__list(request->profile, sample, labels), length = 0;

	/* The samples of a profile that was read from files have hosts of their own. */
	if (!request->profile->title)
		out[length++] = (struct pprof_label){ "host", request->host, 0 };
	for (size_t i = 0; i < count; i++)
		out[length++] = (struct pprof_label){ labels[i].key, labels[i].text,
						      (uint64_t)labels[i].number };
	return length;
}

static int add_sample(struct pprof_builder *builder, const struct export_request *request,
		      const struct profile_sample *source, uint64_t time_unit, pprof_times *times)
{
	const struct profile *profile = request->profile;
	struct pprof_label labels[MAX_SAMPLE_LABELS];
	size_t earlier_events =
		__builtin_popcount(request->events & (EVENT_BIT(source->event) - 1));
	uint64_t values[2 * EVENT_COUNT] = {};
	struct pprof_sample sample = {
		.truncated = source->reason ? reason__name(source->reason) : NULL,
		.values = values,
		.labels = labels,
		.label_count = list_labels(request, source, labels),
	};

	if (pprof_times__encode(profile, time_unit, source, times))
		return -ENOMEM;
	sample.moments = (struct bytes){ times->items, times->count };
	values[2 * earlier_events] = source->count;
	values[2 * earlier_events + 1] = source->value;
	sample.locations = profile__stack(profile, source->stack, &sample.depth);
	return pprof_builder__add(builder, &sample);
}

static int encode(const struct export_request *request, uint8_t **bytes, size_t *size)
{
	struct pprof_builder *builder = NULL;
	struct namesakes namesakes;
	uint64_t time_unit = pprof_times__choose_unit(request->profile, request->events);
	pprof_times times = {};
	struct gzip_compressor compressor = {};
	struct bytes plain;
	int err = namesakes__init(&namesakes, request->profile,
				  (struct namesake_rules){ .against_native = true });

	if (!err)
		err = pprof_builder__new(request->profile, &namesakes, &builder);
	if (!err)
		err = start(request, time_unit, builder);
	if (!err)
		err = add_locations(builder, request);
	vector__for_each(&request->profile->samples, sample)
		if (!err && request->events & EVENT_BIT(sample->event))
			err = add_sample(builder, request, sample, time_unit, &times);
	if (!err)
		err = pprof_builder__finish(builder, &plain);
	if (!err)
		err = gzip__compress(&compressor, plain.data, plain.size, bytes, size);
	gzip_compressor__free(&compressor);
	pprof_builder__free(builder);
	vector__free(&times);
	namesakes__free(&namesakes);
	return err;
}

int pprof__write(const struct export_request *request, FILE *stream)
{
	uint8_t *packed = NULL;
	size_t packed_size = 0;
	int err = encode(request, &packed, &packed_size);

	if (!err)
		fwrite(packed, 1, packed_size, stream);
	free(packed);
	return err;
}
