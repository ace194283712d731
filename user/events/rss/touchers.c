#include "user/events/rss/touchers.h"

#include "base/hash.h"
#include "kernel/abi/rss.h"

struct touchers touchers__new(size_t budget)
{
	return (struct touchers){ .records.limit = budget,
				  .by_hash = HASHMAP(uint64_t, struct toucher *) };
}

void touchers__free(struct touchers *touchers)
{
	hashmap__free(&touchers->by_hash);
	vector__free(&touchers->scratch);
}

/* In `scratch`, and without what differs between equal samples. */
static struct sample_record *plain_copy(struct touchers *touchers,
					const struct sample_record *record)
{
	struct sample_record header = *record;

	header.kernel_frames -= TOUCH_WORDS;
	header.time = 0;
	touchers->scratch.count = 0;
	if (vector__append(&touchers->scratch, &header, sizeof(header)) ||
	    vector__append(&touchers->scratch, (const uint64_t *)(record + 1) + TOUCH_WORDS,
			   sample_record__frame_bytes(&header)))
		return NULL;
	return (struct sample_record *)touchers->scratch.items;
}

static struct toucher *add(struct touchers *touchers, const struct sample_record *record,
			   uint64_t hash)
{
	struct sample_record *kept = kept_records__add(&touchers->records, record);
	struct toucher *toucher = kept ? malloc(sizeof(*toucher)) : NULL;
	struct toucher **slot = toucher ? hashmap__insert(&touchers->by_hash, &hash, NULL) : NULL;

	if (!slot) {
		kept_records__remove(&touchers->records, kept);
		free(toucher);
		return NULL;
	}
	*toucher = (struct toucher){ .record = kept, .hash = hash };
	return *slot = toucher;
}

/* A kept record may have been cut, so the keyed hash of the whole one stands for it. */
struct toucher *touchers__get(struct touchers *touchers, const struct sample_record *record)
{
	const struct sample_record *plain = plain_copy(touchers, record);
	struct toucher **known, *toucher;
	uint64_t hash;

	if (!plain)
		return NULL;
	hash = hash__bytes(plain, touchers->scratch.count);
	known = hashmap__find(&touchers->by_hash, &hash);
	toucher = known ? *known : add(touchers, plain, hash);
	if (toucher) {
		toucher->references++;
		toucher->record->time = record->time;
	}
	return toucher;
}

void touchers__put(struct touchers *touchers, struct toucher *toucher)
{
	if (!toucher || --toucher->references)
		return;
	hashmap__remove(&touchers->by_hash, &toucher->hash);
	kept_records__remove(&touchers->records, toucher->record);
	free(toucher);
}
