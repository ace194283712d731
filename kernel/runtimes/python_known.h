/*
 * Spares reading a code object again: each walker caches the keys of addresses under a stamp.
 *
 * Since 3.12 CPython numbers its code objects from a counter. While that stands still none is made,
 * so an address that a frame runs still holds the code that it held before. The stamp is then a
 * hash of the process and the counter. Otherwise it lasts for one walk, whose frames keep their
 * code alive.
 *
 * A program that embeds Python can start it again, and with it the counter. Each start maps a new
 * stack for frames, so there the stamp also has the kernel's count of changes to mappings.
 */
#pragma once

#include "kernel/runtimes/python_state.h"

/* A code object's address has 48 bits, of which the low three are 0. That leaves these. */
#define PYTHON_KNOWN_SIZES (1 << 19)

/* An entry of walker.runtime_cache. */
struct python_known {
	__u64 check; /* stamp ^ address << 16 ^ the size of its instructions */
	__u64 key;
};

INLINE void python_known__stamp_walk(struct walker *walker, struct python_walk *walk)
{
	walk->next_version = 0;
	walk->stamp = key__mix(~walk->first_key, walker->interpreted.walks);
}

/* Its address, or 0 if it proves nothing. */
INLINE __u64 python_known__counter(const struct walker *walker, const struct python_layout *layout,
				   const struct python_walk *walk)
{
	if (!layout->code_counter || !walk->one_interpreter ||
	    (layout->may_restart && !walker->version.changes))
		return 0;
	return interpreter__address(walker, layout->runtime + layout->code_counter);
}

/* The counter stays at 0 once it has run out. */
INLINE void python_known__begin(struct walker *walker, const struct python_layout *layout,
				struct python_walk *walk, __u64 interpreter, __u32 next_version)
{
	walk->main_interpreter = interpreter;
	walk->next_version = next_version;
	walk->recalls = next_version;
	walk->first_key = key__begin(walker);
	/* An entry also says that user space has the code's names, which is true for one epoch. */
	walk->stamp = key__mix(walk->first_key, (__u64)code_epoch << 32 | walk->next_version);
	if (layout->may_restart)
		walk->stamp = key__mix(walk->stamp, walker->version.changes);
	if (!walk->next_version)
		python_known__stamp_walk(walker, walk);
}

/* Neighbours in memory share cache lines, and forked workers do not share entries. */
INLINE struct python_known *python_known__entry(struct walker *walker, __u64 code)
{
	__u64 slot =
		((code >> 7 ^ code >> 17) + walker->version.process) % (RUNTIME_CACHE_WORDS / 2);

	return (struct python_known *)walker->runtime_cache + slot;
}

/* The size of the code's instructions, or PYTHON_KNOWN_SIZES or more if the entry is not its. */
INLINE __u64 python_known__size(const struct python_known *known, __u64 stamp, __u64 code)
{
	return known->check ^ stamp ^ code << 16;
}

/* Sets walk->key and walk->code_bytes if walk->code is known. */
INLINE bool python_known__recall(struct walker *walker, struct python_walk *walk)
{
	const struct python_known *known = python_known__entry(walker, walk->code);

	walk->key = known->key;
	walk->code_bytes = python_known__size(known, walk->stamp, walk->code);
	return walk->code_bytes < PYTHON_KNOWN_SIZES;
}

/*
 * A program with its own allocator of arenas need not map anything. So since 3.13 the counter is
 * trusted only under Py_Main, which gives the interpreter a main thread.
 */
INLINE bool python_known__lacks_main(struct walker *walker, struct python_walk *walk)
{
	__u64 interpreter = walk->main_interpreter;
	__u16 main_thread = PYTHON_LAYOUT(walker)->interpreter_main_thread;

	walk->main_interpreter = 0;
	return interpreter && main_thread && !interpreter__word(walker, interpreter + main_thread);
}

INLINE void python_known__store(struct walker *walker, const struct python_walk *walk)
{
	if (walk->code_bytes < PYTHON_KNOWN_SIZES)
		*python_known__entry(walker, walk->code) =
			(struct python_known){ walk->stamp ^ walk->code << 16 ^ walk->code_bytes,
					       walk->key };
}

/* Notes walk->code, which has this number. */
VERIFIED_ONCE int python_known__note(struct walker *walker, __u32 version)
{
	struct python_walk *walk;

	if (!walker)
		return 0;
	walk = PYTHON_WALK(walker);
	if (walk->next_version &&
	    (version >= walk->next_version || python_known__lacks_main(walker, walk)))
		python_known__stamp_walk(walker, walk);
	python_known__store(walker, walk);
	return 0;
}

/*
 * Follows a step's first frame with those that lie in the span and run known code. Such a frame's
 * instruction lies in its code, so it is no mark of a call and runs no thread's copy of the code.
 */
VERIFIED_ONCE int python__add_known_frames(struct walker *walker)
{
	struct interpreted_walk *interpreted;
	struct python_walk *walk;
	__u64 frame, stamp, first, count;

	if (!walker || !interpreter__has_room_for_run(walker))
		return 0;
	interpreted = &walker->interpreted;
	walk = PYTHON_WALK(walker);
	frame = walk->frame;
	stamp = walk->stamp;
	first = PYTHON_LAYOUT(walker)->code_instructions;
	CLANG_LOOP("clang loop unroll(disable)")
	for (count = 2; count < WORDS_PER_RUN; count += 2) {
		const __u64 *words = span__words(walker, PYTHON_FRAME, frame);
		__u64 code = words[PYTHON_FRAME_CODE / 8] & ~7ULL;
		__u64 position = words[PYTHON_FRAME_INSTRUCTION / 8] - code - first;
		const struct python_known *known = python_known__entry(walker, code);
		__u64 size = python_known__size(known, stamp, code);

		if (!span__has(&interpreted->spans[PYTHON_FRAME], frame) ||
		    size >= PYTHON_KNOWN_SIZES || position >= size)
			break;
		interpreted->added[count] = TYPED_FRAME(RUNTIME_PYTHON, 2, 0) | position;
		interpreted->added[count + 1] = known->key;
		frame = words[PYTHON_FRAME_PREVIOUS / 8];
	}
	walk->frame = frame;
	interpreted->added_words = count;
	interpreted->depth += count / 2 - 1;
	return 0;
}
