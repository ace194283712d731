#include "user/upload/encoding.h"

#include <errno.h>

#include "base/clock.h"
#include "base/ledger.h"
#include "base/macros.h"
#include "user/formats/gzip.h"
#include "user/formats/namesakes.h"
#include "user/formats/pprof_builder.h"
#include "user/upload/splitter.h"

void encoding__init(struct encoding *encoding, const struct target *target, struct losses *losses)
{
	*encoding = (struct encoding){
		.encoder = { target, .series = HASHMAP(uint64_t, struct series),
			     .shared_names = HASHMAP(uint64_t, bool) },
		.losses = losses,
		.cut_stacks = metric__register(METRIC_COUNTER, "upload_cut_stacks",
					       "Stacks that were cut to a backend's limits.",
					       "backend", target->backend->kind),
		.max_size = target->limits.max_size,
	};
	pthread_mutex_init(&encoding->lock, NULL);
	random__uuid(encoding->encoder.run_id);
}

static void forget_interval(struct encoding *encoding)
{
	if (encoding->copy)
		profile__free(encoding->copy);
	encoding->copy = NULL;
	ledger__give_back(ACCOUNT_UPLOADS, encoding->charged);
	encoding->charged = 0;
	vector__free(&encoding->rows);
	vector__free(&encoding->encoder.stamps);
	vector__free(&encoding->parts);
	encoding->largest_part = encoding->longest_delay = 0;
}

void encoding__free(struct encoding *encoding)
{
	forget_interval(encoding);
	hashmap__free(&encoding->encoder.series);
	hashmap__free(&encoding->encoder.shared_names);
	pthread_mutex_destroy(&encoding->lock);
}

static void encode_part(struct encoding *encoding, const struct part *part,
			struct request_batch *out)
{
	struct encoded_part noted = { .first_row = (size_t)(part->rows - encoding->rows.items),
				      .row_count = part->row_count };

	if (encoding->encoder.target->backend->encode(&encoding->encoder, part, out)) {
		losses__add(encoding->losses, LOSS_ENCODING, 1);
		return;
	}
	noted.request_id = out->last.content_crc;
	if (!vector__push(&encoding->parts, noted))
		encoding->largest_part = MAX(encoding->largest_part, out->last.cost);
}

/* Each group's first part starts `first_delay` after the profile does. */
static int encode_rows(struct encoding *encoding, const struct profile *profile, struct row *rows,
		       size_t count, uint64_t first_delay, struct request_batch *out)
{
	const struct target *target = encoding->encoder.target;
	const struct namesake_rules rules = { true, &encoding->encoder.shared_names };
	struct namesakes namesakes = {};
	struct gzip_compressor compressor = {};
	struct part part = { .profile = profile,
			     .namesakes = &namesakes,
			     .compressor = &compressor };
	struct splitter splitter;
	uint64_t delay = 0;
	int err = splitter__init(&splitter, target, profile, &namesakes, encoding->max_size);

	err = err ?: namesakes__init(&namesakes, profile, rules);
	err = err ?: pprof_builder__new(profile, &namesakes, &part.builder);
	for (size_t at = 0; !err && at < count; at += part.row_count) {
		bool continues =
			at && row__same_group(&rows[at - 1], &rows[at], backend__group(target));

		delay = continues ? delay + MILLISECOND : first_delay;
		encoding->longest_delay = MAX(encoding->longest_delay, delay);
		part.start_time = profile->start_time + delay;
		part.duration = profile->duration - MIN(delay, profile->duration / 2);
		part.rows = &rows[at];
		part.row_count = splitter__next(&splitter, &rows[at], count - at);
		encode_part(encoding, &part, out);
	}
	gzip_compressor__free(&compressor);
	pprof_builder__free(part.builder);
	splitter__free(&splitter);
	namesakes__free(&namesakes);
	return err;
}

/* Entries that are added in their order keep their ids. */
static int copy_pool(struct pool *to, const struct pool *from)
{
	for (uint32_t id = 0; id < pool__count(from); id++)
		if (pool__add(to, pool__get(from, id), pool__size(from, id)) != (int)id)
			return -ENOMEM;
	return 0;
}

static int keep_copy(struct encoding *encoding, const struct profile *profile)
{
	size_t bytes = profile__bytes(profile) - profile->times.bytes +
		       vector__bytes(&encoding->rows) + vector__bytes(&encoding->encoder.stamps);
	size_t depth;
	struct profile *copy;

	/* The requests themselves come first. */
	if (bytes > ledger__spare(ACCOUNT_UPLOADS) / 2 || !ledger__take(ACCOUNT_UPLOADS, bytes))
		return -ENOMEM;
	encoding->charged = bytes;
	if (profile__new(&encoding->copy))
		return -ENOMEM;
	copy = encoding->copy;
	copy->start_time = profile->start_time;
	copy->duration = profile->duration;
	copy->events = profile->events;
	memcpy(copy->period, profile->period, sizeof(copy->period));
	if (copy_pool(&copy->strings, &profile->strings) ||
	    copy_pool(&copy->mappings, &profile->mappings) ||
	    copy_pool(&copy->functions, &profile->functions) ||
	    copy_pool(&copy->locations, &profile->locations) ||
	    copy_pool(&copy->stacks, &profile->stacks))
		return -ENOMEM;
	vector__for_each(&encoding->rows, row)
		row->locations = profile__stack(copy, row->stack, &depth) +
				 (row->lacks_waker ? row->waker_frames : 0);
	return 0;
}

int encoding__encode(struct encoding *encoding, const struct profile *profile, unsigned split_by,
		     struct request_batch *out)
{
	const struct target *target = encoding->encoder.target;
	row_list *rows = &encoding->rows;
	int err;

	pthread_mutex_lock(&encoding->lock);
	forget_interval(encoding);
	encoding->encoder.sequence++;
	if (target->backend->wants_ids)
		split_by |= SPLIT_BY_PID | SPLIT_BY_THREAD;
	err = rows__collect(target, profile, split_by, target->backend->wants_times, rows);
	if (!err && target->backend->prepare)
		err = target->backend->prepare(&encoding->encoder, profile, rows);
	err = err ?: encode_rows(encoding, profile, rows->items, rows->count, 0, out);
	vector__for_each(rows, row)
		metric__add(encoding->cut_stacks,
			    row->reason == REASON_BACKEND_LIMIT && !row->is_repeat);
	if (err || encoding->largest_part <= MAX(encoding->largest_taken, MIN_REQUEST_SIZE) ||
	    keep_copy(encoding, profile))
		forget_interval(encoding);
	pthread_mutex_unlock(&encoding->lock);
	return err;
}

void encoding__note_taken(struct encoding *encoding, const struct request *request)
{
	encoding->largest_taken = MAX(encoding->largest_taken, request->cost);
}

static int split_part(struct encoding *encoding, struct encoded_part part,
		      struct request_batch *out)
{
	struct row *rows = &encoding->rows.items[part.first_row];

	if (part.row_count == 1 && rows->depth <= 1)
		return -E2BIG;
	return encode_rows(encoding, encoding->copy, rows, part.row_count,
			   encoding->longest_delay + MILLISECOND, out);
}

int encoding__split(struct encoding *encoding, const struct request *request,
		    struct request_batch *out)
{
	const struct encoded_part *found = NULL;
	int err = -ENOENT;

	pthread_mutex_lock(&encoding->lock);
	encoding->max_size = MIN(encoding->max_size, MAX(request->cost / 2, MIN_REQUEST_SIZE));
	/* Compression varies, so a size that was taken once is no longer to be trusted. */
	encoding->largest_taken = 0;
	vector__for_each(&encoding->parts, part)
		if (part->request_id == request->id)
			found = part;
	if (found && request->cost > encoding->max_size)
		err = split_part(encoding, *found, out);
	pthread_mutex_unlock(&encoding->lock);
	return err;
}
