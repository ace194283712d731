/*
 * Protobuf messages laid end to end read as one, so each entry is written as a Profile of its own
 * when it is first needed, and no tree of messages is ever held. The entries that are many are
 * written field by field, which takes a fifth of protobuf-c's time.
 */
#include "user/formats/pprof_builder.h"

#include <errno.h>
#include <stdio.h>

#include "user/formats/interpreted.h"
#include "user/formats/namesakes.h"
#include "user/formats/pprof.pb-c.h"
#include "user/formats/wire.h"
#include "user/profile/profile.h"

/* The numbers in pprof.proto. */
enum {
	PROFILE_SAMPLE = 2,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING_TABLE = 6,

	SAMPLE_LOCATION_ID = 1,
	SAMPLE_VALUE = 2,
	SAMPLE_LABEL = 3,
	SAMPLE_MOMENTS = 1000,

	LABEL_KEY = 1,
	LABEL_STR = 2,
	LABEL_NUM = 3,

	LOCATION_ID = 1,
	LOCATION_MAPPING_ID = 2,
	LOCATION_ADDRESS = 3,
	LOCATION_LINE = 4,
	LOCATION_KIND = 1000,
	LOCATION_RUNTIME = 1001,
	LOCATION_IS_UNNAMED = 1002,

	LINE_FUNCTION_ID = 1,
	LINE_LINE = 2,

	FUNCTION_ID = 1,
	FUNCTION_NAME = 2,
	FUNCTION_SYSTEM_NAME = 3,
	FUNCTION_FILENAME = 4,
	FUNCTION_START_LINE = 5,
	FUNCTION_PLAIN_NAME = 1000,
	FUNCTION_SYSTEM_NAME_IS_NAME = 1001,
};

/*
 * Gives a table's entries their ids in a message: from 1, in order of first use. The count goes on
 * from one message to the next, so that nothing has to be cleared in between.
 */
struct numbering {
	uint32_t *numbers; /* by the profile's id. An entry is in this message if above `base` */
	uint32_t base, last;
};

/* A string that was given as text. */
struct text {
	int in_profile; /* its id there, or negative */
	/* As in struct numbering: of the string, and of the frame that is only this name. */
	uint32_t string, location;
};

/* What the locations of a mapping have. */
struct mapping_contents {
	bool unnamed, lines;
};

struct pprof_builder {
	const struct profile *profile;
	const struct namesakes *namesakes;
	size_t value_count;
	bool is_saved;
	struct mapping_contents *contents; /* by mapping; NULL without add_locations() */
	int err; /* the first failure; what is written after it does not matter */
	VECTOR(uint8_t) bytes;
	/* A mapping has two numbers: the second is for its frames without names. */
	struct numbering strings, mappings, functions, locations;
	struct pool spellings;
	VECTOR(struct text) texts; /* by spelling */
	VECTOR(uint32_t) ids;      /* that the sample being written refers to */
};

static bool succeeded(struct pprof_builder *builder, int result)
{
	if (result < 0)
		builder->err = result;
	return result >= 0;
}

/* Where to write at most that many fields, and bytes besides; or NULL. */
static uint8_t *make_room(struct pprof_builder *builder, size_t fields, size_t size)
{
	size += builder->bytes.count + fields * WIRE_FIELD_SIZE;
	if (!succeeded(builder, vector__reserve(&builder->bytes, size)))
		return NULL;
	return builder->bytes.items + builder->bytes.count;
}

static void keep_until(struct pprof_builder *builder, const uint8_t *end)
{
	builder->bytes.count = (size_t)(end - builder->bytes.items);
}

static void pack(struct pprof_builder *builder, const Pprof__Profile *part)
{
	uint8_t *at = make_room(builder, 1, pprof__profile__get_packed_size(part));

	if (at)
		keep_until(builder, at + pprof__profile__pack(part, at));
}

#define PACK_ENTRY(builder, field, pointer)                 \
	do {                                                \
		Pprof__Profile part = PPROF__PROFILE__INIT; \
		__typeof__(*part.field) entry = (pointer);  \
		part.n_##field = 1;                         \
		part.field = &entry;                        \
		pack(builder, &part);                       \
	} while (0)

/* Returns whether the entry has yet to be written. */
static bool assign_id(struct numbering *numbering, uint32_t *number, uint32_t *id)
{
	bool is_new = *number <= numbering->base;

	if (is_new)
		*number = ++numbering->last;
	*id = *number - numbering->base;
	return is_new;
}

/* Unlike ids, the indexes of strings start at 0. */
static uint32_t add_entry_of(struct pprof_builder *builder, const struct pool *pool, uint32_t entry,
			     uint32_t *number)
{
	uint32_t id;

	if (assign_id(&builder->strings, number, &id)) {
		struct bytes text = { pool__get(pool, entry), pool__size(pool, entry) };
		uint8_t *at = make_room(builder, 1, text.size);

		if (at)
			keep_until(builder, wire__bytes(at, PROFILE_STRING_TABLE, text));
	}
	return id - 1;
}

static uint32_t add_string(struct pprof_builder *builder, uint32_t string)
{
	return add_entry_of(builder, &builder->profile->strings, string,
			    &builder->strings.numbers[string]);
}

/* NULL without memory. Valid until the next call. */
static struct text *find_text(struct pprof_builder *builder, const char *spelling)
{
	struct pool *spellings = &builder->spellings;
	int id = vector__reserve(&builder->texts, builder->texts.count + 1)
			 ?: profile__add_text(spellings, spelling);

	if (!succeeded(builder, id))
		return NULL;
	if ((size_t)id == builder->texts.count)
		builder->texts.items[builder->texts.count++] = (struct text){
			.in_profile =
				pool__find(&builder->profile->strings, pool__get(spellings, id),
					   pool__size(spellings, id)),
		};
	return &builder->texts.items[id];
}

static uint32_t add_text(struct pprof_builder *builder, const char *spelling)
{
	struct text *text = find_text(builder, spelling);

	if (!text)
		return 0;
	if (text->in_profile >= 0)
		return add_string(builder, (uint32_t)text->in_profile);
	return add_entry_of(builder, &builder->spellings, (uint32_t)(text - builder->texts.items),
			    &text->string);
}

/*
 * pprof names anew all frames of a mapping that claims no symbols, from whatever is at that path on
 * its host, and none of any other. So a file's frames without names get a mapping of their own.
 */
static uint32_t add_mapping(struct pprof_builder *builder, uint32_t id, bool named)
{
	bool has_functions = named || !builder->contents;
	struct numbering *mappings = &builder->mappings;
	struct profile_mapping source;
	Pprof__Mapping mapping;
	uint32_t own_id = 0;

	if (!id || !assign_id(mappings, &mappings->numbers[2 * id + !has_functions], &own_id))
		return own_id;
	source = *profile__mapping(builder->profile, id);
	/* Go's pprof takes the distance from the page's start for a load bias. */
	if (builder->is_saved)
		source = profile_mapping__aligned(source);
	pprof__mapping__init(&mapping);
	mapping.id = own_id;
	mapping.memory_start = source.start;
	mapping.memory_limit = source.limit;
	mapping.file_offset = source.file_offset;
	mapping.filename = add_string(builder, source.path);
	mapping.build_id = add_string(builder, source.build_id);
	mapping.has_functions = has_functions;
	mapping.has_filenames = !builder->contents || (named && builder->contents[id].lines);
	mapping.has_line_numbers = mapping.has_inline_frames = mapping.has_filenames;
	PACK_ENTRY(builder, mapping, &mapping);
	return own_id;
}

struct function_entry {
	uint32_t id, name, system_name, filename, start_line, plain_name;
	bool system_name_is_name;
};

static void write_function(struct pprof_builder *builder, const struct function_entry *function)
{
	uint8_t *at = make_room(builder, 8, 0), *start;

	if (!at)
		return;
	at = start = wire__open(at, PROFILE_FUNCTION);
	at = wire__number(at, FUNCTION_ID, function->id);
	at = wire__number(at, FUNCTION_NAME, function->name);
	at = wire__number(at, FUNCTION_SYSTEM_NAME, function->system_name);
	at = wire__number(at, FUNCTION_FILENAME, function->filename);
	at = wire__number(at, FUNCTION_START_LINE, function->start_line);
	at = wire__number(at, FUNCTION_PLAIN_NAME, function->plain_name);
	at = wire__number(at, FUNCTION_SYSTEM_NAME_IS_NAME, function->system_name_is_name);
	keep_until(builder, wire__close(start, at));
}

static void add_function(struct pprof_builder *builder, uint32_t id, bool interpreted)
{
	const struct profile_function *source;
	const struct namesake *namesake;
	struct function_entry function = {};

	if (!assign_id(&builder->functions, &builder->functions.numbers[id], &function.id))
		return;
	source = profile__function(builder->profile, id);
	namesake = namesakes__find(builder->namesakes, id);
	function.name =
		namesake ? add_text(builder, namesake->name) : add_string(builder, source->name);
	function.system_name = add_string(builder, source->system_name);
	/* Where the two are equal, pprof takes <module> for C++ template arguments, and drops it.
	 */
	if (interpreted && function.system_name == function.name) {
		function.system_name = 0;
		function.system_name_is_name = builder->is_saved;
	}
	if (builder->is_saved && namesake)
		function.plain_name = add_string(builder, source->name);
	function.filename = add_string(builder, source->file);
	function.start_line = source->start_line;
	write_function(builder, &function);
}

static uint8_t *put_line(uint8_t *at, uint32_t function_id, uint32_t line)
{
	uint8_t *start = wire__open(at, LOCATION_LINE);

	at = wire__number(start, LINE_FUNCTION_ID, function_id);
	return wire__close(start, wire__number(at, LINE_LINE, line));
}

static void write_location(struct pprof_builder *builder, uint32_t id,
			   const struct profile_location *source)
{
	const struct numbering *functions = &builder->functions;
	uint32_t mapping, runtime;
	uint8_t *at, *start;

	for (uint32_t i = 0; i < source->line_count; i++)
		add_function(builder, source->lines[i].function, location__is_interpreted(source));
	mapping = add_mapping(builder, source->mapping, source->named);
	runtime = builder->is_saved ? add_string(builder, source->runtime) : 0;
	at = make_room(builder, 7 + 3 * (size_t)source->line_count, 0);
	if (!at)
		return;
	at = start = wire__open(at, PROFILE_LOCATION);
	at = wire__number(at, LOCATION_ID, id);
	at = wire__number(at, LOCATION_MAPPING_ID, mapping);
	at = wire__number(at, LOCATION_ADDRESS, source->address);
	for (uint32_t i = 0; i < source->line_count; i++)
		at = put_line(at, functions->numbers[source->lines[i].function] - functions->base,
			      source->lines[i].line);
	if (builder->is_saved) {
		at = wire__number(at, LOCATION_KIND, source->kind);
		at = wire__number(at, LOCATION_RUNTIME, runtime);
		at = wire__number(at, LOCATION_IS_UNNAMED, !source->named);
	}
	keep_until(builder, wire__close(start, at));
}

static uint32_t add_location(struct pprof_builder *builder, uint32_t id)
{
	uint32_t own_id;

	if (assign_id(&builder->locations, &builder->locations.numbers[id], &own_id))
		write_location(builder, own_id, profile__location(builder->profile, id));
	return own_id;
}

static uint32_t add_pseudo_frame(struct pprof_builder *builder, const char *name)
{
	struct function_entry function = { .name = add_text(builder, name) };
	struct text *text = find_text(builder, name);
	uint8_t *at, *start;
	uint32_t id = 0;

	if (!text || !assign_id(&builder->locations, &text->location, &id))
		return id;
	assign_id(&builder->functions, &(uint32_t){ 0 }, &function.id);
	write_function(builder, &function);
	at = make_room(builder, 5, 0);
	if (!at)
		return id;
	start = wire__open(at, PROFILE_LOCATION);
	at = put_line(wire__number(start, LOCATION_ID, id), function.id, 0);
	keep_until(builder, wire__close(start, at));
	return id;
}

static Pprof__ValueType add_type(struct pprof_builder *builder, const struct sample_type *source)
{
	Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;

	type.type = add_text(builder, source->name);
	type.unit = add_text(builder, source->unit);
	return type;
}

static Pprof__Times describe_times(const struct profile_times *source)
{
	Pprof__Times times = PPROF__TIMES__INIT;

	times.version = SAVED_TIMES_VERSION;
	times.resolution = source->resolution;
	times.n_span = 2 * source->spans.count;
	times.span = (uint64_t *)source->spans.items;
	return times;
}

static void add_header(struct pprof_builder *builder, const struct pprof_header *header)
{
	Pprof__Profile message = PPROF__PROFILE__INIT;
	Pprof__Run run = PPROF__RUN__INIT;
	Pprof__Times times = describe_times(&builder->profile->times);
	Pprof__ValueType type;

	add_text(builder, "");
	for (size_t i = 0; i < header->sample_type_count; i++) {
		type = add_type(builder, &header->sample_types[i]);
		PACK_ENTRY(builder, sample_type, &type);
	}
	type = add_type(builder, &header->period_type);
	message.period_type = &type;
	message.period = (int64_t)header->period;
	message.time_nanos = (int64_t)header->start_time;
	message.duration_nanos = (int64_t)header->duration;
	message.default_sample_type = add_text(builder, header->default_sample_type);
	if (header->run) {
		run.version = SAVED_PROFILE_VERSION;
		run.title = add_text(builder, header->run->title);
		run.host = add_text(builder, header->run->host);
		run.n_period = header->sample_type_count;
		run.period = (uint64_t *)header->run->periods;
		run.max_depth = builder->profile->max_depth;
		run.memory_limit = builder->profile->memory_limit;
		times.unit = header->run->time_unit;
		run.times = builder->profile->times.are_kept ? &times : NULL;
		message.run = &run;
	}
	pack(builder, &message);
}

static bool make_numbering(struct numbering *numbering, size_t count)
{
	numbering->numbers = calloc(count + 1, sizeof(*numbering->numbers));
	return numbering->numbers;
}

int pprof_builder__new(const struct profile *profile, const struct namesakes *namesakes,
		       struct pprof_builder **out)
{
	struct pprof_builder *builder = calloc(1, sizeof(*builder));

	if (!builder || !make_numbering(&builder->strings, pool__count(&profile->strings)) ||
	    !make_numbering(&builder->mappings, 2 * (size_t)pool__count(&profile->mappings)) ||
	    !make_numbering(&builder->functions, pool__count(&profile->functions)) ||
	    !make_numbering(&builder->locations, pool__count(&profile->locations))) {
		pprof_builder__free(builder);
		return -ENOMEM;
	}
	builder->profile = profile;
	builder->namesakes = namesakes;
	*out = builder;
	return 0;
}

void pprof_builder__free(struct pprof_builder *builder)
{
	if (!builder)
		return;
	free(builder->contents);
	vector__free(&builder->bytes);
	free(builder->strings.numbers);
	free(builder->mappings.numbers);
	free(builder->functions.numbers);
	free(builder->locations.numbers);
	pool__free(&builder->spellings);
	vector__free(&builder->texts);
	vector__free(&builder->ids);
	free(builder);
}

int pprof_builder__begin(struct pprof_builder *builder, const struct pprof_header *header)
{
	builder->strings.base = builder->strings.last;
	builder->mappings.base = builder->mappings.last;
	builder->functions.base = builder->functions.last;
	builder->locations.base = builder->locations.last;
	builder->bytes.count = 0;
	builder->err = 0;
	builder->value_count = header->sample_type_count;
	builder->is_saved = header->run;
	add_header(builder, header);
	return builder->err;
}

int pprof_builder__add_locations(struct pprof_builder *builder, const bool *used,
				 uint32_t main_mapping)
{
	const struct profile *profile = builder->profile;
	uint32_t count = pool__count(&profile->locations);

	builder->contents = calloc(pool__count(&profile->mappings), sizeof(*builder->contents));
	if (!builder->contents)
		return -ENOMEM;
	for (uint32_t id = 0; id < count; id++) {
		const struct profile_location *location = profile__location(profile, id);

		builder->contents[location->mapping].unnamed |= used[id] && !location->named;
		builder->contents[location->mapping].lines |= used[id] && location->lines[0].line;
	}
	/* `pprof PROGRAM PROFILE` uses the program for the first mapping alone. */
	add_mapping(builder, main_mapping, !builder->contents[main_mapping].unnamed);
	for (uint32_t id = 0; id < count; id++)
		if (used[id])
			add_location(builder, id);
	return builder->err;
}

static bool is_left_out(const struct pprof_label *label)
{
	return label->text && !label->text[0];
}

/* Lists in `ids` the frames, and then each label's key and text. Returns the count of frames. */
static size_t add_references(struct pprof_builder *builder, const struct pprof_sample *sample)
{
	uint32_t *ids = builder->ids.items;
	size_t depth = 0;
	char name[64];

	for (; depth < sample->depth; depth++)
		ids[depth] = add_location(builder, sample->locations[depth]);
	if (sample->truncated) {
		snprintf(name, sizeof(name), TRUNCATED_FORMAT, sample->truncated);
		ids[depth++] = add_pseudo_frame(builder, name);
	} else if (!depth) {
		ids[depth++] = add_pseudo_frame(builder, NO_STACK_NAME);
	}
	ids += depth;
	for (size_t i = 0; i < sample->label_count; i++) {
		const struct pprof_label *label = &sample->labels[i];

		if (is_left_out(label))
			continue;
		ids[2 * i] = add_text(builder, label->key);
		ids[2 * i + 1] = label->text ? add_text(builder, label->text) : 0;
	}
	return depth;
}

static uint8_t *put_labels(uint8_t *at, const struct pprof_sample *sample, const uint32_t *ids)
{
	for (size_t i = 0; i < sample->label_count; i++) {
		const struct pprof_label *label = &sample->labels[i];
		uint8_t *start;

		if (is_left_out(label))
			continue;
		at = start = wire__open(at, SAMPLE_LABEL);
		at = wire__number(at, LABEL_KEY, ids[2 * i]);
		at = wire__number(at, LABEL_STR, ids[2 * i + 1]);
		at = wire__number(at, LABEL_NUM, label->text ? 0 : label->number);
		at = wire__close(start, at);
	}
	return at;
}

int pprof_builder__add(struct pprof_builder *builder, const struct pprof_sample *sample)
{
	uint8_t *at, *start, *list;
	size_t depth;

	if (vector__reserve(&builder->ids, sample->depth + 1 + 2 * sample->label_count))
		return -ENOMEM;
	depth = add_references(builder, sample);
	at = make_room(builder, 4 + depth + builder->value_count + 4 * sample->label_count,
		       sample->moments.size);
	if (!at)
		return builder->err;
	start = wire__open(at, PROFILE_SAMPLE);
	at = list = wire__open(start, SAMPLE_LOCATION_ID);
	for (size_t i = 0; i < depth; i++)
		at += leb128__put(at, builder->ids.items[i]);
	at = list = wire__open(wire__close(list, at), SAMPLE_VALUE);
	for (size_t i = 0; i < builder->value_count; i++)
		at += leb128__put(at, sample->values[i]);
	at = put_labels(wire__close(list, at), sample, builder->ids.items + depth);
	if (sample->moments.size)
		at = wire__bytes(at, SAMPLE_MOMENTS, sample->moments);
	keep_until(builder, wire__close(start, at));
	return builder->err;
}

int pprof_builder__finish(struct pprof_builder *builder, struct bytes *out)
{
	*out = (struct bytes){ builder->bytes.items, builder->bytes.count };
	return builder->err;
}
