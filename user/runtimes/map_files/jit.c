#include "user/runtimes/map_files/jit.h"

#include <errno.h>
#include <pthread.h>

#include "base/macros.h"
#include "base/pool.h"
#include "user/runtimes/list.h"
#include "user/runtimes/map_files/table.h"

#define DEFAULT_MEMORY_LIMIT (256 * MIB)

struct notice {
	pid_t pid;
	uint64_t start_time;
	char *path; /* of a mapping, or NULL */
	/* For jit__notice_reading. */
	const struct runtime *runtime;
	bool is_read;
	char *problem;
};

struct jit {
	/* Notices queue up while a large file is read, so that their callers never wait for it. */
	pthread_mutex_t notice_lock;
	VECTOR(struct notice) notices;

	pthread_mutex_t lock; /* for all the rest */
	struct jit_table table;
	struct pool symbol_strings;
	struct metric *named, *unnamed;
};

int jit__new(const struct jit_config *config, struct jit **out)
{
	struct jit *jit = calloc(1, sizeof(*jit));

	if (!jit)
		return -ENOMEM;
	pthread_mutex_init(&jit->notice_lock, NULL);
	pthread_mutex_init(&jit->lock, NULL);
	jit_table__init(&jit->table, config->processes, config->environment,
			config->memory_limit ? config->memory_limit : DEFAULT_MEMORY_LIMIT);
	jit->named = metric__counter("jit_frames_named", "Sampled JIT frames that were named");
	jit->unnamed = metric__counter("jit_frames_unnamed", "Sampled JIT frames without a name");
	*out = jit;
	return 0;
}

static void take_notices(struct jit *jit)
{
	__typeof__(jit->notices) notices;

	pthread_mutex_lock(&jit->notice_lock);
	notices = jit->notices;
	memset(&jit->notices, 0, sizeof(jit->notices));
	pthread_mutex_unlock(&jit->notice_lock);
	vector__for_each(&notices, notice) {
		struct jit_process *process =
			notice->path ? jit_table__find_or_add_current(&jit->table, notice->pid)
				     : jit_table__find_or_add(&jit->table, notice->pid,
							      notice->start_time);

		if (process && notice->path)
			jit_process__add_mapping(process, notice->path);
		else if (process && notice->problem)
			jit_process__note_reading(process, notice->runtime, notice->is_read,
						  notice->problem);
		else if (process)
			jit_table__want(&jit->table, process);
		free(notice->path);
		free(notice->problem);
	}
	vector__free(&notices);
}

static void add_notice(struct jit *jit, struct notice notice)
{
	pthread_mutex_lock(&jit->notice_lock);
	if (jit->notices.count == JIT_MAX_PROCESSES || vector__push(&jit->notices, notice)) {
		free(notice.path);
		free(notice.problem);
	}
	pthread_mutex_unlock(&jit->notice_lock);
}

static void give_notice(struct jit *jit, struct notice notice)
{
	add_notice(jit, notice);
	if (pthread_mutex_trylock(&jit->lock))
		return;
	take_notices(jit);
	pthread_mutex_unlock(&jit->lock);
}

void jit__notice_process(struct jit *jit, pid_t pid, uint64_t start_time)
{
	give_notice(jit, (struct notice){ .pid = pid, .start_time = start_time });
}

void jit__notice_mapping(struct jit *jit, pid_t pid, const char *path)
{
	char *copy = jit_process__cares_about(path) ? strdup(path) : NULL;

	if (copy)
		give_notice(jit, (struct notice){ .pid = pid, .path = copy });
}

void jit__notice_reading(struct jit *jit, const struct process_key *key,
			 const struct runtime *runtime, bool is_read, const char *problem)
{
	char *copy = strdup(problem);

	if (copy)
		add_notice(jit, (struct notice){ (pid_t)key->pid, key->start_time, NULL, runtime,
						 is_read, copy });
}

static enum jit_watch choose_watch(const struct jit_table *table)
{
	const struct jit_process *process = TAILQ_FIRST(&table->living);
	enum jit_watch watch = JIT_WATCH_NEVER;

	for (; process; process = TAILQ_NEXT(process, link)) {
		if (process->wanted && process->files.items[0]->found)
			return JIT_WATCH_ALWAYS;
		if (jit_process__may_need_files(process))
			watch = JIT_WATCH_WHILE_BUSY;
	}
	return watch;
}

enum jit_watch jit__poll(struct jit *jit)
{
	enum jit_watch watch;

	if (pthread_mutex_trylock(&jit->lock))
		return JIT_WATCH_ALWAYS;
	take_notices(jit);
	jit_table__poll(&jit->table);
	watch = choose_watch(&jit->table);
	pthread_mutex_unlock(&jit->lock);
	return watch;
}

/* The reading itself waits for jit__resolve(), and so is spared for processes with no samples. */
void jit__refresh(struct jit *jit)
{
	pthread_mutex_lock(&jit->lock);
	take_notices(jit);
	jit_table__start_round(&jit->table);
	pthread_mutex_unlock(&jit->lock);
}

static const char *keep(struct jit *jit, const char *string)
{
	int id = pool__add_string(&jit->symbol_strings, string);

	return id < 0 ? "" : pool__get(&jit->symbol_strings, (uint32_t)id);
}

static bool resolve(struct jit *jit, struct jit_process *process, uint64_t address, uint64_t time,
		    struct jit_symbol *out)
{
	struct code_match match;
	struct jit_name name;
	bool found = jit_table__find_code(&jit->table, process, address, time, &match);

	out->runtime = process->writer.runtime;
	out->valid_from = match.valid_from;
	out->valid_until = match.valid_until;
	if (!found || !match.name[0])
		return false;
	runtimes__parse_name(out->runtime, match.name, &name);
	out->name = keep(jit, name.name);
	out->raw_name = keep(jit, match.name);
	out->file = keep(jit, match.file[0] ? match.file : name.file);
	out->line = match.file[0] ? match.line : name.line;
	out->start_line = strcmp(out->file, name.file) == 0 ? name.line : 0;
	return out->name[0];
}

bool jit__resolve(struct jit *jit, pid_t pid, uint64_t start_time, uint64_t address, uint64_t time,
		  struct jit_symbol *out)
{
	struct jit_process *process;
	bool found;

	*out = (struct jit_symbol){
		.name = "", .raw_name = "", .file = "", .valid_until = UINT64_MAX
	};
	pthread_mutex_lock(&jit->lock);
	process = jit_table__find_or_add(&jit->table, pid, start_time);
	found = process && resolve(jit, process, address, time, out);
	pthread_mutex_unlock(&jit->lock);
	return found;
}

uint64_t jit__image_address(struct jit *jit, pid_t pid, uint64_t start_time, const char *path,
			    uint64_t offset)
{
	struct jit_process *process;
	uint64_t address;

	if (!jit_images__takes(path))
		return 0;
	pthread_mutex_lock(&jit->lock);
	process = jit_table__find(&jit->table, pid, start_time);
	address = process ? jit_images__address(&process->images, path, offset) : 0;
	pthread_mutex_unlock(&jit->lock);
	return address;
}

void jit__count_frames(struct jit *jit, pid_t pid, uint64_t start_time, uint64_t named,
		       uint64_t unnamed)
{
	struct jit_process *process;

	metric__add(jit->named, named);
	metric__add(jit->unnamed, unnamed);
	pthread_mutex_lock(&jit->lock);
	process = jit_table__find(&jit->table, pid, start_time);
	if (process) {
		process->sampled = true;
		process->named += named;
		process->unnamed += unnamed;
	}
	pthread_mutex_unlock(&jit->lock);
}

void jit__trim(struct jit *jit, uint64_t before_time)
{
	pthread_mutex_lock(&jit->lock);
	jit_table__trim(&jit->table, before_time);
	pool__free(&jit->symbol_strings);
	pthread_mutex_unlock(&jit->lock);
}

void jit__hints(struct jit *jit, jit_hint_fn emit, void *context)
{
	struct jit_hints hints;

	pthread_mutex_lock(&jit->lock);
	take_notices(jit);
	jit_table__hints(&jit->table, &hints);
	pthread_mutex_unlock(&jit->lock);
	jit_hints__emit(&hints, emit, context);
}

void jit__free(struct jit *jit)
{
	if (!jit)
		return;
	take_notices(jit);
	jit_table__free(&jit->table);
	pool__free(&jit->symbol_strings);
	pthread_mutex_destroy(&jit->lock);
	pthread_mutex_destroy(&jit->notice_lock);
	free(jit);
}
