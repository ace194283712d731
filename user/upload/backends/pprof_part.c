#include "user/upload/backends/pprof_part.h"

#include <stdio.h>

#include "base/macros.h"
#include "user/formats/gzip.h"

static int add_row(struct pprof_builder *builder, const struct profile *profile,
		   const struct pprof_dialect *dialect, const struct row *row)
{
	const struct profile_labels *from = &row->labels;
	uint64_t values[PPROF_MAX_COLUMNS] = {};
	char pid[16] = "", tid[16] = "";
	/* Ids go as text, since both backends discard numeric labels. */
	const struct pprof_label labels[] = {
		{ dialect->process, profile__string(profile, from->process), 0 },
		{ dialect->pid, pid, 0 },
		{ dialect->thread, profile__string(profile, from->thread), 0 },
		{ dialect->tid, tid, 0 },
		{ dialect->state, row->wait_state ? wait_state__name(row->wait_state) : "", 0 },
		{ dialect->container_id,
		  profile__string(profile, dialect->container_id ? from->container_id : 0), 0 },
	};
	size_t label_count = dialect->process ? ARRAY_SIZE(labels) : 0;

	if (from->pid)
		snprintf(pid, sizeof(pid), "%u", from->pid);
	if (from->tid)
		snprintf(tid, sizeof(tid), "%u", from->tid);
	if (dialect->fill)
		dialect->fill(profile, row, values);
	else
		for (size_t i = 0; i < dialect->header.sample_type_count; i++)
			values[i] = row__number(row, &dialect->columns[i]);
	return pprof_builder__add(builder, &(struct pprof_sample){ row->locations,
								   row->depth,
								   row__truncation(row),
								   values,
								   labels,
								   label_count,
								   {} });
}

int pprof_part__encode(const struct part *part, const struct pprof_dialect *dialect,
		       struct pprof_part *out)
{
	struct pprof_header header = dialect->header;
	struct bytes plain = {};
	int err;

	header.start_time = part->start_time;
	header.duration = part->duration;
	err = pprof_builder__begin(part->builder, &header);
	for (size_t i = 0; !err && i < part->row_count; i++)
		err = add_row(part->builder, part->profile, dialect, &part->rows[i]);
	err = err ?: pprof_builder__finish(part->builder, &plain);
	out->plain_size = plain.size;
	return err
		       ?: gzip__compress(part->compressor, plain.data, plain.size, &out->bytes,
					 &out->size);
}

int pprof_part__encode_event(const struct part *part, const struct event_spelling *spelling,
			     struct pprof_dialect dialect, struct pprof_part *out)
{
	struct sample_type types[MAX_EVENT_COLUMNS];

	for (size_t i = 0; i < MAX_EVENT_COLUMNS; i++)
		types[i] = spelling->columns[i].type;
	dialect.columns = spelling->columns;
	dialect.header = (struct pprof_header){
		.sample_types = types,
		.sample_type_count = event_spelling__column_count(spelling),
		.period_type = spelling->period_type,
		.period = part->profile->period[part->rows->event],
	};
	return pprof_part__encode(part, &dialect, out);
}
