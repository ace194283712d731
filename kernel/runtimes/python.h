/* CPython's own stack: follows a thread's frames, and describes their code. */
#pragma once

#include "kernel/runtimes/python_direct.h"

#define LONGEST_PYTHON_NAME 4096

/* Since 3.11, a frame's position before its first instruction. */
#define PYTHON_NOT_BEGUN ((__u32)-2)

/* In 3.11. */
#define PYTHON_YIELD_VALUE 86

#define PYTHON_CODE_FIELD(type, field) OBJECT_FIELD(walker, PYTHON_CODE, type, layout->field)

VERIFIED_ONCE int python__set_string(struct walker *walker, __u32 part, __u64 string)
{
	const struct python_layout *layout;
	__u64 length, data;
	__u32 state, width;

	if (!walker)
		return 0;
	layout = PYTHON_LAYOUT(walker);
	object__read(walker, PYTHON_STRING, layout->string_ascii_data, string);
	length = OBJECT_FIELD(walker, PYTHON_STRING, __u64, layout->string_length);
	state = OBJECT_FIELD(walker, PYTHON_STRING, __u32, layout->string_state) >>
		layout->string_kind_bit % 32;
	width = state & 7;
	if (!(state & 8))
		data = width ? interpreter__word(walker, string + layout->string_other_data) : 0;
	else
		data = string +
		       (state & 16 ? layout->string_ascii_data : layout->string_other_data);
	code__set_part(walker, part, data,
		       (length < LONGEST_PYTHON_NAME ? length : LONGEST_PYTHON_NAME) * width,
		       width);
	return 0;
}

/* The code that was just read. */
VERIFIED_ONCE int python__describe(struct walker *walker)
{
	const struct python_layout *layout;
	struct python_walk *walk;
	__u64 name, file, lines, size;

	if (!walker)
		return 0;
	layout = PYTHON_LAYOUT(walker);
	walk = PYTHON_WALK(walker);
	name = PYTHON_CODE_FIELD(__u64, code_name);
	file = PYTHON_CODE_FIELD(__u64, code_file);
	python__set_string(walker, PYTHON_NAME, name);
	python__set_string(walker, PYTHON_FILE, file);
	lines = PYTHON_CODE_FIELD(__u64, code_lines);
	interpreter__excuse_faults(walker);
	size = interpreter__word(walker, lines + layout->bytes_size);
	code__set_part(
		walker, PYTHON_LINES, walker->interpreted.faulted ? 0 : lines + layout->bytes_data,
		size,
		PYTHON_LINES_DETAIL(layout->minor, PYTHON_CODE_FIELD(__u32, code_first_line)));
	walk->classes.name = name;
	/* Generated code may differ in its class alone, of which the key says nothing. */
	walk->classes.is_on =
		layout->code_arguments && PYTHON_CODE_FIELD(__u32, code_arguments) && name &&
		(__u8)interpreter__word(walker, file + layout->string_ascii_data) != '<';
	if (!walk->classes.is_on)
		code__describe(walker, walk->key, PYTHON_PARTS);
	return 0;
}

/* Reads walk->code, and sets walk->key: to 0 for code that Python's own backtraces leave out. */
INLINE bool python__meet_code(struct walker *walker, const struct python_layout *layout,
			      struct python_walk *walk)
{
	struct python_code code;

	if (python_known__recall(walker, walk))
		return true;
	if (!object__read(walker, PYTHON_CODE, layout->code_size, walk->code))
		return false;
	code = (struct python_code)PYTHON_CODE_FIELDS(PYTHON_CODE_FIELD);
	walk->code_bytes = layout->minor >= 11 ? 2 * PYTHON_CODE_FIELD(__u64, bytes_size) : 0;
	walk->key = 0;
	if (unlikely(python_code__is_hidden(&code)))
		return code.name != 0;
	walk->key = python_code__key(&code, walker, layout, walk->code, python__digest_copy);
	if (unlikely(!code__is_described(walker, walk->key)))
		python__describe(walker);
	else if (code__has_tag(walk->key, code__tag(walk->key)))
		python_known__note(walker, code.version);
	interpreter__excuse_faults(walker);
	return true;
}

/* Begins the search at a frame; without one, goes on with it. A failed read costs the class. */
VERIFIED_ONCE int python__search_classes(struct walker *walker, __u64 frame)
{
	struct python_walk *walk;
	__u64 name = 0;

	if (!walker)
		return WALK_DONE;
	walk = PYTHON_WALK(walker);
	if (frame)
		python_class_search__begin(&walk->classes, walker, frame, walk->code);
	else
		name = python_class_search__step(&walk->classes, walker, walk->code);
	if (name) {
		walk->classes.is_on = false;
		python__set_string(walker, PYTHON_NAME, name);
		code__describe(walker, walk->key, PYTHON_PARTS);
	}
	interpreter__excuse_faults(walker);
	return WALK_ON;
}

#define PYTHON_FRAME_FIELD(type, field) OBJECT_FIELD(walker, PYTHON_FRAME, type, layout->field)

INLINE __u32 python__position(struct walker *walker, const struct python_layout *layout, __u64 code)
{
	__u64 first = code + layout->code_instructions;
	__u64 copy = layout->frame_copy ? PYTHON_FRAME_FIELD(__u32, frame_copy) : 0;

	if (layout->minor <= 10)
		return PYTHON_FRAME_FIELD(__u32, frame_instruction) << (layout->minor == 10);
	/* The array of copies begins with its size. */
	if (copy)
		first = interpreter__word(walker,
					  interpreter__word(walker, code + layout->code_copies) +
						  8 + 8 * copy);
	return PYTHON_FRAME_FIELD(__u64, frame_instruction) - first;
}

/* Before 3.12, throw() links the generators that it passes through, and no loop runs those. */
INLINE bool python__may_be_passed_through(struct walker *walker, const struct python_layout *layout)
{
	if (!python__may_be_suspended(layout, PYTHON_FRAME_FIELD(__u64, frame_stack_top),
				      PYTHON_FRAME_FIELD(__u8, frame_owner + 1)))
		return false;
	return layout->minor <= 10 ||
	       (__u8)interpreter__word(walker, PYTHON_FRAME_FIELD(__u64, frame_instruction)) ==
		       PYTHON_YIELD_VALUE;
}

/*
 * For a sample just before a late link's store: whether that is of this frame. If so, sets
 * walk->frame to the caller, or to 0 if no register has that yet.
 */
VERIFIED_ONCE int python__take_late_link(struct walker *walker, __u64 frame, __u64 number,
					 __u64 ahead)
{
	const struct python_late_link *link;
	const __u64 *values;

	if (!walker || number >= PYTHON_LATE_LINKS)
		return false;
	link = &PYTHON_LAYOUT(walker)->late_links[number];
	values = walker->frame.value;
	registers__to_frame(&walker->registers, &walker->frame);
	if (values[link->frame_register % UNWIND_REGISTERS] != frame)
		return false;
	PYTHON_WALK(walker)->frame =
		ahead <= link->known_for ? values[link->caller_register % UNWIND_REGISTERS] : 0;
	return true;
}

/* Whether the loop is about to store this frame's link, which is then taken. */
VERIFIED_ONCE int python__find_late_link(struct walker *walker, __u64 frame)
{
	const struct python_late_link *links;
	__u64 pc;

	if (!walker)
		return false;
	links = PYTHON_LAYOUT(walker)->late_links;
	pc = registers__pc(&walker->registers) - walker->interpreted.bias;
	for (int i = 0; i < PYTHON_LATE_LINKS && links[i].store; i++) {
		__u64 ahead = links[i].store - pc;

		if (unlikely(ahead <= links[i].late_for) &&
		    python__take_late_link(walker, frame, i, ahead))
			return true;
	}
	return false;
}

/*
 * Mends the link from the innermost frame to its caller, if the loop has yet to store it. Returns
 * false if the caller is not known.
 */
INLINE bool python__check_link(struct walker *walker, const struct python_layout *layout,
			       struct python_walk *walk, __u64 frame, bool is_new_in_loop)
{
	if (layout->minor != 11 && layout->minor != 12)
		return true;
	if (python__find_late_link(walker, frame))
		return walk->frame;
	if (likely(!is_new_in_loop))
		return true;
	/*
	 * The layout may lack a late link. A true caller in the same loop has saved
	 * its stack's top, and one that is calling C has not.
	 */
	return (__s32)interpreter__word(walker, walk->frame + layout->frame_stack_top) >= 0;
}

/* Since 3.11 frames lie in the thread's data stack, but for generators and marks of calls. */
INLINE bool python__read_frame(struct walker *walker, const struct python_layout *layout,
			       __u64 frame)
{
	return layout->minor >= 11 ? span__read(walker, PYTHON_FRAME, layout->frame_size, frame)
				   : object__read(walker, PYTHON_FRAME, layout->frame_size, frame);
}

INLINE int python__fail(struct walker *walker, enum reason reason)
{
	*python__thread_hint(walker) = 0;
	return interpreter__end(walker, reason);
}

/*
 * Before 3.11 each frame has a native call of its own. In 3.11 a flag marks a call's first frame,
 * and since 3.12 a frame without code lies under it. 3.15 has one more at the bottom of the stack.
 */
VERIFIED_ONCE int python__step_once(struct walker *walker)
{
	const struct python_layout *layout;
	struct python_walk *walk;
	bool ends_call, fits = true;
	__u64 frame, code, end = CALL_END(RUNTIME_PYTHON);
	__u32 position;
	__u8 owner;

	if (!walker)
		return WALK_DONE;
	layout = PYTHON_LAYOUT(walker);
	walk = PYTHON_WALK(walker);
	frame = walk->frame;
	if (unlikely(walk->classes.is_on))
		return python__search_classes(walker, 0);
	if (!frame)
		return python__search(walker);
	if (!python__read_frame(walker, layout, frame))
		return python__fail(walker, REASON_UNREADABLE_STACK);
	walk->frame = PYTHON_FRAME_FIELD(__u64, frame_previous);
	owner = PYTHON_FRAME_FIELD(__u8, frame_owner);
	if (layout->entry_owner && owner >= layout->entry_owner) {
		ends_call = walk->frame || layout->minor < 15;
		if (ends_call && !walk->one_interpreter && frame < walk->entry)
			return interpreter__discard(walker);
		walk->entry = ends_call ? frame : walk->entry;
	} else {
		/* Since 3.14 the low bits of a reference are tags. */
		code = PYTHON_FRAME_FIELD(__u64, frame_code) & ~7ULL;
		if (code != walk->code || !code) {
			walk->code = code;
			if (!python__meet_code(walker, layout, walk))
				return python__fail(walker, REASON_UNREADABLE_STACK);
		}
		position = python__position(walker, layout, code);
		/* A frame can be linked a few instructions before all of it is written. */
		if (unlikely(position + 2 >=
			     (layout->minor >= 11 ? walk->code_bytes : 1U << 31) + 2))
			return python__fail(walker, REASON_BAD_FRAME);
		ends_call = layout->minor <= 10 || (layout->minor == 11 && owner);
		if (!walker->interpreted.depth &&
		    !python__check_link(walker, layout, walk, frame,
					position == PYTHON_NOT_BEGUN && !ends_call))
			return python__fail(walker, REASON_BAD_FRAME);
		if (walk->key)
			fits = interpreter__add_frame(walker, RUNTIME_PYTHON, walk->key, position);
		if (ends_call && python__may_be_passed_through(walker, layout))
			end = DOUBTFUL_CALL_END(RUNTIME_PYTHON);
	}
	if (!fits || (ends_call && !interpreter__add_end(walker, end)))
		return python__fail(walker, REASON_DEPTH_LIMIT);
	if (unlikely(walk->classes.is_on))
		return python__search_classes(walker, frame);
	if (layout->code_counter && walker->interpreted.added_words == 2)
		python__add_known_frames(walker);
	if (!walk->frame && walk->one_interpreter)
		return interpreter__end(walker, REASON_NONE);
	return WALK_ON;
}

INLINE int python__step(struct walker *walker)
{
#if READS_DIRECTLY
	int result = WALKS_DIRECTLY ? python__step_directly(walker) : PYTHON_NOT_TAKEN;

	if (likely(result != PYTHON_NOT_TAKEN))
		return result;
#endif
	return python__step_once(walker);
}
