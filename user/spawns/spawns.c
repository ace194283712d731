#include "user/spawns/spawns.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/macros.h"
#include "base/metric.h"
#include "user/binaries/binaries.h"
#include "user/bpf/map_scan.h"
#include "user/host/host.h"
#include "user/probes/prober.h"
#include "user/processes/processes.h"
#include "user/spawns/stacks.h"
#include "user/spawns/task_probes.h"

#define SWEEP_PERIOD (10 * SECOND)
#define CROWDED_SWEEP_PERIOD SECOND

/*
 * After the first sweep that finds a stack idle, the kernel would send it again. A spawn that was
 * under way then is in a chain by the next, and samples of its last user have left the ring.
 */
#define MOST_IDLE_SWEEPS 3

static const char *const tracers[] = { "note_free", "note_fork" };

struct spawns {
	struct programs *programs;
	struct binaries *binaries;
	struct bpf_link *links[ARRAY_SIZE(tracers)];
	struct prober *prober;
	struct metric *seen, *missed;
	struct spawn_stacks stacks;
	int sent_fd;
	uint64_t swept_at;
	bool warned_of_hidden;
};

struct sweep {
	struct spawns *spawns;
	struct hashmap ended; /* from a pid to a bool */
	struct hashmap files; /* the set of the ids of those that are held */
};

void spawns__configure(struct programs *programs, const struct programs_config *config)
{
	uint64_t limit = config->memory_limit;

	programs__settings(programs)->spawn_sites = true;
	for (size_t i = 0; i < ARRAY_SIZE(tracers); i++)
		programs__enable(programs, tracers[i]);
	programs__size_walkers(programs, "spawn_walkers",
			       programs__cpu_count(programs) * SPAWN_WALKERS_PER_CPU);
	programs__size_hash(programs, "thread_spawns", CLAMP(limit / (16 * KIB), 4096, 131072));
	programs__size_lru(programs, "sent_spawns", 4096);
	if (!config->reads_runtimes)
		return;
	programs__enable_uprobe(programs, task_probes.call_program);
	programs__size_lru(programs, "task_spawns", CLAMP(limit / (8 * KIB), 4096, 1048576));
	programs__size_lru(programs, "go_layouts", 1024);
}

int spawns__start(struct programs *programs, struct binaries *binaries, struct processes *processes,
		  size_t budget, struct spawns **out)
{
	const struct program_settings *settings = programs__settings(programs);
	struct spawns *spawns = *out = malloc(sizeof(*spawns));
	int err;

	if (!spawns)
		return log__cannot_start("to follow spawns", -ENOMEM);
	*spawns = (struct spawns){
		.programs = programs,
		.binaries = binaries,
		.seen = metric__counter("spawns", "Threads and tasks whose start was walked."),
		.missed = metric__counter("spawns_missed",
					  "Threads and tasks whose start there was no room for."),
		.stacks = spawn_stacks__new(budget, settings->max_depth),
		.sent_fd = programs__map_fd(programs, "sent_spawns"),
		.swept_at = clock__monotonic(),
	};
	for (size_t i = 0; i < ARRAY_SIZE(tracers); i++) {
		spawns->links[i] = bpf_program__attach(programs__find(programs, tracers[i]));
		if (!spawns->links[i]) {
			err = -errno;
			host__explain(HOST_STAGE_BPF_ATTACH, err);
			return err;
		}
	}
	if (!settings->reads_runtimes)
		return 0;
	err = prober__start(programs, binaries, processes, &task_probes, programs, &spawns->prober);
	return err ? log__cannot_start("to follow spawns", err) : 0;
}

static void update_counts(struct spawns *spawns)
{
	metric__set(spawns->seen, programs__tally(spawns->programs, TALLY_SPAWNS));
	metric__set(spawns->missed, programs__tally(spawns->programs, TALLY_SPAWNS_MISSED));
}

void spawns__stop(struct spawns *spawns)
{
	if (!spawns)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(tracers); i++) {
		bpf_link__destroy(spawns->links[i]);
		spawns->links[i] = NULL;
	}
	if (spawns->prober)
		prober__remove_probes(spawns->prober);
	update_counts(spawns);
}

bool spawns__stop_threads(struct spawns *spawns)
{
	return !spawns__prober(spawns) || prober__stop(spawns->prober);
}

void spawns__free(struct spawns *spawns)
{
	if (!spawns)
		return;
	if (spawns->prober)
		prober__free(spawns->prober);
	spawn_stacks__free(&spawns->stacks);
	free(spawns);
}

struct prober *spawns__prober(const struct spawns *spawns)
{
	return spawns ? spawns->prober : NULL;
}

/* A later spawn from the same stack may find more room. */
void spawns__add(struct spawns *spawns, const struct sample_record *record)
{
	if (!spawn_stacks__add(&spawns->stacks, record))
		bpf_map_delete_elem(spawns->sent_fd, &record->weight);
}

static bool has_julia_frame(const struct sample_record *sample)
{
	const uint64_t *words = (const uint64_t *)(sample + 1) + sample->kernel_frames;

	for (size_t at = 0; at < sample->user_words; at += frame__words(words[at]))
		if ((int)frame__type(words[at]) == RUNTIME_JULIA)
			return true;
	return false;
}

const struct sample_record *spawns__join(struct spawns *spawns, const struct sample_record *sample,
					 const struct spawn_chain *chain)
{
	/* Any Julia hides them while it starts, but runs no generated code until it has. */
	if (chain->origin == SPAWN_ORIGIN_HIDDEN && !chain->count && !spawns->warned_of_hidden &&
	    has_julia_frame(sample)) {
		log_warn("the tasks of the Julia embedded in process %u cannot be read, so they "
			 "have no spawn sites.\nPut JULIA_DEFINE_FAST_TLS in its program's source, "
			 "and link that with -Wl,--export-dynamic.",
			 sample->pid);
		spawns->warned_of_hidden = true;
	}
	return spawn_stacks__join(&spawns->stacks, sample, chain);
}

/* The spawner may be long gone when its work is next sampled, and its frames need names then. */
static void hold_files(struct sweep *sweep, const struct sample_record *record)
{
	const uint64_t *at = (const uint64_t *)(record + 1), *end = at + record->user_words;

	for (; at < end; at += frame__words(*at)) {
		uint32_t id = FRAME_FILE_ID(*at);
		struct symbol_file file;
		bool added;

		if ((*at & FRAME_TYPED) || !hashmap__insert(&sweep->files, &id, &added) || !added)
			continue;
		binaries__get_file(sweep->spawns->binaries, id, &file);
		binaries__put_file(&file);
	}
}

static void mark_chain(const void *key, const void *value, void *context)
{
	const struct spawn_chain *chain = value;
	const struct sweep *sweep = context;

	(void)key;
	for (size_t i = 0; i < MIN(chain->count, MOST_SPAWNS); i++) {
		struct spawn_stack *stack =
			hashmap__find(&sweep->spawns->stacks.by_id, &chain->sites[i]);

		if (stack)
			stack->idle_sweeps = 0;
	}
}

static void mark_task(const void *key, const void *value, void *context)
{
	pid_t pid = (pid_t)((const struct spawn_task_key *)key)->process.pid;
	struct sweep *sweep = context;
	bool added, *ended = hashmap__insert(&sweep->ended, &pid, &added);

	if (ended && added)
		*ended = process__has_ended(pid);
	if (ended && *ended)
		bpf_map_delete_elem(programs__map_fd(sweep->spawns->programs, "task_spawns"), key);
	else
		mark_chain(key, value, context);
}

static void sweep_stacks(struct spawns *spawns)
{
	struct sweep sweep = { spawns, HASHMAP(pid_t, bool), HASHMAP(uint32_t, bool) };

	hashmap__for_each(&spawns->stacks.by_id, struct spawn_stack, stack)
		stack->idle_sweeps++;
	map_scan(programs__map_fd(spawns->programs, "thread_spawns"), sizeof(uint64_t),
		 sizeof(struct spawn_chain), mark_chain, &sweep);
	map_scan(programs__map_fd(spawns->programs, "task_spawns"), sizeof(struct spawn_task_key),
		 sizeof(struct spawn_chain), mark_task, &sweep);
	hashmap__for_each(&spawns->stacks.by_id, struct spawn_stack, stack) {
		if (stack->idle_sweeps)
			bpf_map_delete_elem(spawns->sent_fd, &stack->record->weight);
		else
			hold_files(&sweep, stack->record);
		if (stack->idle_sweeps >= MOST_IDLE_SWEEPS)
			spawn_stacks__remove(&spawns->stacks, stack);
	}
	hashmap__free(&sweep.ended);
	hashmap__free(&sweep.files);
}

void spawns__tidy(struct spawns *spawns)
{
	const struct kept_records *records = &spawns->stacks.records;
	bool is_crowded = records->bytes > records->limit / 4;
	uint64_t now = clock__monotonic();

	update_counts(spawns);
	if (now - spawns->swept_at < (is_crowded ? CROWDED_SWEEP_PERIOD : SWEEP_PERIOD))
		return;
	sweep_stacks(spawns);
	spawns->swept_at = now;
}

void spawns__each_stack(const struct spawns *spawns,
			void (*visit)(void *context, const struct sample_record *record),
			void *context)
{
	hashmap__for_each(&spawns->stacks.by_id, const struct spawn_stack, stack)
		visit(context, stack->record);
}
