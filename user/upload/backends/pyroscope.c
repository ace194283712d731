/*
 * Grafana Pyroscope's push API. A request holds one profile, since a failure of any one fails the
 * whole request while the others are stored.
 */
#include <errno.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/macros.h"
#include "user/upload/backends/message.h"
#include "user/upload/backends/pprof_part.h"
#include "user/upload/backends/pyroscope.pb-c.h"

#define PUSH_PATH "/push.v1.PusherService/Push"
#define PUSH_LINES "Content-Type: application/proto\nConnect-Protocol-Version: 1\n"

/* Pyroscope takes 30 labels a series. 14 may be ours, and its relabelling may add some. */
#define MAX_USER_LABELS 14
#define MAX_LABELS (MAX_USER_LABELS + LABEL_COUNT + 2)

/* How long Pyroscope counts a silent series as active. */
#define SERIES_TIMEOUT (600 * SECOND)

static struct event_spelling spelling_of(enum event event)
{
	const struct event_description *description = event__description(event);

	return event_description__spelling(description, &description->pyroscope);
}

static int locate(struct target *target, const char *url)
{
	struct address address;
	int err = target__parse_url(target, url ?: "http://localhost:4040", "--upload pyroscope",
				    &address);

	if (!err)
		target__route(target, &address, PUSH_PATH, NULL);
	return err;
}

static uint64_t hash_series(const struct profile *profile, const struct row *row)
{
	const struct profile_labels *labels = &row->labels;
	const uint32_t strings[] = { labels->process,      labels->thread,    labels->service,
				     labels->unit,         labels->container, labels->pod,
				     labels->container_id, labels->namespace };
	uint64_t parts[4 + ARRAY_SIZE(strings)] = { row->event, row->wait_state, labels->pid,
						    labels->tid };

	for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
		parts[4 + i] = hash__bytes(profile__string(profile, strings[i]),
					   pool__size(&profile->strings, strings[i]));
	return hash__bytes(parts, sizeof(parts));
}

/* Forgets the series that have gone silent. */
static uint64_t count_active_series(struct encoder *encoder, uint64_t now)
{
	uint64_t count = 0;

	hashmap__for_each(&encoder->series, struct series, series) {
		if (now - series->last_seen > SERIES_TIMEOUT)
			hashmap__remove(&encoder->series, hashmap__key(&encoder->series, series));
		else
			count += series->weight;
	}
	return count;
}

/*
 * Each process name makes series of its own, and past its limit Pyroscope refuses every new one.
 * So past ours, samples go to their workload's series, which are few.
 */
static int limit_series(struct encoder *encoder, const struct profile *profile, row_list *rows)
{
	uint64_t now = clock__monotonic(), active = count_active_series(encoder, now);
	uint64_t limit = encoder->target->limits.max_series;
	const struct row *admitted = NULL;

	vector__for_each(rows, row) {
		struct event_spelling spelling;
		struct series *series;
		uint64_t key, weight;

		if (admitted && row__same_group(admitted, row, GROUP_SERIES))
			continue;
		spelling = spelling_of(row->event);
		key = hash_series(profile, row);
		weight = event_spelling__column_count(&spelling);
		series = hashmap__find(&encoder->series, &key);
		if (!series && active + weight <= limit) {
			series = hashmap__insert(&encoder->series, &key, NULL);
			active += weight;
		}
		if (series) {
			*series = (struct series){ now, weight };
			admitted = row;
			continue;
		}
		if (!encoder->series_limit_logged && limit)
			log_warn(
				"pyroscope: past %lu series, new processes and threads go up under "
				"their workload's labels alone.\n"
				"If the server takes more, raise --upload-option "
				"pyroscope.max-series.",
				limit);
		encoder->series_limit_logged = true;
		row->labels.process = row->labels.pid = row->labels.thread = row->labels.tid = 0;
		row->wait_state = WAIT_NONE;
	}
	return 0;
}

static int add_request(const label_list *labels, const struct pprof_part *pprof,
		       struct request_batch *batch)
{
	Pyroscope__PushRequest push = PYROSCOPE__PUSH_REQUEST__INIT;
	Pyroscope__Series series = PYROSCOPE__SERIES__INIT, *series_list = &series;
	Pyroscope__RawSample sample = PYROSCOPE__RAW_SAMPLE__INIT, *sample_list = &sample;
	Pyroscope__Label pairs[MAX_LABELS], *pair_list[MAX_LABELS];
	struct request request = { .route = ROUTE_PROFILE,
				   .lines = PUSH_LINES,
				   .cost = pprof->plain_size };
	char id[UUID_SIZE];

	for (; series.n_labels < MIN(labels->count, MAX_LABELS); series.n_labels++) {
		Pyroscope__Label *pair = pair_list[series.n_labels] = &pairs[series.n_labels];

		pyroscope__label__init(pair);
		pair->name = (char *)labels->items[series.n_labels].key;
		pair->value = (char *)labels->items[series.n_labels].value;
	}
	random__uuid(id);
	sample.id = id;
	sample.raw_profile = (ProtobufCBinaryData){ pprof->size, pprof->bytes };
	series.labels = pair_list;
	series.samples = &sample_list;
	push.series = &series_list;
	push.n_series = series.n_samples = 1;
	return message__add_request(&push.base, request, batch);
}

static int encode(const struct encoder *encoder, const struct part *part,
		  struct request_batch *batch)
{
	enum event event = part->rows->event;
	struct event_spelling spelling = spelling_of(event);
	const struct pprof_dialect dialect = {
		.process = "process",
		.pid = "pid",
		.thread = "thread",
		.tid = "tid",
		.state = "state",
	};
	struct pprof_part pprof = {};
	label_list labels = {};
	int err = labels__set(&labels, "__name__",
			      event__description(event)->pyroscope_name ?: event__name(event));

	/* Otherwise allocations are taken for running totals. */
	err = err ?: labels__set(&labels, "__delta__", "false");
	if (!err)
		err = labels__of_workload(encoder->target, part->profile, &part->rows->labels,
					  &labels);
	err = err ?: pprof_part__encode_event(part, &spelling, dialect, &pprof);
	err = err ?: add_request(&labels, &pprof, batch);
	free(pprof.bytes);
	vector__free(&labels);
	return err;
}

const struct backend pyroscope_backend = {
	.kind = "pyroscope",
	.limits = {
		/* Half of its default burst and rate, which the whole tenant shares. */
		.max_size = MIB,
		.rate = 2 * MIB,
		.max_samples = 16000,
		.max_depth = 1000,
		.max_series = 2000,
		.max_age = 3600 * SECOND,
		/* It answers when the profile is stored, which takes up to half a second. */
		.connections = 32,
		.timeout = 15 * SECOND,
	},
	.group = GROUP_WORKLOAD_AND_EVENT,
	.label_rules.names = { "host", "service_name", "unit", "container_id", "container", "pod",
			       "namespace" },
	.label_rules.max_user_labels = MAX_USER_LABELS,
	.label_rules.identifiers_only = true,
	.locate = locate,
	.prepare = limit_series,
	.encode = encode,
	.is_retryable = backend__is_transient,
};
