#include "user/events/offcpu/waits.h"

#include <bpf/bpf.h>
#include <errno.h>

struct open_wait {
	struct sample_record *record; /* its time is how far the wait has been counted */
	uint64_t since;
	bool counted;  /* as a sample, in some batch */
	bool unlisted; /* the kernel did not know it at the last count */
};

struct waits waits__new(int map_fd, size_t budget, bool finds_wakers)
{
	return (struct waits){ map_fd,
			       HASHMAP(uint32_t, struct open_wait),
			       { .limit = budget },
			       finds_wakers,
			       wakers__new(budget) };
}

void waits__free(struct waits *waits)
{
	hashmap__for_each(&waits->open, struct open_wait, wait)
		kept_records__remove(&waits->records, wait->record);
	hashmap__free(&waits->open);
	wakers__free(&waits->wakers);
}

int waits__begin(struct waits *waits, const struct sample_record *record)
{
	struct open_wait *wait = hashmap__find(&waits->open, &record->tid);
	struct sample_record *copy;

	/* A sleeper's walk can be sent after its thread has run and begun another wait. */
	if (wait && wait->since > record->time)
		return 0;
	copy = kept_records__add(&waits->records, record);
	wait = copy ? hashmap__insert(&waits->open, &record->tid, NULL) : NULL;
	if (!wait) {
		kept_records__remove(&waits->records, copy);
		return -ENOMEM;
	}
	/* If there is an earlier one, its end was lost, and the kernel has counted that. */
	kept_records__remove(&waits->records, wait->record);
	*wait = (struct open_wait){ .record = copy, .since = record->time };
	return 0;
}

static void count_part(struct open_wait *wait, const struct sample_record *waker, uint64_t weight,
		       uint64_t until, struct batch *batch)
{
	struct sample_record *record = wait->record;
	struct batch_total amount = {
		.samples = !wait->counted,
		.count = wait->counted ? 0 : weight,
		.value = (until - record->time) * weight,
	};

	if (until <= record->time ||
	    batch__count_span(batch, record, waker, amount, until - record->time))
		return;
	wait->counted = true;
	record->time = until;
}

static void count(const struct waits *waits, struct open_wait *wait, const struct wait_entry *entry,
		  uint64_t until, bool has_ended, struct batch *batch)
{
	uint64_t weight =
		until - entry->since < LONG_WAIT ? entry->short_weight : entry->long_weight;
	bool is_woken = entry->woken && entry->woken < until;
	const struct sample_record *waker = NULL;

	if (wait->record->wait_state != WAIT_RUNNABLE) {
		if (waits->finds_wakers)
			waker = wakers__find(&waits->wakers, wait->record->tid, entry,
					     is_woken || has_ended);
		count_part(wait, waker, weight, is_woken ? entry->woken : until, batch);
		if (!is_woken)
			return;
		/* From its wake-up on, a thread is waiting for a CPU. */
		wait->record->wait_state = WAIT_RUNNABLE;
	}
	count_part(wait, NULL, weight, until, batch);
}

static void retire(struct waits *waits, struct open_wait *wait)
{
	struct sample_record *record = wait->record;

	wakers__remove(&waits->wakers, record->tid, wait->since);
	hashmap__remove(&waits->open, &record->tid);
	kept_records__remove(&waits->records, record);
}

void waits__end(struct waits *waits, const struct resume_record *record, struct batch *batch)
{
	struct open_wait *wait = hashmap__find(&waits->open, &record->tid);

	if (wait && wait->since == record->wait.since) {
		if (!wait->counted)
			wait->record->time += record->wait.sending_time;
		count(waits, wait, &record->wait, record->time, true, batch);
		retire(waits, wait);
	}
}

/* A wait that the kernel has closed has its end on the way; if that does not come, it was lost. */
void waits__count_until(struct waits *waits, uint64_t time, struct batch *batch)
{
	hashmap__for_each(&waits->open, struct open_wait, wait) {
		struct wait_entry entry;

		if (!bpf_map_lookup_elem(waits->map_fd, &wait->record->tid, &entry) &&
		    entry.since == wait->since)
			count(waits, wait, &entry, time, false, batch);
		else if (wait->unlisted)
			retire(waits, wait);
		else
			wait->unlisted = true;
	}
	wakers__age(&waits->wakers, waits->map_fd);
}
