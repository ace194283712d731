/* What we encode ourselves, read back by protobuf-c. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/macros.h"
#include "user/formats/namesakes.h"
#include "user/formats/pprof.pb-c.h"
#include "user/formats/pprof_builder.h"
#include "user/profile/profile.h"

static void an_unprintable_byte_is_replaced_wherever_it_is(void **state)
{
	struct pool pool = {};

	(void)state;
	for (size_t at = 0; at < 19; at++) {
		for (int byte = 1; byte <= UINT8_MAX; byte++) {
			char text[] = "a name of ~19 bytes";
			const char *added;

			text[at] = (char)byte;
			added = pool__get(&pool, (uint32_t)profile__add_text(&pool, text));
			assert_int_equal(added[at], byte >= ' ' && byte <= '~' ? byte : '?');
		}
	}
	pool__free(&pool);
}

/* Its function "fN" is inlined N times into itself, at the lines 1 to N + 1. */
static uint32_t add_location(struct profile *profile, uint32_t number)
{
	struct profile_location *location =
		calloc(1, sizeof(*location) + (number + 1) * sizeof(*location->lines));
	struct profile_function function = {};
	char name[16];
	int id;

	snprintf(name, sizeof(name), "f%u", number);
	function.name = (uint32_t)profile__add_string(profile, name);
	*location = (struct profile_location){ .address = ~number, .line_count = number + 1 };
	for (uint32_t i = 0; i <= number; i++)
		location->lines[i] =
			(struct profile_line){ (uint32_t)profile__add_function(profile, &function),
					       i + 1 };
	id = profile__add_location(profile, location);
	free(location);
	return (uint32_t)id;
}

static void assert_location(const Pprof__Profile *message, uint64_t id, uint32_t number)
{
	const Pprof__Location *location = message->location[id - 1];
	const Pprof__Function *function = message->function[location->line[0]->function_id - 1];
	char name[16];

	snprintf(name, sizeof(name), "f%u", number);
	assert_int_equal(location->id, id);
	assert_int_equal(location->address, ~number);
	assert_int_equal(location->n_line, number + 1);
	assert_int_equal(location->line[number]->line, number + 1);
	assert_string_equal(message->string_table[function->name], name);
}

/* The location of each number has that id in the profile. */
static void assert_message(struct pprof_builder *builder, const uint32_t *stack, size_t depth,
			   size_t distinct)
{
	const struct sample_type type = { "samples", "count" };
	const struct pprof_header header = { &type, 1, type, .start_time = 7 };
	const struct pprof_label labels[] = { { "left out", "", 0 }, { "f1", NULL, UINT64_MAX } };
	const struct pprof_sample sample = { stack, depth, "why", &(uint64_t){ 0 }, labels, 2, {} };
	Pprof__Profile *message;
	struct bytes bytes;

	assert_int_equal(pprof_builder__begin(builder, &header), 0);
	assert_int_equal(pprof_builder__add(builder, &sample), 0);
	assert_int_equal(pprof_builder__finish(builder, &bytes), 0);
	message = pprof__profile__unpack(NULL, bytes.size, bytes.data);
	assert_non_null(message);
	assert_int_equal(message->time_nanos, 7);
	assert_string_equal(message->string_table[0], "");
	assert_int_equal(message->n_location, distinct + 1);
	assert_int_equal(message->n_function, distinct + 1);
	/* "", the type's two, and the mark. The label's key is a function's name. */
	assert_int_equal(message->n_string_table, distinct + 4);
	assert_int_equal(message->sample[0]->n_value, 1);
	assert_int_equal(message->sample[0]->n_label, 1);
	assert_int_equal(message->sample[0]->label[0]->num, -1);
	assert_string_equal(message->string_table[message->sample[0]->label[0]->key], "f1");
	assert_int_equal(message->sample[0]->n_location_id, depth + 1);
	for (size_t i = 0; i < depth; i++)
		assert_location(message, message->sample[0]->location_id[i], stack[i]);
	pprof__profile__free_unpacked(message, NULL);
}

static void each_message_of_a_builder_has_what_it_uses_and_no_more(void **state)
{
	static uint32_t deep[20000];
	struct pprof_builder *builder;
	struct namesakes namesakes;
	struct profile *profile;

	(void)state;
	assert_int_equal(profile__new(&profile), 0);
	for (uint32_t number = 0; number < 200; number++)
		assert_int_equal(add_location(profile, number), number);
	for (size_t i = 0; i < ARRAY_SIZE(deep); i++)
		deep[i] = i % 200;
	assert_int_equal(namesakes__init(&namesakes, profile, (struct namesake_rules){}), 0);
	assert_int_equal(pprof_builder__new(profile, &namesakes, &builder), 0);
	assert_message(builder, (uint32_t[]){ 1, 5, 1 }, 3, 2);
	assert_message(builder, deep, ARRAY_SIZE(deep), 200);
	assert_message(builder, (uint32_t[]){ 199, 1 }, 2, 2);
	pprof_builder__free(builder);
	namesakes__free(&namesakes);
	profile__free(profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_unprintable_byte_is_replaced_wherever_it_is),
		cmocka_unit_test(each_message_of_a_builder_has_what_it_uses_and_no_more),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
