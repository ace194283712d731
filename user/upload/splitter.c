#include "user/upload/splitter.h"

#include <errno.h>

#include "base/macros.h"
#include "user/formats/namesakes.h"

/* Upper bounds on what each thing costs, apart from its strings. */
#define REQUEST_SIZE 2048 /* types, label names, and the frames that mark truncations */
#define LABEL_SET_SIZE 512
#define LABEL_SIZE 16
#define SAMPLE_SIZE 80
#define FRAME_SIZE 3
#define LOCATION_SIZE 32
#define LINE_SIZE 12
#define FUNCTION_SIZE 28
#define MAPPING_SIZE 144
#define STRING_SIZE 6

static size_t size_of_labels(const label_list *labels)
{
	size_t size = 0;

	vector__for_each(labels, label)
		size += LABEL_SIZE + strlen(label->key) + strlen(label->value);
	return size;
}

int splitter__init(struct splitter *splitter, const struct target *target,
		   const struct profile *profile, const struct namesakes *namesakes,
		   size_t max_size)
{
	*splitter = (struct splitter){
		.target = target,
		.profile = profile,
		.namesakes = namesakes,
		.max_size = max_size,
		.label_size = LABEL_SET_SIZE + size_of_labels(&target->default_labels) +
			      size_of_labels(&target->fixed_labels),
		.strings = calloc(pool__count(&profile->strings) + 1, sizeof(uint32_t)),
		.functions = calloc(pool__count(&profile->functions) + 1, sizeof(uint32_t)),
		.mappings = calloc(pool__count(&profile->mappings) + 1, sizeof(uint32_t)),
		.locations = calloc(pool__count(&profile->locations) + 1, sizeof(uint32_t)),
		.lone_sizes = calloc(pool__count(&profile->locations) + 1, sizeof(uint32_t)),
	};
	if (splitter->strings && splitter->functions && splitter->mappings && splitter->locations &&
	    splitter->lone_sizes)
		return 0;
	return -ENOMEM;
}

void splitter__free(struct splitter *splitter)
{
	free(splitter->strings);
	free(splitter->functions);
	free(splitter->mappings);
	free(splitter->locations);
	free(splitter->lone_sizes);
}

static bool is_new(const struct splitter *splitter, uint32_t *last_part)
{
	bool new = *last_part != splitter->part;

	*last_part = splitter->part;
	return new;
}

static size_t string_size(struct splitter *splitter, uint32_t id)
{
	if (!is_new(splitter, &splitter->strings[id]))
		return 0;
	return STRING_SIZE + pool__size(&splitter->profile->strings, id);
}

static size_t function_size(struct splitter *splitter, uint32_t id)
{
	const struct profile_function *function = profile__function(splitter->profile, id);
	const struct namesake *namesake = namesakes__find(splitter->namesakes, id);

	if (!is_new(splitter, &splitter->functions[id]))
		return 0;
	return FUNCTION_SIZE + (namesake ? STRING_SIZE + strlen(namesake->name) : 0) +
	       string_size(splitter, function->name) +
	       string_size(splitter, function->system_name) + string_size(splitter, function->file);
}

static size_t mapping_size(struct splitter *splitter, uint32_t id)
{
	const struct profile_mapping *mapping = profile__mapping(splitter->profile, id);

	if (!is_new(splitter, &splitter->mappings[id]))
		return 0;
	return MAPPING_SIZE + string_size(splitter, mapping->path) +
	       pool__size(&splitter->profile->strings, mapping->build_id);
}

static size_t frame_size(struct splitter *splitter, uint32_t id)
{
	const struct profile_location *location;
	size_t size = FRAME_SIZE;

	if (!is_new(splitter, &splitter->locations[id]))
		return size;
	location = profile__location(splitter->profile, id);
	size += LOCATION_SIZE + mapping_size(splitter, location->mapping);
	for (uint32_t i = 0; i < location->line_count; i++)
		size += LINE_SIZE + function_size(splitter, location->lines[i].function);
	return size;
}

static size_t sample_size(const struct splitter *splitter, const struct row *row, bool is_first)
{
	const struct profile_labels *labels = &row->labels;
	const uint32_t strings[] = { labels->process,      labels->thread,    labels->service,
				     labels->unit,         labels->container, labels->pod,
				     labels->container_id, labels->namespace };
	size_t size = SAMPLE_SIZE + splitter->label_size;

	if (!is_first && row->event == row[-1].event && row->column == row[-1].column &&
	    memcmp(labels, &row[-1].labels, sizeof(*labels)) == 0)
		return SAMPLE_SIZE;
	for (size_t i = 0; i < sizeof(strings) / sizeof(*strings); i++)
		size += pool__size(&splitter->profile->strings, strings[i]);
	return size;
}

/* Adds them to *size until that is too large, and returns how many it added. */
static size_t add_frames(struct splitter *splitter, const struct row *row, size_t *size)
{
	size_t depth = 0;

	while (*size <= splitter->max_size && depth < row->depth)
		*size += frame_size(splitter, row->locations[depth++]);
	return depth;
}

static size_t lone_size(struct splitter *splitter, uint32_t id)
{
	if (!splitter->lone_sizes[id]) {
		size_t size;

		splitter->part++;
		size = frame_size(splitter, id);
		splitter->lone_sizes[id] = (uint32_t)MIN(size, UINT32_MAX);
	}
	return splitter->lone_sizes[id];
}

/*
 * Most groups are small enough to fit even if their frames shared nothing, which takes one look at
 * each frame. Returns the rows of such a group, and else 0.
 */
static size_t take_small_group(struct splitter *splitter, const struct row *rows, size_t count)
{
	enum row_group group = backend__group(splitter->target);
	size_t size = REQUEST_SIZE, taken = 0;

	for (; taken < count && row__same_group(rows, &rows[taken], group); taken++) {
		const struct row *row = &rows[taken];

		size += sample_size(splitter, row, !taken) + row->extra_size;
		for (size_t i = 0; i < row->depth; i++)
			size += lone_size(splitter, row->locations[i]);
		if (size > splitter->max_size)
			return 0;
	}
	return taken;
}

size_t splitter__next(struct splitter *splitter, struct row *rows, size_t count)
{
	const struct target *target = splitter->target;
	size_t size = REQUEST_SIZE, taken;

	count = MIN(count, target->limits.max_samples);
	taken = take_small_group(splitter, rows, count);
	if (taken)
		return taken;
	splitter->part++;
	for (; taken < count; taken++) {
		struct row *row = &rows[taken];
		size_t depth;

		if (!row__same_group(rows, row, backend__group(target)))
			break;
		size += sample_size(splitter, row, !taken) + row->extra_size;
		depth = add_frames(splitter, row, &size);
		if (size <= splitter->max_size)
			continue;
		if (taken)
			break;
		/* Its own frames matter more than its waker's, which come first. */
		if (row__drop_waker(row)) {
			splitter->part++;
			size = REQUEST_SIZE + sample_size(splitter, row, true) + row->extra_size;
			depth = add_frames(splitter, row, &size);
			if (size <= splitter->max_size)
				return 1;
		}
		/* The last frame that was counted did not fit; the innermost stays in any case. */
		if (row->depth > 1) {
			row->reason = REASON_BACKEND_LIMIT;
			row->depth = depth > 1 ? (uint32_t)depth - 1 : 1;
		}
		return 1;
	}
	return taken;
}
