#include "user/runtimes/interpreters/interpreters.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>

#include "base/ledger.h"
#include "base/log.h"
#include "base/metric.h"
#include "user/bpf/programs.h"
#include "user/runtimes/interpreters/code_store.h"
#include "user/runtimes/interpreters/examine.h"
#include "user/runtimes/interpreters/merge.h"
#include "user/runtimes/list.h"

/* Ids are not used again, and nothing says when one has gone. */
#define MOST_FILES 16384
#define MOST_PROBLEMS 16

struct slot {
	struct interpreter_file *file; /* it stays after the last user, for samples in the ring */
	uint32_t users;
};

struct known_file {
	const struct runtime *runtime; /* if its frames can be read */
	struct problem *problem;       /* or why not */
};

struct problem {
	char advice[INTERPRETER_ADVICE_SIZE];
	bool sampled;
};

struct interpreters {
	struct programs *programs;
	struct metric *unnamed, *bytes;

	pthread_mutex_t lock; /* for all below */
	struct slot slots[INTERPRETER_SLOTS];
	uint32_t serial; /* of the newest; it also says which slot is tried next */
	struct hashmap files;
	struct problem problems[MOST_PROBLEMS];
	struct merger merger;
	struct code_store code;
	size_t swept_bytes; /* what the last sweep left */
	bool sweep_is_due, lacked_room;
	struct {
		uint64_t samples, hidden_lines;
	} seen[RUNTIME_ID_LIMIT];
};

int interpreters__new(struct programs *programs, size_t limit, struct interpreters **out)
{
	struct interpreters *interpreters = *out = calloc(1, sizeof(*interpreters));

	if (!interpreters)
		return -ENOMEM;
	interpreters->programs = programs;
	interpreters->unnamed = metric__counter(
		"interpreted_unnamed", "Places in interpreted code whose names could not be read.");
	interpreters->bytes =
		metric__gauge("interpreted_bytes", "Memory of the names of interpreted code.");
	pthread_mutex_init(&interpreters->lock, NULL);
	interpreters->files = HASHMAP(uint32_t, struct known_file);
	interpreters->merger = MERGER_EMPTY;
	interpreters->code = code_store__new(limit);
	return 0;
}

void interpreters__free(struct interpreters *interpreters)
{
	if (!interpreters)
		return;
	for (size_t i = 0; i < INTERPRETER_SLOTS; i++)
		free(interpreters->slots[i].file);
	hashmap__free(&interpreters->files);
	merger__free(&interpreters->merger);
	code_store__free(&interpreters->code);
	free(interpreters);
}

static uint8_t find_twin(const struct interpreters *interpreters, struct interpreter_file *file)
{
	for (size_t i = 1; i < INTERPRETER_SLOTS; i++) {
		const struct interpreter_file *other = interpreters->slots[i].file;

		file->described.serial = other ? other->described.serial : 0;
		if (other && !memcmp(file, other, sizeof(*file)))
			return (uint8_t)i;
	}
	return 0;
}

/* Slots are taken in turn, so that one that was given up rests for as long as it can. */
static uint8_t fill_free_slot(struct interpreters *interpreters, struct interpreter_file *file)
{
	for (size_t tries = 0; tries < INTERPRETER_SLOTS; tries++) {
		uint8_t number = (uint8_t)++interpreters->serial;
		struct slot *slot = &interpreters->slots[number];

		if (!number || slot->users)
			continue;
		slot->file = slot->file ?: malloc(sizeof(*file));
		if (!slot->file)
			return 0;
		file->described.serial = interpreters->serial;
		*slot->file = *file;
		programs__set_interpreter(interpreters->programs, number, &file->described);
		return number;
	}
	return 0;
}

static struct problem *add_problem(struct interpreters *interpreters,
				   const struct interpreter_file *file)
{
	struct problem *problem = interpreters->problems;
	char advice[INTERPRETER_ADVICE_SIZE];

	interpreter_file__advise(file, advice);
	while (problem < interpreters->problems + MOST_PROBLEMS - 1 && problem->advice[0] &&
	       strcmp(problem->advice, advice) != 0)
		problem++;
	if (!problem->advice[0])
		memcpy(problem->advice, advice, sizeof(advice));
	return strcmp(problem->advice, advice) ? NULL : problem;
}

/* The oldest ids are the likeliest to have gone. */
static void *add_id(struct hashmap *map, uint32_t id)
{
	uint32_t oldest = id;

	if (map->count >= MOST_FILES) {
		hashmap__for_each(map, const void, value)
			oldest = MIN(oldest, *(const uint32_t *)hashmap__key(map, value));
		hashmap__remove(map, &oldest);
	}
	return hashmap__insert(map, &id, NULL);
}

static uint8_t add_interpreter(struct interpreters *interpreters, struct interpreter_file *file,
			       bool readable, uint32_t file_id)
{
	struct known_file *known = add_id(&interpreters->files, file_id);
	uint8_t slot = 0;

	if (readable)
		slot = find_twin(interpreters, file) ?: fill_free_slot(interpreters, file);
	if (readable && !slot)
		snprintf(file->problem, sizeof(file->problem),
			 "shows only native frames, since %d other builds of interpreters are in "
			 "use: choose fewer targets.",
			 INTERPRETER_SLOTS - 1);
	if (slot)
		interpreters->slots[slot].users++;
	if (known)
		*known = slot ? (struct known_file){ .runtime = file->runtime }
			      : (struct known_file){ .problem = add_problem(interpreters, file) };
	return slot;
}

/* The file's table is pending meanwhile, so its samples are marked. */
static bool load_step(struct interpreters *interpreters, struct interpreter_file *file)
{
	int err = programs__add_runtime(interpreters->programs, file->described.runtime);

	if (err)
		snprintf(file->problem, sizeof(file->problem),
			 "shows only native frames, since its BPF code could not be loaded: %s.",
			 strerror(-err));
	return !err;
}

uint8_t interpreters__describe(void *context, const struct elf_file *elf, uint32_t file_id,
			       const char *path)
{
	struct interpreters *interpreters = context;
	struct interpreter_file file;
	enum file_role role = interpreter_file__examine(elf, &file);
	bool is_readable;
	uint8_t slot = 0;

	if (role == FILE_UNRELATED)
		return 0;
	is_readable = role == FILE_INTERPRETER && load_step(interpreters, &file);
	pthread_mutex_lock(&interpreters->lock);
	if (role == FILE_COROUTINES)
		add_id(&interpreters->merger.coroutine_files, file_id);
	else
		slot = add_interpreter(interpreters, &file, is_readable, file_id);
	pthread_mutex_unlock(&interpreters->lock);
	if (slot)
		log_debug("%s is %s %s, with a loop in %zu parts", path, file.runtime->name,
			  file.version, file.loop_count);
	return slot;
}

void interpreters__forget(void *context, uint8_t slot)
{
	struct interpreters *interpreters = context;

	pthread_mutex_lock(&interpreters->lock);
	interpreters->slots[slot].users--;
	pthread_mutex_unlock(&interpreters->lock);
}

void interpreters__add_piece(struct interpreters *interpreters, const struct piece_record *piece)
{
	pthread_mutex_lock(&interpreters->lock);
	code_store__add(&interpreters->code, piece);
	pthread_mutex_unlock(&interpreters->lock);
}

const struct sample_record *interpreters__merge(struct interpreters *interpreters,
						const struct sample_record *record)
{
	uint8_t slot = sample_record__interpreted_header(record).slot;
	const struct interpreter_file *file;

	pthread_mutex_lock(&interpreters->lock);
	file = interpreters->slots[slot].file;
	record = merger__merge(&interpreters->merger, record, file);
	interpreters->seen[file->described.runtime].samples++;
	interpreters->seen[file->described.runtime].hidden_lines += interpreters->merger.hid_line;
	pthread_mutex_unlock(&interpreters->lock);
	return record;
}

bool interpreters__name(struct interpreters *interpreters, const uint64_t *frame,
			struct jit_name *out)
{
	const struct runtime *runtime = runtimes__by_id((int)frame__type(frame[0]));
	struct code_part parts[CODE_PARTS];
	bool named;

	out->file[0] = '\0';
	out->line = out->start_line = 0;
	pthread_mutex_lock(&interpreters->lock);
	named = code_store__find(&interpreters->code, frame[1], parts) &&
		runtime->interpreter->name_code(parts, (uint32_t)frame[0], out) && out->name[0];
	interpreters->lacked_room |= !named && interpreters->code.refused;
	pthread_mutex_unlock(&interpreters->lock);
	metric__add(interpreters->unnamed, !named);
	return named;
}

void interpreters__keep_names(void *context, const struct sample_record *record)
{
	const uint64_t *at = (const uint64_t *)(record + 1) + record->kernel_frames;
	struct interpreters *interpreters = context;
	struct code_part parts[CODE_PARTS];

	pthread_mutex_lock(&interpreters->lock);
	for (const uint64_t *end = at + record->user_words; at < end; at += frame__words(*at))
		if (frame__words(*at) == 2)
			code_store__find(&interpreters->code, at[1], parts);
	pthread_mutex_unlock(&interpreters->lock);
}

bool interpreters__will_drop_names(const struct interpreters *interpreters)
{
	return interpreters->sweep_is_due;
}

const struct runtime *interpreters__meet_file(struct interpreters *interpreters, uint32_t file_id)
{
	const struct runtime *runtime;
	const struct known_file *known;
	const char *news = NULL;

	pthread_mutex_lock(&interpreters->lock);
	known = hashmap__find(&interpreters->files, &file_id);
	runtime = known ? known->runtime : NULL;
	if (known && known->problem && !known->problem->sampled) {
		known->problem->sampled = true;
		news = known->problem->advice;
	}
	pthread_mutex_unlock(&interpreters->lock);
	if (news)
		log_debug("%s", news);
	return runtime;
}

static void note_memory(const struct interpreters *interpreters)
{
	size_t bytes = code_store__bytes(&interpreters->code);

	metric__set(interpreters->bytes, bytes);
	ledger__set(ACCOUNT_INTERPRETERS, bytes);
}

/* A sweep costs the kernel a new description of all code, so the store must grow between two. */
static bool wants_sweep(const struct interpreters *interpreters)
{
	size_t left = MIN(interpreters->swept_bytes, interpreters->code.limit);

	return interpreters->code.refused || code_store__bytes(&interpreters->code) >
						     left + (interpreters->code.limit - left) / 2;
}

/*
 * The kernel does not send a name twice, so none can simply be dropped. First it is told to send
 * all of them again; what it has not sent by the next call, no later sample can have.
 */
void interpreters__trim(struct interpreters *interpreters)
{
	bool resend;

	pthread_mutex_lock(&interpreters->lock);
	if (interpreters->sweep_is_due) {
		resend = interpreters->code.refused;
		code_store__sweep(&interpreters->code);
		interpreters->swept_bytes = code_store__bytes(&interpreters->code);
		interpreters->sweep_is_due = false;
	} else {
		resend = interpreters->sweep_is_due = wants_sweep(interpreters);
		if (resend)
			code_store__forget_uses(&interpreters->code);
	}
	if (resend)
		programs__resend_code(interpreters->programs);
	note_memory(interpreters);
	pthread_mutex_unlock(&interpreters->lock);
}

bool interpreters__crowded(struct interpreters *interpreters)
{
	bool crowded;

	pthread_mutex_lock(&interpreters->lock);
	crowded = wants_sweep(interpreters);
	note_memory(interpreters);
	pthread_mutex_unlock(&interpreters->lock);
	return crowded;
}

static void advise_on(struct interpreters *interpreters, enum runtime_id id,
		      void (*emit)(void *context, const char *line), void *context)
{
	const struct interpreter_reader *reader = runtimes__by_id(id)->interpreter;
	uint64_t samples, hidden_lines;

	pthread_mutex_lock(&interpreters->lock);
	samples = interpreters->seen[id].samples;
	hidden_lines = interpreters->seen[id].hidden_lines;
	pthread_mutex_unlock(&interpreters->lock);
	if (hidden_lines > samples / 100 && reader->jit_advice)
		emit(context, reader->jit_advice);
}

void interpreters__hints(struct interpreters *interpreters,
			 void (*emit)(void *context, const char *line), void *context)
{
	struct problem problems[MOST_PROBLEMS];
	bool lacked_room;

	pthread_mutex_lock(&interpreters->lock);
	memcpy(problems, interpreters->problems, sizeof(problems));
	lacked_room = interpreters->lacked_room;
	pthread_mutex_unlock(&interpreters->lock);
	for (size_t i = 0; i < MOST_PROBLEMS; i++)
		if (problems[i].sampled)
			emit(context, problems[i].advice);
	for (int id = RUNTIME_NONE + 1; id < RUNTIME_ID_LIMIT; id++)
		advise_on(interpreters, id, emit, context);
	if (lacked_room)
		emit(context, "Some interpreted functions have no names, for lack of memory: raise "
			      "--memory-limit.");
}
