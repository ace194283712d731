/* Finds a thread's PyThreadState, and so its innermost frame. */
#pragma once

#include "kernel/runtimes/python_known.h"

/* A prime, since threads lie at equal distances. */
#define PYTHON_THREAD_HINTS 8191
#define MOST_PYTHON_THREADS 65536

/* A pthread_t is the thread pointer on x86-64, and a little less on arm64. */
#define LARGEST_PTHREAD 4096
#define LARGEST_LOOP_FRAME 4096

/* Where a thread's state was last seen. One search notes all that it passes. */
static __u64 python_threads[PYTHON_THREAD_HINTS];

INLINE __u64 *python__hint_of(const struct walker *walker, __u64 thread_pointer)
{
	__u64 slot =
		(thread_pointer / LARGEST_PTHREAD + walker->version.process) % PYTHON_THREAD_HINTS;

	barrier_var(slot);
	return &python_threads[slot < PYTHON_THREAD_HINTS ? slot : 0];
}

INLINE __u64 *python__thread_hint(const struct walker *walker)
{
	return python__hint_of(walker, walker->interpreted.thread_pointer);
}

/* How far the sample is past the start of a struct python_entry. */
INLINE __u64 python_entry__distance(const struct python_entry *entry, const struct walker *walker)
{
	return registers__pc(&walker->registers) - interpreter__address(walker, entry->start);
}

/* The thread's _PyCFrame, or the outer one while that is being made; 0 if that is not known. */
INLINE __u64 python__filled_cframe(struct walker *walker, const struct python_entry *entry,
				   __u64 cframe)
{
	__u64 at = python_entry__distance(entry, walker), sp = walker->registers.sp;

	if (likely(at >= entry->size) || cframe - sp >= LARGEST_LOOP_FRAME)
		return cframe;
	if (at >= entry->in_register)
		return entry->is_saved ? interpreter__word(walker, sp + entry->saved_at) : 0;
	registers__to_frame(&walker->registers, &walker->frame);
	return walker->frame.value[entry->previous_register % UNWIND_REGISTERS];
}

/*
 * Takes the frames of a PyThreadState if they are this thread's. A new thread's state has its
 * parent's id at first, but no frame. On arm64 the kernel learns the main thread's pointer only
 * when it first leaves its CPU; that thread's state is the oldest, and so the last in the list.
 */
VERIFIED_ONCE int python__try_thread(struct walker *walker, __u64 thread, __u64 interpreter)
{
	const struct python_layout *layout;
	struct python_walk *walk;
	__u64 pointer, id, owner, frame;

	if (!walker)
		return false;
	layout = PYTHON_LAYOUT(walker);
	walk = PYTHON_WALK(walker);
	pointer = walker->interpreted.thread_pointer;
	object__read(walker, PYTHON_FRAME, layout->thread_id + 8, thread);
	walk->thread = OBJECT_FIELD(walker, PYTHON_FRAME, __u64, layout->thread_next);
	id = OBJECT_FIELD(walker, PYTHON_FRAME, __u64, layout->thread_id);
	owner = OBJECT_FIELD(walker, PYTHON_FRAME, __u64, layout->thread_interpreter);
	if (id && !interpreter && walk->one_interpreter)
		*python__hint_of(walker, id) = thread;
	if ((pointer ? pointer - id >= LARGEST_PTHREAD : walk->thread != 0) ||
	    (interpreter && interpreter != owner))
		return false;
	frame = OBJECT_FIELD(walker, PYTHON_FRAME, __u64, layout->thread_frame);
	if (layout->minor == 11 || layout->minor == 12) {
		frame = python__filled_cframe(walker, &layout->entry, frame);
		if (!frame)
			return false;
		frame = interpreter__word(walker, frame + layout->cframe_frame);
	}
	/* The only one is the main one, whose id is 0. */
	if (layout->interpreter_id && !walk->one_interpreter)
		walk->interpreter_id = interpreter__word(walker, owner + layout->interpreter_id);
	walk->found = true;
	walk->frame = frame;
	if (frame)
		walk->thread = 0;
	return frame != 0;
}

INLINE void python__begin(struct walker *walker, const struct python_layout *layout,
			  struct python_walk *walk)
{
	__u64 runtime = interpreter__address(walker, layout->runtime);
	__u64 hint = *python__thread_hint(walker), first, counter;
	bool faulted;

	/* The list's head is followed by the main interpreter, which is the list's last. */
	faulted = !object__read(walker, PYTHON_FRAME, 16, runtime + layout->runtime_interpreters);
	first = OBJECT_FIELD(walker, PYTHON_FRAME, __u64, 0);
	walk->begun = true;
	walk->one_interpreter = first && first == OBJECT_FIELD(walker, PYTHON_FRAME, __u64, 8);
	counter = python_known__counter(walker, layout, walk);
	python_known__begin(walker, layout, walk, first,
			    counter ? interpreter__word(walker, counter) : 0);
	if (!walk->one_interpreter || !hint || !python__try_thread(walker, hint, first)) {
		walk->interpreter = first;
		walk->found = false;
	}
	walk->thread = 0;
	walker->interpreted.faulted = faulted;
}

/*
 * A thread may have frames in several interpreters. The newest is first, and is mostly the
 * innermost. Since 3.12 the places of their calls on the native stack tell whether it is.
 */
VERIFIED_ONCE int python__search(struct walker *walker)
{
	const struct python_layout *layout;
	struct python_walk *walk;
	__u64 thread, interpreter;

	if (!walker)
		return WALK_DONE;
	layout = PYTHON_LAYOUT(walker);
	walk = PYTHON_WALK(walker);
	thread = walk->thread;
	interpreter = walk->interpreter;
	if (!walk->begun) {
		python__begin(walker, layout, walk);
	} else if (thread) {
		if (python__try_thread(walker, thread, 0) && walk->one_interpreter)
			*python__thread_hint(walker) = thread;
		if (walk->frame && walker->interpreted.depth && !layout->entry_owner)
			return interpreter__discard(walker);
	} else if (interpreter) {
		walk->thread = interpreter__word(walker, interpreter + layout->interpreter_threads);
		walk->interpreter =
			interpreter__word(walker, interpreter + layout->interpreter_next);
	} else {
		return interpreter__end(walker, walk->found ? REASON_NONE : REASON_MISSING_FRAMES);
	}
	if (walker->interpreted.faulted)
		return interpreter__end(walker, REASON_UNREADABLE_STACK);
	if (++walk->threads_seen > MOST_PYTHON_THREADS)
		return interpreter__end(walker, REASON_BAD_FRAME);
	return WALK_ON;
}
