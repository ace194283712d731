#include "user/collect/slices.h"

#include "base/macros.h"

/* Generous estimates, with the room to encode each and the resolver's own tables. */
#define SAMPLE_COST 768 /* with labels of its own */
#define FRAME_COST 16   /* in a stack, with two inlined functions */
#define MOMENT_COST 40
#define NAME_COST KIB /* of an address that is new: its location, functions and strings */

struct slices slices__new(const struct batch *batch)
{
	struct slices slices = {
		.batch = batch,
		.next = hashmap__next(&batch->totals, NULL),
		.named = HASHMAP(uint64_t, bool),
		.slice = *batch,
	};

	slices.slice.totals = HASHMAP(struct batch_key, struct batch_entry);
	return slices;
}

void slices__free(struct slices *slices)
{
	hashmap__free(&slices->named);
	hashmap__free(&slices->slice.totals);
}

void slices__forget_names(struct slices *slices)
{
	hashmap__free(&slices->named);
}

static const uint64_t *words_of(const struct batch *batch, const struct batch_entry *entry,
				size_t *count)
{
	const struct batch_key *key = hashmap__key(&batch->totals, entry);

	*count = pool__size(&batch->stacks, key->stack) / sizeof(uint64_t);
	return pool__get(&batch->stacks, key->stack);
}

/* As if no frame came twice. It spares most batches a look at each frame. */
static size_t highest_cost(const struct batch *batch)
{
	size_t cost = 0, count;

	hashmap__for_each(&batch->totals, const struct batch_entry, entry) {
		words_of(batch, entry, &count);
		cost += SAMPLE_COST + count * (FRAME_COST + NAME_COST) +
			track__count(entry->track) * MOMENT_COST;
	}
	return cost;
}

static size_t cost_of(struct slices *slices, const struct batch_entry *entry)
{
	size_t count;
	const uint64_t *words = words_of(slices->batch, entry, &count);
	size_t cost = SAMPLE_COST + count * FRAME_COST + track__count(entry->track) * MOMENT_COST;

	for (size_t i = 0; i < count; i++) {
		bool added;

		if (!hashmap__insert(&slices->named, &words[i], &added) || added)
			cost += NAME_COST;
	}
	return cost;
}

static bool fits_whole(struct slices *slices, size_t bytes)
{
	size_t cost = 0;

	if (highest_cost(slices->batch) <= bytes)
		return true;
	hashmap__for_each(&slices->batch->totals, const struct batch_entry, entry) {
		cost += cost_of(slices, entry);
		if (cost > bytes)
			break;
	}
	slices__forget_names(slices);
	return cost <= bytes;
}

const struct batch *slices__next(struct slices *slices, size_t bytes)
{
	const struct hashmap *totals = &slices->batch->totals;
	size_t cost = 0;

	if (!slices->slice.totals.count && fits_whole(slices, bytes)) {
		slices->next = NULL;
		return slices->batch;
	}
	hashmap__free(&slices->slice.totals);
	do {
		struct batch_entry *entry = hashmap__insert(
			&slices->slice.totals, hashmap__key(totals, slices->next), NULL);

		if (!entry)
			return NULL;
		*entry = *slices->next;
		cost += cost_of(slices, slices->next);
		slices->next = hashmap__next(totals, slices->next);
	} while (slices->next && cost < bytes);
	return &slices->slice;
}
