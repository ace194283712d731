/* How a process's memory is read for its sites, and how their names are kept. */
#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/macros.h"
#include "user/runtimes/sites/store.h"

#define START 0x10000

/* Two pages at START, and nothing around them. */
static struct {
	char bytes[8192];
	int reads, error;
} target;

static ssize_t read_target(void *context, uint64_t address, void *out, size_t size)
{
	(void)context;
	target.reads++;
	if (target.error || address - START >= sizeof(target.bytes))
		return target.error ?: -EFAULT;
	size = MIN(MIN(size, 1000), START + sizeof(target.bytes) - address);
	memcpy(out, target.bytes + address - START, size);
	return (ssize_t)size;
}

static struct process_memory *begin(size_t most_reads)
{
	static struct process_memory memory = { .read = read_target };

	memset(&target, 0, sizeof(target));
	for (size_t i = 0; i < sizeof(target.bytes); i++)
		target.bytes[i] = (char)('a' + i % 23);
	process_memory__begin(&memory, most_reads);
	return &memory;
}

static void a_read_is_whole_or_leaves_zeros(void **state)
{
	struct process_memory *memory = begin(100);
	char bytes[4000], zeros[sizeof(bytes)] = {};

	(void)state;
	for (size_t size = 100; size < sizeof(bytes); size += 3000) {
		assert_true(process_memory__read(memory, START + 500, bytes, size));
		assert_memory_equal(bytes, target.bytes + 500, size);
		assert_false(process_memory__read(memory, START + 8193 - size, bytes, size));
		assert_memory_equal(bytes, zeros, size);
	}
	assert_true(memory->faulted);
	assert_int_equal(memory->error, 0);
	assert_int_equal(process_memory__word(memory, UINT64_MAX - 3), 0);
}

static void a_change_is_seen_after_a_refresh(void **state)
{
	struct process_memory *memory = begin(100);

	(void)state;
	assert_int_equal(process_memory__number(memory, START, 1), 'a');
	target.bytes[0] = 'z';
	assert_int_equal(process_memory__number(memory, START, 1), 'a');
	/* One block, of which the target gives 1,000 bytes a read. */
	assert_int_equal(target.reads, 5);
	process_memory__refresh(memory);
	assert_int_equal(process_memory__number(memory, START, 1), 'z');
}

static void a_string_may_end_with_its_mapping_but_must_fit(void **state)
{
	struct process_memory *memory = begin(100);
	char text[700];

	(void)state;
	target.bytes[8191] = '\0';
	assert_true(process_memory__string(memory, START + 7591, text, sizeof(text)));
	assert_string_equal(text, target.bytes + 7591);
	assert_false(process_memory__string(memory, START + 7591, text, 600));
	assert_string_equal(text, "");
}

static void reads_end_with_their_share_or_with_the_process(void **state)
{
	struct process_memory *memory = begin(MEMORY_BLOCK_SIZE / 1000 + 2);

	(void)state;
	assert_int_not_equal(process_memory__word(memory, START), 0);
	assert_int_equal(process_memory__word(memory, START + MEMORY_BLOCK_SIZE), 0);
	assert_int_equal(target.reads, MEMORY_BLOCK_SIZE / 1000 + 2);
	memory = begin(100);
	target.error = -ESRCH;
	for (int i = 0; i < 5; i++)
		assert_int_equal(process_memory__word(memory, START), 0);
	assert_int_equal(target.reads, 1);
	assert_int_equal(memory->error, -ESRCH);
}

static void a_sweep_keeps_what_was_used_and_drops_the_rest(void **state)
{
	const struct site_frame chain[] = { { "inner", "a.jl", 3, 1 }, { "outer", "b.jl", 9, 7 } };
	struct site_frame found[MOST_SITE_FRAMES];
	struct site_store store = site_store__new();
	struct unnamed_site unnamed;

	(void)state;
	assert_int_equal(site_store__add(&store, 1, chain, 2), 0);
	assert_int_equal(site_store__add(&store, 2, chain, 1), 0);
	assert_int_equal(site_store__add_unnamed(&store, 3, &(struct unnamed_site){ 30, 31 }), 0);
	assert_int_equal(site_store__add_unnamed(&store, 3, &(struct unnamed_site){ 30, 99 }), 0);
	site_store__forget_uses(&store);
	assert_true(site_store__touch(&store, 1));
	assert_false(site_store__touch(&store, 3));
	assert_int_equal(site_store__sweep(&store), 0);

	assert_int_equal(site_store__find(&store, 1, found, &unnamed), 2);
	assert_string_equal(found[0].name, "inner");
	assert_string_equal(found[1].file, "b.jl");
	assert_int_equal(found[1].line, 9);
	assert_int_equal(found[1].start_line, 7);
	assert_int_equal(site_store__find(&store, 3, found, &unnamed), 0);
	assert_int_equal(unnamed.address, 30);
	assert_int_equal(unnamed.time, 31);
	assert_int_equal(site_store__find(&store, 2, found, &unnamed), 0);
	assert_int_equal(unnamed.address, 0);
	site_store__free(&store);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_read_is_whole_or_leaves_zeros),
		cmocka_unit_test(a_change_is_seen_after_a_refresh),
		cmocka_unit_test(a_string_may_end_with_its_mapping_but_must_fit),
		cmocka_unit_test(reads_end_with_their_share_or_with_the_process),
		cmocka_unit_test(a_sweep_keeps_what_was_used_and_drops_the_rest),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
