#include "user/resolve/locations.h"

#include <errno.h>
#include <stdio.h>

#include "base/macros.h"
#include "user/binaries/binaries.h"
#include "user/collect/batch.h"
#include "user/events/events.h"
#include "user/profile/profile.h"
#include "user/resolve/name_sources.h"
#include "user/runtimes/interpreters/interpreters.h"
#include "user/runtimes/list.h"
#include "user/runtimes/map_files/jit.h"
#include "user/runtimes/sites/sites.h"
#include "user/runtimes/sites/store.h"
#include "user/symbols/symbols.h"

#define UNNAMED_CODE "[jit]"

/* The kernel is placed at random in steps of 2 MiB, and modules in steps of a page. */
#define KERNEL_OFFSET_MASK 0xfff

struct generated_key {
	uint64_t pid, start_time, address;
};

struct generated_answer {
	uint64_t valid_from, valid_until;
	int location;
};

struct runtime_answer {
	int location;
	struct unnamed_site unnamed; /* with an address, it is left to the map files */
};

/* A frame in folded functions, and the frame that called it. */
struct call_key {
	uint64_t callee, caller;
};

struct call {
	struct call_key key;
	const char *name; /* of the callee, in the caller's source; or NULL */
};

typedef VECTOR(uint64_t) frame_list;
typedef VECTOR(struct call) call_list;

struct locations locations__new(const struct name_sources *sources, struct profile *profile)
{
	return (struct locations){
		.sources = sources,
		.profile = profile,
		.native = HASHMAP(uint64_t, int),
		.shared = HASHMAP(uint64_t, bool),
		.calls = HASHMAP(struct call_key, int),
		.kernel = HASHMAP(uint64_t, int),
		.generated = HASHMAP(struct generated_key, struct generated_answer),
		.of_runtimes = HASHMAP(uint64_t[2], struct runtime_answer),
	};
}

void locations__free(struct locations *locations)
{
	hashmap__free(&locations->native);
	hashmap__free(&locations->shared);
	hashmap__free(&locations->calls);
	hashmap__free(&locations->kernel);
	hashmap__free(&locations->generated);
	hashmap__free(&locations->of_runtimes);
	vector__free(&locations->scratch);
}

static int add_function(struct profile *profile, const struct resolved_frame *frame)
{
	int name = profile__add_string(profile, frame->name);
	int raw_name = profile__add_string(profile, frame->raw_name);
	int file = profile__add_string(profile, frame->source_file);
	struct profile_function function = { (uint32_t)name, (uint32_t)raw_name, (uint32_t)file,
					     frame->start_line };

	return (name | raw_name | file) < 0 ? -ENOMEM : profile__add_function(profile, &function);
}

static int add_location(struct locations *locations, const struct resolved *resolved,
			enum frame_kind kind, int mapping, int runtime)
{
	struct profile_location *location;

	if ((mapping | runtime) < 0 ||
	    vector__reserve(&locations->scratch, sizeof(*location) / 8 + resolved->frame_count))
		return -ENOMEM;
	location = (struct profile_location *)locations->scratch.items;
	*location = (struct profile_location){
		.address = resolved->address,
		.mapping = (uint32_t)mapping,
		.runtime = (uint32_t)runtime,
		.kind = kind,
		.named = resolved->named,
		.line_count = (uint32_t)resolved->frame_count,
	};
	for (size_t i = 0; i < resolved->frame_count; i++) {
		int function = add_function(locations->profile, &resolved->frames[i]);

		if (function < 0)
			return function;
		location->lines[i] =
			(struct profile_line){ (uint32_t)function, resolved->frames[i].line };
	}
	return profile__add_location(locations->profile, location);
}

static int add_mapping(struct profile *profile, const char *path,
		       const struct symbol_file_facts *facts)
{
	int name = profile__add_string(profile, path);
	int build_id = profile__add_string(profile, facts->build_id);
	struct profile_mapping mapping = { (uint32_t)name,  (uint32_t)build_id, facts->text_start,
					   facts->text_end, facts->text_offset, facts->hash };

	return (name | build_id) < 0 ? -ENOMEM : profile__add_mapping(profile, &mapping);
}

static void rename_entry(struct resolved *resolved, const char *name, struct resolved_frame *frame)
{
	*frame = resolved->frames[resolved->frame_count - 1];
	frame->name = name;
	*resolved = (struct resolved){ resolved->address, frame, 1, true, false };
}

static int name_frames(struct locations *locations, const struct symbol_file *file, uint32_t start,
		       const uint64_t *frames, size_t count)
{
	struct symbolizer *symbolizer = locations->sources->symbolizer;
	const struct runtime *interpreter =
		interpreters__meet_file(locations->sources->interpreters, FRAME_FILE_ID(frames[0]));
	int runtime = profile__add_string(locations->profile, interpreter ? interpreter->name : "");
	struct symbol_file_facts facts;
	int mapping;

	symbolizer__file_facts(symbolizer, file, &facts);
	mapping = add_mapping(locations->profile, file->path, &facts);
	for (size_t i = 0; i < count; i++) {
		int *location = hashmap__find(&locations->native, &frames[i]);
		const char *entry = events__frame_name(locations->sources->events, frames[i]);
		struct resolved_frame renamed;
		struct resolved resolved;

		symbolizer__resolve(symbolizer, file, FRAME_OFFSET(frames[i]) - start, &resolved);
		if (entry)
			rename_entry(&resolved, entry, &renamed);
		*location = add_location(locations, &resolved, FRAME_KIND_NATIVE, mapping, runtime);
		if (*location < 0)
			return *location;
		if (resolved.shared && !hashmap__insert(&locations->shared, &frames[i], NULL))
			return -ENOMEM;
	}
	return profile__add_obstacles(
		locations->profile, (uint32_t)mapping,
		(struct profile_obstacles){ symbolizer__obstacle(symbolizer, file, false),
					    symbolizer__obstacle(symbolizer, file, true) });
}

static int prefetch(struct locations *locations, const struct symbol_file *file, uint32_t start,
		    const uint64_t *frames, size_t count)
{
	(void)start;
	(void)frames;
	(void)count;
	symbolizer__prefetch(locations->sources->symbolizer, file);
	return 0;
}

static int for_each_file(struct locations *locations, const frame_list *frames,
			 int (*visit)(struct locations *, const struct symbol_file *, uint32_t,
				      const uint64_t *, size_t))
{
	int err = 0;

	for (size_t first = 0, end = 0; first < frames->count && !err; first = end) {
		uint32_t id = FRAME_FILE_ID(frames->items[first]);
		struct symbol_file file;
		struct code_place place;

		binaries__check_file(locations->sources->binaries, id);
		place = binaries__get_code(locations->sources->binaries, id,
					   FRAME_OFFSET(frames->items[first]), &file);
		while (end < frames->count && FRAME_FILE_ID(frames->items[end]) == id &&
		       FRAME_OFFSET(frames->items[end]) < place.end)
			end++;
		err = visit(locations, &file, place.start, frames->items + first, end - first);
		binaries__put_file(&file);
	}
	return err;
}

static int list_frames(struct locations *locations, const uint64_t *words, size_t count, void *list)
{
	uint64_t previous = FRAME_TYPED;

	for (size_t at = 0; at < count; previous = words[at], at += frame__words(words[at])) {
		bool added;

		if (frame__type(words[at]) != FRAME_TYPE_NATIVE || words[at] == previous)
			continue;
		if (!hashmap__insert(&locations->native, &words[at], &added) ||
		    (added && vector__push((frame_list *)list, words[at])))
			return -ENOMEM;
	}
	return 0;
}

/* The DWARF of a caller that is folded too may be that of its twin, which calls another name. */
static int list_calls(struct locations *locations, const uint64_t *words, size_t count, void *list)
{
	for (size_t at = 0; at + 1 < count; at += frame__words(words[at])) {
		struct call call = { .key = { words[at], words[at + 1] } };
		int *location;
		bool added;

		if (!hashmap__find(&locations->shared, &call.key.callee) ||
		    frame__type(call.key.caller) != FRAME_TYPE_NATIVE ||
		    hashmap__find(&locations->shared, &call.key.caller))
			continue;
		location = hashmap__insert(&locations->calls, &call.key, &added);
		if (!location || (added && vector__push((call_list *)list, call)))
			return -ENOMEM;
		*location = *(const int *)hashmap__find(&locations->native, &call.key.callee);
	}
	return 0;
}

static int for_each_stack(struct locations *locations, const struct batch *batch,
			  int (*visit)(struct locations *, const uint64_t *, size_t, void *),
			  void *list)
{
	bool *listed = calloc(pool__count(&batch->stacks) + 1, sizeof(*listed));
	int err = listed ? 0 : -ENOMEM;

	hashmap__for_each(&batch->totals, const struct batch_entry, entry) {
		for (const struct batch_key *key = hashmap__key(&batch->totals, entry); key;
		     key = batch__waker(batch, key)) {
			const uint64_t *words;
			size_t count;

			if (err || listed[key->stack])
				continue;
			listed[key->stack] = true;
			words = batch__user_words(batch, key, &count);
			err = visit(locations, words, count, list);
		}
	}
	free(listed);
	return err;
}

static int compare_callers(const void *left, const void *right)
{
	return COMPARE(((const struct call *)left)->key.caller,
		       ((const struct call *)right)->key.caller);
}

static int compare_callees(const void *left, const void *right)
{
	return COMPARE(((const struct call *)left)->key.callee,
		       ((const struct call *)right)->key.callee);
}

/* Returns the frame's offset in that file. */
static uint32_t get_code(const struct name_sources *sources, uint64_t frame,
			 struct symbol_file *out)
{
	return FRAME_OFFSET(frame) -
	       binaries__get_code(sources->binaries, FRAME_FILE_ID(frame), FRAME_OFFSET(frame), out)
		       .start;
}

static void read_call_site(struct locations *locations, struct call *call, struct pool *names)
{
	const struct name_sources *sources = locations->sources;
	struct symbol_file file;
	uint32_t offset = get_code(sources, call->key.caller, &file);
	const char *name;
	int id;

	name = symbolizer__callee(sources->symbolizer, &file, offset);
	id = name ? pool__add_string(names, name) : -ENOENT;
	call->name = id < 0 ? NULL : pool__get(names, (uint32_t)id);
	binaries__put_file(&file);
}

static int name_callee(struct locations *locations, const struct call *call)
{
	const struct name_sources *sources = locations->sources;
	int *location = hashmap__find(&locations->calls, &call->key);
	const struct profile_location *shared =
		profile__location(locations->profile, (uint32_t)*location);
	struct resolved resolved;
	struct symbol_file file;
	uint32_t offset = get_code(sources, call->key.callee, &file);

	symbolizer__resolve_as(sources->symbolizer, &file, offset, call->name, &resolved);
	if (resolved.named)
		*location = add_location(locations, &resolved, FRAME_KIND_NATIVE,
					 (int)shared->mapping, (int)shared->runtime);
	binaries__put_file(&file);
	return MIN(*location, 0);
}

/* Which of several folded functions ran depends on the caller. Each pass goes file by file. */
static int name_folded_functions(struct locations *locations, const struct batch *batch)
{
	struct pool names = {};
	call_list calls = {};
	int err = for_each_stack(locations, batch, list_calls, &calls);

	vector__sort(&calls, compare_callers);
	vector__for_each(&calls, call)
		read_call_site(locations, call, &names);
	vector__sort(&calls, compare_callees);
	vector__for_each(&calls, call)
		if (!err && call->name)
			err = name_callee(locations, call);
	vector__free(&calls);
	pool__free(&names);
	return err;
}

static int compare_frames(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

int locations__name_files(struct locations *locations, const struct batch *batch)
{
	const struct name_sources *sources = locations->sources;
	frame_list frames = {};
	int err = for_each_stack(locations, batch, list_frames, &frames);

	vector__sort(&frames, compare_frames);
	if (!err && sources->download_timeout_ms) {
		for_each_file(locations, &frames, prefetch);
		symbolizer__wait_for_downloads(sources->symbolizer, sources->download_timeout_ms);
	}
	if (!err)
		err = for_each_file(locations, &frames, name_frames);
	if (!err && locations->shared.count)
		err = name_folded_functions(locations, batch);
	vector__free(&frames);
	return err;
}

static const struct symbol_file_facts whole_kernel = { .text_end = UINT64_MAX };

int locations__kernel(struct locations *locations, uint64_t address)
{
	bool added;
	int *location = hashmap__insert(&locations->kernel, &address, &added);
	struct resolved resolved;

	if (!location || !added)
		return location ? *location : -ENOMEM;
	symbolizer__resolve_kernel(locations->sources->symbolizer, address, &resolved);
	/* A profile travels, and must not tell where the kernel lies. */
	resolved.address &= KERNEL_OFFSET_MASK;
	*location = add_location(locations, &resolved, FRAME_KIND_KERNEL,
				 add_mapping(locations->profile, KERNEL_PATH, &whole_kernel), 0);
	return *location;
}

static int add_generated(struct locations *locations, uint64_t address,
			 const struct jit_symbol *symbol, bool named)
{
	struct resolved_frame frame = { UNNAMED_CODE, UNNAMED_CODE, "", 0, 0 };
	struct resolved resolved = { address, &frame, 1, named, false };
	int runtime = 0;

	if (named)
		frame = (struct resolved_frame){ symbol->name, symbol->raw_name, symbol->file,
						 symbol->line, symbol->start_line };
	if (symbol->runtime)
		runtime = profile__add_string(locations->profile, symbol->runtime->name);
	return add_location(locations, &resolved, FRAME_KIND_JIT, 0, runtime);
}

static struct generated_answer find_generated(struct locations *locations,
					      const struct batch_task *task, uint64_t address,
					      uint64_t time)
{
	struct generated_key key = { task->pid, task->start_time, address };
	struct generated_answer *answer = hashmap__insert(&locations->generated, &key, NULL);
	struct jit_symbol symbol;
	bool named;

	if (!answer)
		return (struct generated_answer){ 0, UINT64_MAX, -ENOMEM };
	if (time >= answer->valid_from && time < answer->valid_until)
		return *answer;
	named = jit__resolve(locations->sources->jit, (pid_t)task->pid, task->start_time, address,
			     time, &symbol);
	*answer = (struct generated_answer){ symbol.valid_from, symbol.valid_until,
					     add_generated(locations, address, &symbol, named) };
	return *answer;
}

static int add_unnamed(struct locations *locations, const struct runtime *runtime)
{
	char name[64];
	struct resolved_frame frame = { name, name, "", 0, 0 };
	struct resolved resolved = { 0, &frame, 1, false, false };

	snprintf(name, sizeof(name), "[%s]", runtime->name);
	return add_location(locations, &resolved, FRAME_KIND_JIT, 0,
			    profile__add_string(locations->profile, runtime->name));
}

struct site_naming {
	struct locations *locations;
	const struct runtime *runtime;
};

static int add_site_frames(const struct site_frame *frames, size_t count, void *context)
{
	const struct site_naming *naming = context;
	struct resolved_frame named[MOST_SITE_FRAMES];
	struct resolved resolved = { 0, named, count, true, false };

	for (size_t i = 0; i < count; i++)
		named[i] = (struct resolved_frame){ frames[i].name, frames[i].name, frames[i].file,
						    frames[i].line, frames[i].start_line };
	return add_location(naming->locations, &resolved, FRAME_KIND_JIT, 0,
			    profile__add_string(naming->locations->profile, naming->runtime->name));
}

static int add_site(struct locations *locations, const struct runtime *runtime, uint64_t frame,
		    struct unnamed_site *unnamed)
{
	struct site_naming naming = { locations, runtime };
	int location =
		sites__name(locations->sources->sites, frame, add_site_frames, &naming, unnamed);

	return location == -ENOENT && !unnamed->address ? add_unnamed(locations, runtime)
							: location;
}

/*
 * The code may be another JIT's, which keeps its site when it is replaced. Samples of sites mostly
 * have no time, and then only a name that has held since the site's first sample is sure.
 */
static int find_in_map_files(struct locations *locations, const struct batch_task *task,
			     const struct unnamed_site *site, uint64_t time)
{
	struct generated_answer answer =
		find_generated(locations, task, site->address, time ?: site->time);

	if (time || answer.valid_until == UINT64_MAX)
		return answer.location;
	return add_generated(locations, site->address, &(struct jit_symbol){}, false);
}

static int add_interpreted(struct locations *locations, const struct runtime *runtime,
			   const uint64_t *words)
{
	struct jit_name name;
	bool named = interpreters__name(locations->sources->interpreters, words, &name);
	struct resolved_frame frame = { name.name, name.name, name.file, name.line,
					name.start_line };
	struct resolved resolved = { 0, &frame, 1, true, false };

	if (!named)
		return add_unnamed(locations, runtime);
	return add_location(locations, &resolved, FRAME_KIND_JIT, 0,
			    profile__add_string(locations->profile, runtime->name));
}

static int find_runtime_frame(struct locations *locations, const struct batch_task *task,
			      const uint64_t *words, uint64_t time)
{
	const struct runtime *runtime = runtimes__by_id((int)frame__type(words[0]));
	const uint64_t key[2] = { words[0], runtime->interpreter ? words[1] : 0 };
	bool added;
	struct runtime_answer *answer = hashmap__insert(&locations->of_runtimes, key, &added);

	if (!answer)
		return -ENOMEM;
	if (added)
		answer->location = runtime->interpreter ? add_interpreted(locations, runtime, words)
							: add_site(locations, runtime, words[0],
								   &answer->unnamed);
	return answer->unnamed.address ? find_in_map_files(locations, task, &answer->unnamed, time)
				       : answer->location;
}

int locations__mark(struct locations *locations, const char *name)
{
	struct resolved_frame frame = { name, name, "", 0, 0 };
	struct resolved resolved = { 0, &frame, 1, true, false };

	return add_location(locations, &resolved, FRAME_KIND_NATIVE, 0, 0);
}

int locations__kernel_mark(struct locations *locations, const char *name)
{
	struct resolved_frame frame = { name, name, "", 0, 0 };
	struct resolved resolved = { 0, &frame, 1, true, false };

	return add_location(locations, &resolved, FRAME_KIND_KERNEL,
			    add_mapping(locations->profile, KERNEL_PATH, &whole_kernel), 0);
}

static int find_native(const struct locations *locations, const uint64_t *frame,
		       const uint64_t *end)
{
	const int *location = NULL;

	if (locations->calls.count && frame + 1 < end)
		location =
			hashmap__find(&locations->calls, &(struct call_key){ frame[0], frame[1] });
	return *(location ?: (const int *)hashmap__find(&locations->native, frame));
}

int locations__user(struct locations *locations, const struct batch_task *task,
		    const uint64_t *frame, const uint64_t *end, uint64_t time)
{
	switch (frame__type(*frame)) {
	case FRAME_TYPE_NATIVE:
		return find_native(locations, frame, end);
	case FRAME_TYPE_GENERATED:
		return find_generated(locations, task, FRAME_VALUE(*frame), time).location;
	case FRAME_TYPE_GAP:
		return locations__mark(locations, MISSING_FRAMES_NAME);
	case FRAME_TYPE_SPAWNED:
		return locations__mark(locations, SPAWNED_NAME);
	default:
		return find_runtime_frame(locations, task, frame, time);
	}
}
