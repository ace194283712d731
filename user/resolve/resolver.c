#include "user/resolve/resolver.h"

#include <errno.h>
#include <stdio.h>

#include "base/macros.h"
#include "user/collect/batch.h"
#include "user/collect/sample_counts.h"
#include "user/processes/processes.h"
#include "user/profile/profile.h"
#include "user/resolve/locations.h"
#include "user/resolve/waker_marks.h"
#include "user/runtimes/map_files/jit.h"
#include "user/symbols/symbols.h"

/* The work on one batch. */
struct resolution {
	const struct name_sources *sources;
	const struct batch *batch;
	struct profile *profile;
	struct locations locations;
	VECTOR(uint32_t) stack;
	/* From a stack's or task's number in the batch to that in the profile plus 1; 0 until
	 * added. */
	uint32_t *stacks, *labels;
	uint32_t *wakers; /* the same, from a waker's number to a stack */
};

static int add_labels(struct resolution *resolution, const struct batch_task *task)
{
	struct profile_labels labels = { .pid = task->pid, .tid = task->tid };
	struct workload workload;
	const struct {
		uint32_t *label;
		const char *text;
	} strings[] = {
		{ &labels.process, task->process },
		{ &labels.thread, task->thread },
		{ &labels.service, task->kernel_thread ? "kernel" : workload.name },
		{ &labels.unit, workload.unit },
		{ &labels.container_id, workload.container_id },
		{ &labels.container, workload.container },
		{ &labels.pod, workload.pod },
		{ &labels.namespace, workload.namespace },
	};

	processes__workload(resolution->sources->processes, task->cgroup, &workload);
	for (size_t i = 0; i < ARRAY_SIZE(strings); i++) {
		int string = profile__add_string(resolution->profile, strings[i].text);

		if (string < 0)
			return string;
		*strings[i].label = (uint32_t)string;
	}
	if (!labels.service)
		labels.service = labels.process;
	return profile__add_labels(resolution->profile, &labels);
}

static int push(struct resolution *resolution, int location)
{
	return location < 0 ? location : vector__push(&resolution->stack, (uint32_t)location);
}

/* A stack taken at a tracepoint begins with the frames that ran our program. */
static bool is_tracing_frame(const struct profile *profile, int location)
{
	static const char *const prefixes[] = { "bpf_prog_", "bpf_trace_run", "__bpf_trace_",
						"__traceiter_", "bpf_get_stack" };
	uint32_t function = profile__location(profile, (uint32_t)location)->lines[0].function;
	const char *name = profile__string(profile, profile__function(profile, function)->name);

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	return false;
}

static int push_kernel_frames(struct resolution *resolution, const struct batch_key *key,
			      const uint64_t *frames)
{
	bool interrupted = key->flags & SAMPLE_INTERRUPTED;
	size_t count = key->kernel_frames;
	bool may_be_ours = !interrupted;
	int err = 0;

	if (count && symbolizer__kernel_is_hidden(resolution->sources->symbolizer))
		return push(resolution, locations__kernel(&resolution->locations, 0));
	for (size_t i = 0; i < count && !err; i++) {
		/* A return address may be the first byte of the next function. */
		int location =
			locations__kernel(&resolution->locations, frames[i] - (i || !interrupted));

		err = push(resolution, location);
		/* Our program itself has no name if the kernel has not told us of it. */
		if (!err && may_be_ours && is_tracing_frame(resolution->profile, location))
			resolution->stack.count = 0;
		else if (!err && profile__location(resolution->profile, (uint32_t)location)->named)
			may_be_ours = false;
	}
	return err;
}

/* A file may have no symbols, and its code be named in the process's jitdump. */
static int find_location(struct resolution *resolution, const struct batch_task *task,
			 const uint64_t *frame, const uint64_t *end, uint64_t time)
{
	const struct profile *profile = resolution->profile;
	int plain = locations__user(&resolution->locations, task, frame, end, time), dumped;
	const struct profile_location *location;
	uint64_t address;

	if (plain < 0 || frame__type(*frame) != FRAME_TYPE_NATIVE)
		return plain;
	location = profile__location(profile, (uint32_t)plain);
	if (location->named)
		return plain;
	address = jit__image_address(
		resolution->sources->jit, (pid_t)task->pid, task->start_time,
		profile__string(profile, profile__mapping(profile, location->mapping)->path),
		FRAME_OFFSET(*frame));
	if (!address)
		return plain;
	address += FRAME_GENERATED;
	dumped = locations__user(&resolution->locations, task, &address, &address + 1, time);
	return dumped < 0 || profile__location(profile, (uint32_t)dumped)->named ? dumped : plain;
}

static int push_user_frames(struct resolution *resolution, const struct batch_key *key,
			    uint64_t samples)
{
	const struct batch_task *task = pool__get(&resolution->batch->tasks, key->task);
	size_t count;
	const uint64_t *words = batch__user_words(resolution->batch, key, &count);
	uint64_t generated[2] = {}, previous = 0; /* generated: unnamed and named */
	struct batch_task spawner = {};
	const struct batch_task *owner = task;
	uint64_t time = key->time;
	int location = 0, err = 0;

	for (size_t at = 0; at < count && !err;
	     previous = words[at], at += frame__words(words[at])) {
		if (frame__type(words[at]) == FRAME_TYPE_SPAWNED && frame__words(words[at]) > 1) {
			spawner.pid = (uint32_t)FRAME_VALUE(words[at]);
			spawner.start_time = words[at + 1];
			time = words[at + 2];
			owner = &spawner;
		}
		if (!at || words[at] != previous || frame__words(previous) > 1)
			location =
				find_location(resolution, owner, &words[at], words + count, time);
		err = push(resolution, location);
		if (!err && owner == task && frame__type(words[at]) == FRAME_TYPE_GENERATED)
			generated[profile__location(resolution->profile, (uint32_t)location)
					  ->named] += samples;
	}
	jit__count_frames(resolution->sources->jit, (pid_t)task->pid, task->start_time,
			  generated[true], generated[false]);
	return err;
}

static int list_frames(struct resolution *resolution, const struct batch_key *key, uint64_t samples)
{
	const uint64_t *frames = pool__get(&resolution->batch->stacks, key->stack);
	int err;

	resolution->stack.count = 0;
	err = push_kernel_frames(resolution, key, frames);
	return err ?: push_user_frames(resolution, key, samples);
}

static int add_listed(struct resolution *resolution)
{
	return profile__add_stack(resolution->profile, resolution->stack.items,
				  resolution->stack.count);
}

static int push_innermost(struct resolution *resolution, int location)
{
	int err = push(resolution, location);
	uint32_t *stack = resolution->stack.items;

	if (err)
		return err;
	memmove(stack + 1, stack, (resolution->stack.count - 1) * sizeof(*stack));
	stack[0] = (uint32_t)location;
	return 0;
}

static int add_kind(struct resolution *resolution, const struct sample_kind *kind)
{
	struct locations *locations = &resolution->locations;
	int err = kind->caller
			  ? push_innermost(resolution, locations__mark(locations, kind->caller))
			  : 0;

	return err ?: push_innermost(resolution, locations__kernel_mark(locations, kind->name));
}

static int add_stack(struct resolution *resolution, const struct batch_key *key, uint64_t samples)
{
	const struct sample_kind *kinds = event__description(key->event)->kinds;
	int err = list_frames(resolution, key, samples);

	if (!err && kinds)
		err = add_kind(resolution, &kinds[key->wait_state]);
	return err ?: add_listed(resolution);
}

/* Returns a stack of its frames and marks. */
static int add_waker(struct resolution *resolution, const struct batch_key *waker)
{
	char mark[WAKER_MARK_SIZE], cut[WAKER_MARK_SIZE];
	int err = list_frames(resolution, waker, 0);

	if (err)
		return err;
	waker_mark__spell(resolution->profile, pool__get(&resolution->batch->tasks, waker->task),
			  waker->wait_state, resolution->stack.items, &resolution->stack.count,
			  mark);
	if (waker->reason) {
		snprintf(cut, sizeof(cut), TRUNCATED_FORMAT, reason__name(waker->reason));
		err = push(resolution, locations__mark(&resolution->locations, cut));
	}
	err = err ?: push(resolution, locations__mark(&resolution->locations, mark));
	return err ?: add_listed(resolution);
}

static int append_stack(struct resolution *resolution, uint32_t id)
{
	size_t depth;
	const uint32_t *stack = profile__stack(resolution->profile, id, &depth);

	return vector__append(&resolution->stack, stack, depth);
}

/* Gives the sample its waker: see user/profile/waker.h. */
static void join_waker(struct resolution *resolution, const struct batch_key *key, int *stack,
		       int *labels)
{
	const struct batch_key *waker = batch__waker(resolution->batch, key);
	uint32_t *known = &resolution->wakers[key->waker - 1];
	int own = *known ? (int)*known - 1 : add_waker(resolution, waker);

	*known = (uint32_t)MAX(own + 1, 0);
	resolution->stack.count = 0;
	if (own < 0 || append_stack(resolution, (uint32_t)own) ||
	    append_stack(resolution, (uint32_t)*stack))
		*stack = -ENOMEM;
	else
		*stack = add_listed(resolution);
	if (waker->wait_state == WAKER_TASK)
		*labels = waker_mark__add_tags(resolution->profile, (uint32_t)*labels,
					       pool__get(&resolution->batch->tasks, waker->task));
}

/* The kernel kept these samples until it was told whether their cgroup is a target. */
static bool keep_undecided(const struct resolution *resolution, const struct batch_key *key,
			   uint64_t samples)
{
	const struct batch_task *task = pool__get(&resolution->batch->tasks, key->task);
	struct sample_counts counts = sample_counts__get();

	if (processes__cgroup_verdict(resolution->sources->processes, task->cgroup) !=
	    CGROUP_TARGETED)
		return false;
	sample_counts__add(&counts, key->reason, key->flags, samples);
	return true;
}

static int add_sample(struct resolution *resolution, const struct batch_key *key,
		      const struct batch_entry *entry)
{
	const struct batch_total *total = &entry->total;
	bool has_kind = event__description(key->event)->kinds;
	int stack = has_kind ? -1 : (int)resolution->stacks[key->stack] - 1;
	int labels = (int)resolution->labels[key->task] - 1;

	if ((key->flags & SAMPLE_UNDECIDED) && !keep_undecided(resolution, key, total->samples))
		return 0;
	/* The names of such frames depend on the process and the time. */
	if (stack < 0 || (key->flags & SAMPLE_TYPED_FRAMES))
		stack = add_stack(resolution, key, total->samples);
	if (labels < 0)
		labels = add_labels(resolution, pool__get(&resolution->batch->tasks, key->task));
	if (stack < 0 || labels < 0)
		return -ENOMEM;
	if (!has_kind)
		resolution->stacks[key->stack] = (uint32_t)stack + 1;
	resolution->labels[key->task] = (uint32_t)labels + 1;
	if (key->waker)
		join_waker(resolution, key, &stack, &labels);
	if (stack < 0 || labels < 0)
		return -ENOMEM;
	return profile__add_sample(resolution->profile,
				   &(struct profile_sample){
					   .stack = (uint32_t)stack,
					   .labels = (uint32_t)labels,
					   .event = key->event,
					   .reason = key->reason,
					   .wait_state = has_kind ? WAIT_NONE : key->wait_state,
					   .count = total->count,
					   .value = total->value,
					   .track = entry->track,
				   });
}

int resolver__add_batch(const struct name_sources *sources, const struct batch *batch,
			struct profile *profile)
{
	struct resolution resolution = {
		.sources = sources,
		.batch = batch,
		.profile = profile,
		.locations = locations__new(sources, profile),
		.stacks = calloc(pool__count(&batch->stacks) + 1, sizeof(uint32_t)),
		.labels = calloc(pool__count(&batch->tasks) + 1, sizeof(uint32_t)),
		.wakers = calloc(pool__count(&batch->wakers) + 1, sizeof(uint32_t)),
	};
	int err = -ENOMEM;

	profile->times.resolution = MAX(profile->times.resolution, batch->time_resolution);
	jit__refresh(sources->jit);
	if (resolution.stacks && resolution.labels && resolution.wakers)
		err = locations__name_files(&resolution.locations, batch);
	hashmap__for_each(&batch->totals, const struct batch_entry, entry)
		if (!err)
			err = add_sample(&resolution, hashmap__key(&batch->totals, entry), entry);
	locations__free(&resolution.locations);
	vector__free(&resolution.stack);
	free(resolution.stacks);
	free(resolution.labels);
	free(resolution.wakers);
	return err;
}
