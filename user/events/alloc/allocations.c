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
	struct block_key block; /* as the last sweep found it, or with address 0 */
};

struct heap {
	bool was_replaced; /* by an exec */
	bool has_blocks;
	bool has_ended; /* and has no blocks */
};

struct scan {
	struct allocations *allocations;
	struct hashmap heaps;
};

struct allocations allocations__new(const struct programs *programs, struct processes *processes,
				    size_t budget)
{
	const struct program_settings *settings = programs__settings(programs);

	return (struct allocations){
		.processes = processes,
		.interval = settings->periods[EVENT_ALLOC],
		.blocks_fd = settings->events & EVENT_BIT(EVENT_INUSE)
				     ? programs__map_fd(programs, "blocks")
				     : -1,
		.records.limit = budget,
		.kept = HASHMAP(struct allocation_id, struct kept_sample),
		.heaps = HASHMAP(struct heap_key, struct heap),
		.sweep_at = FIRST_SWEEP,
	};
}

void allocations__free(struct allocations *allocations)
{
	hashmap__for_each(&allocations->kept, struct kept_sample, kept)
		kept_records__remove(&allocations->records, kept->record);
	hashmap__free(&allocations->kept);
	hashmap__free(&allocations->heaps);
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

static bool is_listed(const struct allocations *allocations, struct heap_key heap)
{
	struct allocation_id unused;

	return !bpf_map_lookup_elem(allocations->blocks_fd, &(struct block_key){ heap, 0 },
				    &unused) ||
	       errno != ENOENT;
}

static void mark_listed(const void *key, const void *value, void *context)
{
	const struct block_key *block = key;
	const struct allocation_id *id = value;
	struct scan *scan = context;
	struct allocations *allocations = scan->allocations;
	struct kept_sample *kept = hashmap__find(&allocations->kept, id);
	bool added;
	struct heap *heap = hashmap__insert(&scan->heaps, &block->heap, &added);

	if (heap && added)
		heap->was_replaced = !is_listed(allocations, block->heap);
	if (!block->address)
		return;
	if (heap)
		heap->has_blocks = true;
	if (kept && !(heap && heap->was_replaced))
		kept->block = *block;
	else if (kept || id->time + 2 * LONGEST_CALL < allocations->newest)
		bpf_map_delete_elem(allocations->blocks_fd, block);
}

/* A heap's entry goes with its last block. Only the heap of a process that is gone gets no more. */
static void scan_blocks(struct allocations *allocations)
{
	struct scan scan = { allocations, HASHMAP(struct heap_key, struct heap) };

	map_scan(allocations->blocks_fd, sizeof(struct block_key), sizeof(struct allocation_id),
		 mark_listed, &scan);
	hashmap__for_each(&scan.heaps, struct heap, heap) {
		const struct heap_key *key = hashmap__key(&scan.heaps, heap);
		const struct heap *before = hashmap__find(&allocations->heaps, key);

		heap->has_ended = !heap->has_blocks && process__has_ended((pid_t)key->pid);
		/* One that ended during this scan may have listed a block behind it. */
		if (heap->has_ended && before && before->has_ended)
			bpf_map_delete_elem(allocations->blocks_fd, &(struct block_key){ *key, 0 });
	}
	hashmap__free(&allocations->heaps);
	allocations->heaps = scan.heaps;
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
		kept->block.address = 0;
	scan_blocks(allocations);
	hashmap__for_each(&allocations->kept, struct kept_sample, kept)
		if (!kept->block.address && kept->record->time + LONGEST_CALL < now)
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

/* `verdicts` spares asking for each block. */
static bool has_ended(const struct allocations *allocations, const struct kept_sample *kept,
		      struct hashmap *verdicts)
{
	bool added, *ended = hashmap__insert(verdicts, &kept->block.heap, &added);

	if (ended && added)
		*ended = processes__has_ended(allocations->processes, (pid_t)kept->record->pid,
					      kept->record->start_time);
	return ended && *ended;
}

void allocations__count_blocks(struct allocations *allocations, struct batch *batch)
{
	struct hashmap verdicts = HASHMAP(struct heap_key, bool);

	if (allocations->blocks_fd < 0)
		return;
	sweep(allocations);
	hashmap__for_each(&allocations->kept, struct kept_sample, kept) {
		if (!kept->block.address)
			continue;
		batch__count(batch, kept->record, weigh(allocations, kept->record));
		if (has_ended(allocations, kept, &verdicts)) {
			bpf_map_delete_elem(allocations->blocks_fd, &kept->block);
			forget(allocations, kept);
		}
	}
	hashmap__free(&verdicts);
}

void allocations__each_kept(const struct allocations *allocations, held_sample_fn *visit,
			    void *context)
{
	hashmap__for_each(&allocations->kept, const struct kept_sample, kept)
		visit(context, kept->record);
}
