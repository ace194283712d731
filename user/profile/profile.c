#include "user/profile/profile.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* A backend's row and its sorting; or in pprof, a dozen labels and their compressed copy. */
#define ENCODED_SAMPLE_BYTES 160
/* In OTLP, a timestamp and a value, and their compressed copy. */
#define ENCODED_MOMENT_BYTES 24

struct sample_key {
	uint32_t stack, labels;
	uint8_t event, reason, wait_state, unused;
};

const char *wait_state__name(enum wait_state state)
{
	static const char *const names[] = {
		[WAIT_SLEEPING] = "sleeping",
		[WAIT_DISK] = "disk wait",
		[WAIT_RUNNABLE] = "runnable",
	};

	return names[state];
}

enum reason reason__of_frame(const char *name)
{
	char frame[64];

	for (int reason = REASON_NONE + 1; name[0] == '[' && reason < REASON_COUNT; reason++) {
		snprintf(frame, sizeof(frame), TRUNCATED_FORMAT, reason__name(reason));
		if (!strcmp(name, frame))
			return reason;
	}
	return REASON_NONE;
}

int profile__new(struct profile **out)
{
	struct profile *profile = calloc(1, sizeof(*profile));

	if (!profile)
		return -ENOMEM;
	profile->sample_index = HASHMAP(struct sample_key, uint32_t);
	profile->obstacles = HASHMAP(uint32_t, struct profile_obstacles);
	if (profile__add_string(profile, "") < 0 ||
	    profile__add_mapping(profile, &(struct profile_mapping){}) < 0 ||
	    profile__add_labels(profile, &(struct profile_labels){}) < 0 ||
	    profile__add_tags(profile, NULL, 0) < 0) {
		profile__free(profile);
		return -ENOMEM;
	}
	*out = profile;
	return 0;
}

void profile__free(struct profile *profile)
{
	if (!profile)
		return;
	pool__free(&profile->strings);
	pool__free(&profile->mappings);
	pool__free(&profile->functions);
	pool__free(&profile->locations);
	pool__free(&profile->stacks);
	pool__free(&profile->labels);
	pool__free(&profile->tags);
	vector__for_each(&profile->samples, sample)
		free(sample->track);
	vector__free(&profile->samples);
	vector__free(&profile->times.spans);
	hashmap__free(&profile->sample_index);
	hashmap__free(&profile->obstacles);
	free(profile);
}

size_t profile__bytes(const struct profile *profile)
{
	return sizeof(*profile) + pool__bytes(&profile->strings) + pool__bytes(&profile->mappings) +
	       pool__bytes(&profile->functions) + pool__bytes(&profile->locations) +
	       pool__bytes(&profile->stacks) + pool__bytes(&profile->labels) +
	       pool__bytes(&profile->tags) + vector__bytes(&profile->samples) +
	       hashmap__bytes(&profile->sample_index) + hashmap__bytes(&profile->obstacles) +
	       profile->times.bytes;
}

/* Encoders spell each sample's stack out. They hold each name twice: in a table, and as output. */
size_t profile__peak_bytes(const struct profile *profile)
{
	size_t names = pool__bytes(&profile->strings) + pool__bytes(&profile->functions) +
		       pool__bytes(&profile->locations);

	return profile__bytes(profile) + 2 * names + pool__bytes(&profile->labels) +
	       profile->samples.count * ENCODED_SAMPLE_BYTES +
	       profile->times.moment_count * ENCODED_MOMENT_BYTES +
	       profile->frame_count * sizeof(uint32_t);
}

size_t profile__peak_time_bytes(const struct profile *profile)
{
	return profile->times.bytes + profile->times.moment_count * ENCODED_MOMENT_BYTES;
}

bool *profile__used_locations(const struct profile *profile, unsigned events)
{
	bool *used = calloc(pool__count(&profile->locations) + 1, sizeof(*used));

	vector__for_each(&profile->samples, sample) {
		size_t depth;
		const uint32_t *stack = profile__stack(profile, sample->stack, &depth);

		while (used && events & EVENT_BIT(sample->event) && depth--)
			used[stack[depth]] = true;
	}
	return used;
}

/* Eight bytes at a time: subtracting ' ' or adding 1 sets the top bit of a byte that is not. */
static bool is_printable_ascii(const char *string, size_t length)
{
	const uint64_t each_byte = UINT64_MAX / UINT8_MAX;
	uint64_t word, outside = 0;

	for (; length >= sizeof(word); string += sizeof(word), length -= sizeof(word)) {
		memcpy(&word, string, sizeof(word));
		outside |= word | (word - each_byte * ' ') | (word + each_byte);
	}
	while (*string >= ' ' && *string <= '~')
		string++;
	return !*string && !(outside & each_byte * 0x80);
}

int profile__add_text(struct pool *pool, const char *string)
{
	size_t length = string ? strlen(string) : 0;
	char *copy;
	int id;

	if (!length || is_printable_ascii(string, length))
		return pool__add(pool, length ? string : "", length);
	copy = strdup(string);
	if (!copy)
		return -ENOMEM;
	text__neutralize(copy);
	id = pool__add_string(pool, copy);
	free(copy);
	return id;
}

int profile__add_string(struct profile *profile, const char *string)
{
	return profile__add_text(&profile->strings, string);
}

int profile__add_mapping(struct profile *profile, const struct profile_mapping *mapping)
{
	return pool__add(&profile->mappings, mapping, sizeof(*mapping));
}

int profile__add_function(struct profile *profile, const struct profile_function *function)
{
	return pool__add(&profile->functions, function, sizeof(*function));
}

int profile__add_location(struct profile *profile, const struct profile_location *location)
{
	return pool__add(&profile->locations, location,
			 sizeof(*location) + location->line_count * sizeof(location->lines[0]));
}

int profile__add_labels(struct profile *profile, const struct profile_labels *labels)
{
	return pool__add(&profile->labels, labels, sizeof(*labels));
}

int profile__add_tags(struct profile *profile, const struct profile_tag *tags, size_t count)
{
	return pool__add(&profile->tags, tags, count * sizeof(*tags));
}

int profile__add_obstacles(struct profile *profile, uint32_t mapping,
			   struct profile_obstacles obstacles)
{
	struct profile_obstacles *known;

	if (!obstacles.to_names && !obstacles.to_lines)
		return 0;
	known = hashmap__insert(&profile->obstacles, &mapping, NULL);
	if (!known)
		return -ENOMEM;
	known->to_names = obstacles.to_names ?: known->to_names;
	known->to_lines = obstacles.to_lines ?: known->to_lines;
	return 0;
}

struct profile_obstacles profile__obstacles(const struct profile *profile, uint32_t mapping)
{
	const struct profile_obstacles *known = hashmap__find(&profile->obstacles, &mapping);

	return known ? *known : (struct profile_obstacles){};
}

int profile__add_stack(struct profile *profile, const uint32_t *locations, size_t depth)
{
	return pool__add(&profile->stacks, depth ? (const void *)locations : "",
			 depth * sizeof(*locations));
}

static size_t count_frames(const struct profile *profile, uint32_t id)
{
	size_t depth, count = 0;
	const uint32_t *stack = profile__stack(profile, id, &depth);

	for (size_t i = 0; i < depth; i++)
		count += profile__location(profile, stack[i])->line_count;
	return count;
}

static int add_moments(struct profile *profile, struct track **track, const struct track *more)
{
	size_t count = track__count(*track), bytes = track__bytes(*track);
	int err = profile->times.are_kept ? track__append(track, more) : 0;

	profile->times.moment_count += track__count(*track) - count;
	profile->times.bytes += track__bytes(*track) - bytes;
	return err;
}

int profile__add_sample(struct profile *profile, const struct profile_sample *sample)
{
	const struct sample_key key = {
		.stack = sample->stack,
		.labels = sample->labels,
		.event = sample->event,
		.reason = sample->reason,
		.wait_state = sample->wait_state,
	};
	struct profile_sample *known;
	uint32_t *index;
	bool added;

	if (vector__reserve(&profile->samples, profile->samples.count + 1))
		return -ENOMEM;
	index = hashmap__insert(&profile->sample_index, &key, &added);
	if (!index)
		return -ENOMEM;
	if (added)
		*index = (uint32_t)profile->samples.count++;
	known = &profile->samples.items[*index];
	if (added) {
		profile->frame_count += count_frames(profile, sample->stack);
		*known = *sample;
		known->count = known->value = 0;
		known->track = NULL;
	}
	if (add_moments(profile, &known->track, sample->track))
		return -ENOMEM;
	known->count += sample->count;
	known->value += sample->value;
	return 0;
}
