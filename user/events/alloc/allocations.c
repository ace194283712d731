#include "user/events/alloc/allocations.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/macros.h"
#include "kernel/abi/alloc.h"
#include "user/bpf/map_scan.h"
#include "user/bpf/programs.h"
#include "user/processes/processes.h"

#define FIRST_SWEEP 4096

struct kept_sample {
	struct sample_record *record;
	uint64_t address; /* as the last sweep found it, or 0 */
};

struct allocations allocations__new(const struct programs *programs, size_t budget)
{
	const struct program_settings *settings = programs__settings(programs);

	return (struct allocations){
		.interval = settings->periods[EVENT_ALLOC],
		.blocks_fd = settings->events & EVENT_BIT(EVENT_INUSE)
				     ? programs__map_fd(programs, "blocks")
				     : -1,
		.records.limit = budget,
		.kept = HASHMAP(struct allocation_id, struct kept_sample),
		.sweep_at = FIRST_SWEEP,
	};
}

void allocations__free(struct allocations *allocations)
{
	hashmap__for_each(&allocations->kept, struct kept_sample, kept)
		kept_records__remove(&allocations->records, kept->record);
	hashmap__free(&allocations->kept);
}

/* A call smaller than the interval stands for interval / size calls, rounded at random. */
static struct batch_total weigh(const struct allocations *allocations,
				const struct sample_record *record)
{
	uint64_t bytes = MAX(record->weight, allocations->interval);
	uint64_t dither = hash__bytes(&record->time, sizeof(record->time)) % record->weight;

	return (struct batch_total){ .samples = record->event == EVENT_ALLOC,
				     .count = (bytes + dither) / record->weight,
				     .value = bytes };
}

static void mark_listed(const void *key, const void *value, void *context)
{
	const struct block_key *block = key;
	const struct allocation_id *id = value;
	struct allocations *allocations = context;
	struct kept_sample *kept = hashmap__find(&allocations->kept, id);

	if (kept)
		kept->address = block->address;
	else if (id->time + 2 * LONGEST_CALL < allocations->newest)
		bpf_map_delete_elem(allocations->blocks_fd, block);
}

static void forget(struct allocations *allocations, struct kept_sample *kept)
{
	kept_records__remove(&allocations->records, kept->record);
	hashmap__remove(&allocations->kept, hashmap__key(&allocations->kept, kept));
}

static void sweep(struct allocations *allocations)
{
	uint64_t now = clock__monotonic();

	hashmap__for_each(&allocations->kept, struct kept_sample, kept)
		kept->address = 0;
	map_scan(allocations->blocks_fd, sizeof(struct block_key), sizeof(struct allocation_id),
		 mark_listed, allocations);
	hashmap__for_each(&allocations->kept, struct kept_sample, kept)
		if (!kept->address && kept->record->time + LONGEST_CALL < now)
			forget(allocations, kept);
	allocations->sweep_at = MAX(2 * allocations->kept.count, FIRST_SWEEP);
}

static int keep(struct allocations *allocations, const struct sample_record *record)
{
	struct allocation_id id = { record->tid, record->time };
	struct sample_record *copy = kept_records__add(&allocations->records, record);
	struct kept_sample *kept = copy ? hashmap__insert(&allocations->kept, &id, NULL) : NULL;

	if (!kept) {
		kept_records__remove(&allocations->records, copy);
		return -ENOMEM;
	}
	kept_records__remove(&allocations->records, kept->record);
	kept->record = copy;
	copy->event = EVENT_INUSE;
	allocations->newest = record->time;
	if (allocations->kept.count >= allocations->sweep_at)
		sweep(allocations);
	return 0;
}

int allocations__add(struct allocations *allocations, const struct sample_record *record,
		     struct batch *batch)
{
	int err = allocations->blocks_fd < 0 ? 0 : keep(allocations, record);

	return err ? err : batch__count(batch, record, weigh(allocations, record));
}

void allocations__count_blocks(struct allocations *allocations, struct batch *batch)
{
	if (allocations->blocks_fd < 0)
		return;
	sweep(allocations);
	hashmap__for_each(&allocations->kept, struct kept_sample, kept) {
		struct block_key block = { kept->record->pid, kept->address };

		if (!kept->address)
			continue;
		batch__count(batch, kept->record, weigh(allocations, kept->record));
		if (process__has_ended((pid_t)block.pid)) {
			bpf_map_delete_elem(allocations->blocks_fd, &block);
			forget(allocations, kept);
		}
	}
}

void allocations__each_kept(const struct allocations *allocations, held_sample_fn *visit,
			    void *context)
{
	hashmap__for_each(&allocations->kept, const struct kept_sample, kept)
		visit(context, kept->record);
}
