/* CPython's own stack: follows a thread's frames, and describes their code. */
#pragma once

#include "kernel/runtimes/python_threads.h"

#define LONGEST_PYTHON_NAME 4096
#define USUAL_PYTHON_LINES 320

/* Since 3.11, a frame's position before its first instruction. */
#define PYTHON_NOT_BEGUN ((__u32)-2)

/* In 3.11. */
#define PYTHON_YIELD_VALUE 86
#define PYTHON_OWNED_BY_GENERATOR 1

/* Mixes a str or bytes object into interpreted.digest. Both have their size in one place. */
VERIFIED_ONCE int python__digest(struct walker *walker, __u64 object, __u64 data, __u64 usual_size)
{
	const struct python_layout *layout;
	__u64 size, head;
	__u32 state;

	if (!walker)
		return 0;
	layout = PYTHON_LAYOUT(walker);
	head = object__read_with_data(walker, PYTHON_STRING, object, data, usual_size);
	size = OBJECT_FIELD(walker, PYTHON_STRING, __u64, layout->bytes_size);
	state = OBJECT_FIELD(walker, PYTHON_STRING, __u32, layout->string_state) >>
		layout->string_kind_bit % 32;
	if (data == layout->string_ascii_data && (state & 24) != 24) {
		size *= state & 7;
		data = layout->string_other_data;
	}
	if (size <= head && data + size <= head)
		object__digest(walker, PYTHON_STRING, data, size);
	else
		object__digest_all(walker, object + data, size);
	return 0;
}

#define PYTHON_CODE_FIELD(type, field) OBJECT_FIELD(walker, PYTHON_CODE, type, layout->field)

/*
 * Each code object has a number since 3.12, and since 3.13 each interpreter counts by itself.
 * Only contents tell code apart before that, if numbers may be used again, or once all are 0.
 */
INLINE __u64 python__key(struct walker *walker, const struct python_layout *layout,
			 struct python_walk *walk)
{
	__u64 file = PYTHON_CODE_FIELD(__u64, code_file);
	__u64 key = key__mix(key__begin(walker), walk->code);
	__u32 version = layout->code_version ? PYTHON_CODE_FIELD(__u32, code_version) : 0;

	key = key__mix(key, PYTHON_CODE_FIELD(__u32, code_first_line) + (file << 16));
	key = key__mix(key, PYTHON_CODE_FIELD(__u64, code_name) +
				    (PYTHON_CODE_FIELD(__u64, code_lines) << 16));
	if (version)
		key = key__mix(key, version + (walk->interpreter_id << 32));
	if (version && !layout->may_restart)
		return key;
	if (file != walk->file) {
		walker->interpreted.digest = 0;
		python__digest(walker, file, layout->string_ascii_data, USUAL_PATH);
		walk->file = file;
		walk->file_digest = walker->interpreted.digest;
	}
	walker->interpreted.digest = key ^ walk->file_digest;
	python__digest(walker, PYTHON_CODE_FIELD(__u64, code_name), layout->string_ascii_data,
		       USUAL_NAME);
	python__digest(walker, PYTHON_CODE_FIELD(__u64, code_lines), layout->bytes_data,
		       USUAL_PYTHON_LINES);
	return walker->interpreted.digest;
}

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
	__u64 name;

	if (python_known__recall(walker, walk))
		return true;
	if (!object__read(walker, PYTHON_CODE, layout->code_size, walk->code))
		return false;
	name = PYTHON_CODE_FIELD(__u64, code_name);
	walk->code_bytes = layout->minor >= 11 ? 2 * PYTHON_CODE_FIELD(__u64, bytes_size) : 0;
	/* Since 3.13 a frame of _Py_InitCleanup lies under a specialized call of __init__. */
	walk->key = 0;
	if (unlikely(name == PYTHON_CODE_FIELD(__u64, code_file) &&
		     !PYTHON_CODE_FIELD(__u32, code_first_line)))
		return name != 0;
	walk->key = python__key(walker, layout, walk) | 1ULL << 63;
	if (unlikely(!code__is_described(walker, walk->key)))
		python__describe(walker);
	else if (code__has_tag(walk->key, code__tag(walk->key)))
		python_known__note(walker, PYTHON_CODE_FIELD(__u32, code_version));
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
	if (layout->minor <= 9)
		return PYTHON_FRAME_FIELD(__u64, frame_stack_top);
	if (PYTHON_FRAME_FIELD(__s32, frame_stack_top) < 0)
		return false;
	return layout->minor == 10 ||
	       (PYTHON_FRAME_FIELD(__u8, frame_owner + 1) == PYTHON_OWNED_BY_GENERATOR &&
		(__u8)interpreter__word(walker, PYTHON_FRAME_FIELD(__u64, frame_instruction)) ==
			PYTHON_YIELD_VALUE);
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
VERIFIED_ONCE int python__step(struct walker *walker)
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
