/*
 * The usual course of a walk of CPython's stack, by direct reads and with next to no calls: where
 * the kernel guards against speculation, a return costs as much as a frame does here.
 *
 * It takes only frames whose code user space knows, in a process with one interpreter. It changes
 * nothing for a frame that it leaves to python__step_once.
 */
#pragma once

#include "kernel/runtimes/python_keys.h"
#include "kernel/runtimes/python_threads.h"

#if READS_DIRECTLY

#define PYTHON_NOT_TAKEN 2

/* Of an object that direct__view has given. It loads a whole word. */
#define VIEWED_FIELD(view, type, field) ((type)kernel__word((view) + layout->field))

INLINE __u64 python__digest_directly(struct walker *walker, const struct python_layout *layout,
				     __u64 digest, __u64 object, bool is_text, __u64 usual_size)
{
	__u64 place = direct__find(walker, (object + PYTHON_HASH(layout)) & ~7ULL);
	__u64 hash = likely(place) ? kernel__word(place) : PYTHON_NO_HASH;

	if (likely(hash != PYTHON_NO_HASH))
		return key__mix(digest, hash);
	PYTHON_WALK(walker)->recalls |= !is_text;
	return python__digest_copy(walker, layout, digest, object, is_text, usual_size);
}

/* As python__meet_code. Stale bytes give a key that is not described. */
INLINE bool python__meet_code_directly(struct walker *walker, const struct python_layout *layout,
				       struct python_walk *walk, __u64 address)
{
	__u64 view;
	struct python_code code;

	walk->code = address;
	if (walk->recalls && python_known__recall(walker, walk))
		return true;
	view = direct__view(walker, PYTHON_CODE, layout->code_size, address);
	if (!view)
		return false;
#define READ(type, field) VIEWED_FIELD(view, type, field)
	code = (struct python_code)PYTHON_CODE_FIELDS(READ);
#undef READ
	walk->code_bytes = layout->minor >= 11 ? 2 * VIEWED_FIELD(view, __u64, bytes_size) : 0;
	walk->key = python_code__key(&code, walker, layout, address, python__digest_directly);
	if (unlikely(!code__has_tag(walk->key, code__tag(walk->key))))
		return false;
	if (walk->next_version)
		python_known__note(walker, code.version);
	else if (walk->recalls)
		python_known__store(walker, walk);
	return true;
}

/* Takes walk->frame, if it is of a usual kind. */
INLINE bool python__take_frame(struct walker *walker, const struct python_layout *layout,
			       struct python_walk *walk)
{
	struct interpreted_walk *interpreted = &walker->interpreted;
	__u64 view = direct__view(walker, PYTHON_FRAME, layout->frame_size + 8, walk->frame);
	__u64 code, position, previous, added = interpreted->added_words;
	__u16 owner;
	bool ends_call;

	barrier_var(added);
	if (!view || added > WORDS_PER_RUN - 3)
		return false;
	previous = VIEWED_FIELD(view, __u64, frame_previous);
	owner = kernel__word(view + layout->frame_owner / 8 * 8) >> layout->frame_owner % 8 * 8;
	if (layout->entry_owner && (__u8)owner >= layout->entry_owner) {
		ends_call = previous || layout->minor < 15;
	} else {
		code = VIEWED_FIELD(view, __u64, frame_code) & ~7ULL;
		position = VIEWED_FIELD(view, __u64, frame_instruction);
		ends_call = layout->minor <= 10 || (layout->minor == 11 && (__u8)owner);
		if (ends_call &&
		    python__may_be_suspended(layout, VIEWED_FIELD(view, __u64, frame_stack_top),
					     owner >> 8))
			return false;
		if (!python__meet_code_directly(walker, layout, walk, code))
			return false;
		if (layout->minor <= 10)
			position = (__u32)position << (layout->minor == 10);
		else
			position -= code + layout->code_instructions;
		if (position >= (layout->minor >= 11 ? walk->code_bytes : 1U << 31))
			return false;
		interpreted->added[added] = TYPED_FRAME(RUNTIME_PYTHON, 2, (__u32)position);
		interpreted->added[added + 1] = walk->key;
		interpreted->depth++;
		added += 2;
	}
	interpreted->added[added] = CALL_END(RUNTIME_PYTHON);
	interpreted->added_words = added + ends_call;
	walk->frame = previous;
	return true;
}

/* Whether the sample is in none of the places where 3.11 and 3.12 have a link yet to store. */
INLINE bool python__has_links(const struct walker *walker, const struct python_layout *layout)
{
	__u64 pc = registers__pc(&walker->registers) - walker->interpreted.bias;
	const struct python_late_link *links = layout->late_links;

	for (int i = 0; i < PYTHON_LATE_LINKS && links[i].store; i++)
		if (links[i].store - pc <= links[i].late_for)
			return false;
	return python_entry__distance(&layout->entry, walker) >= layout->entry.size;
}

/* As python__begin, for a thread whose state is where it was. */
INLINE bool python__begin_directly(struct walker *walker, const struct python_layout *layout,
				   struct python_walk *walk)
{
	__u64 list = interpreter__address(walker, layout->runtime) + layout->runtime_interpreters;
	__u64 thread = *python__thread_hint(walker), interpreter, view, id, frame, counter;

	view = direct__view(walker, PYTHON_FRAME, 16, list);
	if (!view || !thread)
		return false;
	interpreter = kernel__word(view);
	if (!interpreter || interpreter != kernel__word(view + 8))
		return false;
	view = direct__view(walker, PYTHON_FRAME, layout->thread_id + 8, thread);
	if (!view || VIEWED_FIELD(view, __u64, thread_interpreter) != interpreter)
		return false;
	id = VIEWED_FIELD(view, __u64, thread_id);
	frame = VIEWED_FIELD(view, __u64, thread_frame);
	if (!id || walker->interpreted.thread_pointer - id >= LARGEST_PTHREAD)
		return false;
	if (layout->minor == 11 || layout->minor == 12)
		frame = python__has_links(walker, layout)
				? direct__word(walker, frame + layout->cframe_frame)
				: 0;
	if (!frame)
		return false;
	walk->frame = frame;
	walk->begun = walk->found = walk->one_interpreter = true;
	counter = python_known__counter(walker, layout, walk);
	view = counter ? direct__word(walker, counter - counter % 8) : 0;
	python_known__begin(walker, layout, walk, interpreter, view >> counter % 8 * 8);
	return true;
}

/*
 * Takes the frames that lie in one page and run known code, while the counter stands still. Such a
 * frame's instruction lies in its code, so it is no mark of a call.
 */
INLINE void python__take_known_frames(struct walker *walker, const struct python_layout *layout,
				      struct python_walk *walk)
{
	struct interpreted_walk *interpreted = &walker->interpreted;
	__u64 frame = walk->frame, page = frame & -SMALLEST_PAGE, count;
	__u64 distance = direct__find(walker, page) - page;

	if (distance == -page)
		return;
	CLANG_LOOP("clang loop unroll(disable)")
	for (count = 0;
	     count < WORDS_PER_RUN && frame - page <= SMALLEST_PAGE - PYTHON_FRAME_INSTRUCTION - 8;
	     count += 2) {
		__u64 code = kernel__word(frame + distance + PYTHON_FRAME_CODE) & ~7ULL;
		__u64 position = kernel__word(frame + distance + PYTHON_FRAME_INSTRUCTION) - code -
				 layout->code_instructions;
		const struct python_known *known = python_known__entry(walker, code);
		__u64 size = python_known__size(known, walk->stamp, code);

		if (size >= PYTHON_KNOWN_SIZES || position >= size)
			break;
		interpreted->added[count] = TYPED_FRAME(RUNTIME_PYTHON, 2, 0) | position;
		interpreted->added[count + 1] = known->key;
		frame = kernel__word(frame + distance + PYTHON_FRAME_PREVIOUS);
	}
	walk->frame = frame;
	interpreted->added_words = count;
	interpreted->depth += count / 2;
}

/* Returns PYTHON_NOT_TAKEN if it has added nothing. */
VERIFIED_ONCE int python__step_directly(struct walker *walker)
{
	const struct python_layout *layout;
	struct python_walk *walk;

	if (!walker || !walker->interpreted.direct.root || !interpreter__has_room_for_run(walker))
		return PYTHON_NOT_TAKEN;
	layout = PYTHON_LAYOUT(walker);
	walk = PYTHON_WALK(walker);
	if (walk->begun ? !walk->frame || !walk->one_interpreter || !walker->interpreted.depth ||
				  walk->classes.is_on
			: !python__begin_directly(walker, layout, walk))
		return PYTHON_NOT_TAKEN;
	if (walk->next_version)
		python__take_known_frames(walker, layout, walk);
	CLANG_LOOP("clang loop unroll(disable)")
	for (int i = 0; i < WORDS_PER_RUN / 2 && walk->frame; i++)
		if (!python__take_frame(walker, layout, walk))
			break;
	walk->code = 0;
	interpreter__excuse_faults(walker);
	if (!walk->frame)
		return interpreter__end(walker, REASON_NONE);
	return walker->interpreted.added_words ? WALK_ON : PYTHON_NOT_TAKEN;
}

#endif
