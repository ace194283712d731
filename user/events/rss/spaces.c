#include "user/events/rss/spaces.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

#include "base/clock.h"
#include "base/ledger.h"
#include "base/macros.h"
#include "user/bpf/map_scan.h"

#define FIRST_CHECK 4096

/* Less than this is within the error of sampling, and of the kernel's own counts. */
#define LEAST_UNATTRIBUTED (2 * BLOCK_BYTES)

struct known_space {
	struct space space; /* zeros until the kernel's entry has been read */
	struct blocks blocks;
	bool is_ending; /* its last state has begun to arrive */
	bool is_gone;
};

/* Its slots in a hash map that grows, and its own empty one. The kernel's map bounds their number.
 */
#define SPACE_COST (3 * sizeof(struct known_space) + 256)

void spaces__init(struct spaces *spaces, const struct programs *programs, size_t budget)
{
	const struct program_settings *settings = programs__settings(programs);

	*spaces = (struct spaces){
		.map_fd = programs__map_fd(programs, "rss_spaces"),
		.reader_fd = bpf_program__fd(programs__find(programs, "read_window")),
		.store = { .touchers = touchers__new(budget), .page_shift = settings->page_shift },
		.by_id = HASHMAP(uint64_t, struct known_space),
		.check_at = FIRST_CHECK,
	};
}

static void forget(struct spaces *spaces, struct known_space *known)
{
	blocks__free(&known->blocks);
	hashmap__remove(&spaces->by_id, hashmap__key(&spaces->by_id, known));
	ledger__give_back(ACCOUNT_KEPT, SPACE_COST);
}

void spaces__free(struct spaces *spaces)
{
	hashmap__for_each(&spaces->by_id, struct known_space, known)
		forget(spaces, known);
	hashmap__free(&spaces->by_id);
	touchers__free(&spaces->store.touchers);
}

/* NULL without memory. */
static struct known_space *find_or_add(struct spaces *spaces, uint64_t id)
{
	bool added;
	struct known_space *known = hashmap__insert(&spaces->by_id, &id, &added);

	if (known && added) {
		known->blocks = blocks__new(&spaces->store, id);
		ledger__add(ACCOUNT_KEPT, SPACE_COST);
	}
	return known;
}

int spaces__add_sample(struct spaces *spaces, const struct sample_record *record)
{
	struct known_space *known =
		find_or_add(spaces, ((const struct touch *)(record + 1))->space);
	int err = known ? blocks__touch(&known->blocks, record) : -ENOMEM;

	if (spaces->store.window_count >= spaces->check_at)
		spaces__check(spaces);
	return err;
}

static void count_unattributed(const struct space *space, enum memory_kind kind,
			       struct batch_total amount, uint64_t time, struct batch *batch)
{
	struct sample_record record = {
		.event = EVENT_RSS,
		.flags = space->is_undecided ? SAMPLE_UNDECIDED : 0,
		.wait_state = UNATTRIBUTED_KIND(kind),
		.pid = space->pid,
		.tid = space->pid,
		.cgroup = space->cgroup,
		.start_time = space->start_time,
		.time = time,
	};

	memcpy(record.process, space->process, COMM_SIZE);
	memcpy(record.thread, space->process, COMM_SIZE);
	batch__count(batch, &record, amount);
}

static void count(struct spaces *spaces, struct known_space *known, uint64_t time,
		  struct batch *batch)
{
	const struct space *space = &known->space;
	struct process_growth growth = { .pid = space->pid };
	unsigned int shift = spaces->store.page_shift;

	blocks__settle_guesses(&known->blocks, space->locked);
	growth.attributed = blocks__count(&known->blocks, batch);
	memcpy(growth.name, space->process, COMM_SIZE);
	for (int kind = 0; kind < MEMORY_KINDS; kind++) {
		uint64_t explained =
			growth.attributed.resident[kind] +
			(kind == MEMORY_ANONYMOUS ? growth.attributed.lazily_freed : 0);
		uint64_t rest;

		growth.real[kind] = (space->last[kind] - space->first[kind]) * (1LL << shift);
		if (growth.real[kind] <= (int64_t)(explained + LEAST_UNATTRIBUTED))
			continue;
		rest = (uint64_t)growth.real[kind] - explained;
		count_unattributed(space, kind, (struct batch_total){ 0, rest >> shift, rest },
				   time, batch);
	}
	if (!space->is_undecided)
		growth__add(&spaces->growth, &growth);
}

/* From here on, only what the kernel lists is resident. */
static void begin_ending(struct known_space *known)
{
	if (!known->is_ending)
		blocks__set_state(&known->blocks, 0, UINT64_MAX, 0);
	known->is_ending = true;
}

static void end(struct spaces *spaces, const struct space_end_record *record, struct batch *batch)
{
	struct known_space *known = find_or_add(spaces, record->space.id);

	if (!known)
		return;
	known->space = record->space;
	begin_ending(known);
	if (record->change == SPACE_EXITED)
		count(spaces, known, clock__monotonic(), batch);
	forget(spaces, known);
}

void spaces__add_record(struct spaces *spaces, const struct space_record *record,
			struct batch *batch)
{
	struct known_space *known;

	if (record->change == SPACE_EXITED || record->change == SPACE_REPLACED) {
		end(spaces, (const struct space_end_record *)record, batch);
		return;
	}
	known = hashmap__find(&spaces->by_id, &record->space);
	if (!known || record->end < record->start)
		return;
	if (record->change == SPACE_MAPPED) {
		blocks__forget(&known->blocks, record->start, record->end);
	} else if (record->change == SPACE_MOVED) {
		blocks__move(&known->blocks, record->start, record->end, record->detail);
	} else {
		begin_ending(known);
		blocks__set_state(&known->blocks, record->start, record->end,
				  (uint32_t)record->detail);
	}
}

struct reading {
	int program_fd;
	uint64_t key, id;
};

static uint32_t read_window(const void *context, uint64_t address)
{
	const struct reading *reading = context;
	uint64_t arguments[] = { reading->key, reading->id, address };
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof(arguments));

	return bpf_prog_test_run_opts(reading->program_fd, &run) ? 0 : run.retval;
}

static void check_listed(const void *key, const void *value, void *context)
{
	const struct space *space = value;
	struct spaces *spaces = context;
	struct known_space *known = find_or_add(spaces, space->id);

	if (!known)
		return;
	known->space = *space;
	known->is_gone = false;
	blocks__check(&known->blocks, read_window,
		      &(struct reading){ spaces->reader_fd, *(const uint64_t *)key, space->id });
}

void spaces__check(struct spaces *spaces)
{
	hashmap__for_each(&spaces->by_id, struct known_space, known)
		known->is_gone = true;
	map_scan(spaces->map_fd, sizeof(uint64_t), sizeof(struct space), check_listed, spaces);
	spaces->check_at = MAX(spaces->store.window_count / 2 * 3, FIRST_CHECK);
}

struct growth spaces__count(struct spaces *spaces, uint64_t time, struct batch *batch)
{
	struct growth growth;

	hashmap__for_each(&spaces->by_id, struct known_space, known) {
		/* The record of its end was lost, so nothing says which blocks were left. */
		if (known->is_gone)
			begin_ending(known);
		/* One whose end is under way is counted when that has arrived. */
		if (known->is_gone || !known->is_ending)
			count(spaces, known, time, batch);
		if (known->is_gone)
			forget(spaces, known);
	}
	growth = spaces->growth;
	spaces->growth = (struct growth){};
	return growth;
}

void spaces__each_sample(const struct spaces *spaces, held_sample_fn *visit, void *context)
{
	hashmap__for_each(&spaces->store.touchers.by_hash, struct toucher *, toucher)
		visit(context, (*toucher)->record);
}
