/* The records of one thread's waits, in the orders in which they can arrive. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/macros.h"
#include "user/events/offcpu/waits.h"

#define TID 7

static void begin(struct waits *waits, uint64_t since)
{
	struct sample_record record = { .time = since, .tid = TID, .wait_state = WAIT_SLEEPING };

	assert_int_equal(waits__begin(waits, &record), 0);
}

/* Returns the time that was counted. */
static uint64_t end(struct waits *waits, uint64_t since, uint64_t time)
{
	struct resume_record record = {
		.tid = TID,
		.time = time,
		.wait = { .since = since, .short_weight = 1, .long_weight = 1 },
	};
	struct batch batch = BATCH_EMPTY(MIB);
	uint64_t counted = 0;

	waits__end(waits, &record, &batch);
	hashmap__for_each(&batch.totals, struct batch_entry, entry)
		counted += entry->total.value;
	batch__free(&batch);
	return counted;
}

static void the_later_wait_is_kept_whichever_arrives_first(void **state)
{
	struct waits waits = waits__new(-1, MIB, false);

	(void)state;
	begin(&waits, 100);
	begin(&waits, 200);
	assert_int_equal(end(&waits, 100, 150), 0);
	assert_int_equal(end(&waits, 200, 230), 30);

	begin(&waits, 400);
	begin(&waits, 300);
	assert_int_equal(end(&waits, 300, 350), 0);
	assert_int_equal(end(&waits, 400, 470), 70);
	waits__free(&waits);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_later_wait_is_kept_whichever_arrives_first),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
