/* Ruby's own stack: finds the running fiber's context, and goes through its control frames. */
#pragma once

#include "kernel/runtimes/ruby_lines.h"
#include "kernel/runtimes/ruby_objects.h"
#include "kernel/runtimes/ruby_yjit.h"
#include "kernel/runtimes/thread_locals.h"

/* A frame's environment points at the last of these three words. */
#define RUBY_ENVIRONMENT_METHOD 0
#define RUBY_ENVIRONMENT_OUTER 8
#define RUBY_ENVIRONMENT_FLAGS 16

#define RUBY_FLAG_IS_SET 0x1
#define RUBY_FLAG_LOCAL 0x2   /* it is a method's, not a block's */
#define RUBY_FLAG_FINISH 0x20 /* rb_vm_exec was called for this frame */
#define RUBY_FLAG_NO_ISEQ 0x80
#define RUBY_MAGIC_MASK 0x7fff0001
#define RUBY_MAGIC_C_FUNCTION 0x55550001
#define RUBY_MAGIC_DUMMY 0x79990001

#define RUBY_NO_POSITION 0xffffffff

#define MOST_RUBY_NESTED_BLOCKS 1024
#define MOST_RUBY_STACK_WORDS (1ULL << 29)

/* What the next call does. */
enum ruby_stage {
	RUBY_FIND_LOCALS,
	RUBY_FIND_CONTEXT,
	RUBY_SKIP_STALE_FRAME,
	RUBY_READ_FRAME,
	RUBY_FIND_METHOD,
	RUBY_ADD_ISEQ,
	RUBY_ADD_C_FUNCTION,
};

struct ruby_walk {
	__u64 frame, frames_end;
	union {
		__u64 locals;
		__u64 environment; /* the next one to look for a method in */
		__u64 id;          /* of a C function */
	};
	/* These parts of code stay set from one frame to the next. */
	__u64 owner, owner_digest;
	__u64 path, path_digest;
	/* Of this frame, once they are read. A recursion's next frame has the same. */
	__u64 iseq, method, key;
	struct ruby_lines lines;
	__u32 line, line_position; /* the last that was looked up in them */
	__u32 instructions, size;
	__u32 pc; /* like `instructions`, the low half */
	__u16 tries;
	__u8 stage;
	bool is_caller : 1, ends_call : 1, lacks_pc : 1, doubts_pc : 1;
};

/* For each slot, which word of the thread-local variables has the context. */
static __u16 ruby_context_words[INTERPRETER_SLOTS];

#define RUBY_WALK(walker) INTERPRETER_STATE(walker, struct ruby_walk)

INLINE int ruby__fail(struct walker *walker)
{
	return interpreter__end(walker, walker->interpreted.faulted ? REASON_UNREADABLE_STACK
								    : REASON_BAD_FRAME);
}

VERIFIED_ONCE int ruby__find_locals(struct walker *walker)
{
	if (!walker)
		return WALK_DONE;
	RUBY_WALK(walker)->locals = thread_locals__block(&RUBY_LAYOUT(walker)->locals, walker);
	RUBY_WALK(walker)->stage = RUBY_FIND_CONTEXT;
	return walker->interpreted.faulted ? interpreter__end(walker, REASON_MISSING_FRAMES)
					   : WALK_ON;
}

/* Of the record that was just read. The first test tells a context from its thread. */
INLINE bool ruby__is_context(struct walker *walker, const struct ruby_layout *layout, __u64 address)
{
	__u64 stack = RUBY_RECORD_FIELD(__u64, context_stack);
	__u64 words = RUBY_RECORD_FIELD(__u64, context_stack_size);
	__u64 thread = RUBY_RECORD_FIELD(__u64, context_thread);

	return words <= MOST_RUBY_STACK_WORDS &&
	       RUBY_RECORD_FIELD(__u64, context_frame) - stack <= 8 * words &&
	       ruby__word(walker, thread + layout->thread_context) == address;
}

/*
 * An M:N thread begins like a fiber, with a return address of zero. But the call in its first
 * function could return, so only the top of its stack shows that the native walk is whole. On arm64
 * since 3.3, the first function of either "returns" to its own start, which the walk has recorded.
 */
INLINE void ruby__accept_native_root(struct walker *walker, __u64 stack_top)
{
	__u8 reason = walker->record.reason;

	if (walker->frame.value[UNWIND_SP] != (stack_top & ~15ULL) || walker->frame.after_gap)
		return;
	if (reason == REASON_NO_MAPPING && !walker->frame.pc)
		walker->record.reason = REASON_NONE;
#ifdef UNWIND_LINK_REGISTER
	walker->interpreted.header.passed_root = reason == REASON_NO_UNWIND_INFO ||
						 reason == REASON_UNSUPPORTED_RULE ||
						 reason == REASON_BAD_FRAME;
#endif
}

/* A fiber becomes the current one before its native stack does. */
INLINE int ruby__enter_context(struct walker *walker, const struct ruby_layout *layout,
			       struct ruby_walk *walk, __u64 context)
{
	if (RUBY_RECORD_FIELD(__u64, context_machine_start) - walker->registers.sp >
	    RUBY_RECORD_FIELD(__u64, context_machine_size))
		return interpreter__end(walker, REASON_MISSING_FRAMES);
	ruby__accept_native_root(walker, RUBY_RECORD_FIELD(__u64, context_machine_start));
	walk->frame = RUBY_RECORD_FIELD(__u64, context_frame);
	walk->frames_end = RUBY_RECORD_FIELD(__u64, context_stack) +
			   8 * RUBY_RECORD_FIELD(__u64, context_stack_size);
	walk->stage = layout->has_stale_frames && yjit__may_be_running(walker, context)
			      ? RUBY_SKIP_STALE_FRAME
			      : RUBY_READ_FRAME;
	walk->tries = 0;
	/* No object has this address. */
	walk->owner = walk->path = 1;
	return WALK_ON;
}

/*
 * Since 3.3 no symbol says where ruby_current_ec is. It is the one thread-local variable that
 * leads to a context whose thread leads back to it.
 */
VERIFIED_ONCE int ruby__find_context(struct walker *walker)
{
	const struct ruby_layout *layout;
	struct ruby_walk *walk;
	__u64 context;
	__u16 *hint, word;

	if (!walker)
		return WALK_DONE;
	layout = RUBY_LAYOUT(walker);
	walk = RUBY_WALK(walker);
	if (walk->tries > layout->locals.words)
		return interpreter__end(walker, REASON_MISSING_FRAMES);
	hint = &ruby_context_words[walker->interpreted.header.slot];
	word = walk->tries ? walk->tries - 1 : *hint;
	walk->tries++;
	context = ruby__word(walker, walk->locals + 8ULL * word);
	if (!context ||
	    !object__read(walker, RUBY_RECORD, layout->context_machine_size + 8, context) ||
	    !ruby__is_context(walker, layout, context)) {
		interpreter__excuse_faults(walker);
		return WALK_ON;
	}
	if (*hint != word)
		*hint = word;
	return ruby__enter_context(walker, layout, walk, context);
}

VERIFIED_ONCE int ruby__skip_stale_frame(struct walker *walker)
{
	struct ruby_walk *walk;
	enum yjit_sign sign;

	if (!walker)
		return WALK_DONE;
	walk = RUBY_WALK(walker);
	sign = yjit__look(walker, walk->tries);
	walk->tries += YJIT_BYTES_PER_LOOK;
	if (sign == YJIT_FRAME_IS_STALE)
		walk->frame += RUBY_LAYOUT(walker)->frame_size;
	if (sign != YJIT_NO_SIGN || walk->tries >= YJIT_LONGEST_FILLING)
		walk->stage = RUBY_READ_FRAME;
	return WALK_ON;
}

/* Takes the method of the environment that was just read, or else moves on to the outer one. */
VERIFIED_ONCE int ruby__meet_environment(struct walker *walker)
{
	const struct ruby_layout *layout;
	struct ruby_walk *walk;
	__u64 method, flags, definition, owner = 0;
	__u32 type;

	if (!walker)
		return WALK_DONE;
	layout = RUBY_LAYOUT(walker);
	walk = RUBY_WALK(walker);
	method = RUBY_OBJECT_WORD(RUBY_ENVIRONMENT_METHOD);
	flags = RUBY_OBJECT_WORD(RUBY_ENVIRONMENT_FLAGS);
	walk->environment = RUBY_OBJECT_WORD(RUBY_ENVIRONMENT_OUTER) & ~3ULL;
	type = method ? ruby__read_object(walker, method) & RUBY_IMEMO_MASK : 0;
	if (type == RUBY_IMEMO_SVAR) {
		method = RUBY_OBJECT_WORD(RUBY_SVAR_METHOD);
		type = method ? ruby__read_object(walker, method) & RUBY_IMEMO_MASK : 0;
	}
	if (walker->interpreted.faulted || !(flags & RUBY_FLAG_IS_SET) ||
	    (method && (type & RUBY_TYPE_MASK) != (RUBY_IMEMO_METHOD & RUBY_TYPE_MASK)))
		return ruby__fail(walker);
	if (type == RUBY_IMEMO_METHOD) {
		definition = RUBY_OBJECT_WORD(layout->method_definition);
		if (layout->class_path)
			owner = RUBY_OBJECT_WORD(layout->method_owner);
		if (!walk->iseq)
			walk->id = ruby__word(walker, definition + layout->definition_id);
	} else if (!walk->iseq) {
		return ruby__fail(walker);
	} else if (!(flags & RUBY_FLAG_LOCAL)) {
		walk->stage = RUBY_FIND_METHOD;
		return WALK_ON;
	}
	if (owner != walk->owner) {
		if (!ruby__set_owner(walker, layout, owner))
			return ruby__fail(walker);
		walk->owner = owner;
		walk->owner_digest = walker->interpreted.digest;
	}
	walk->stage = walk->iseq ? RUBY_ADD_ISEQ : RUBY_ADD_C_FUNCTION;
	return walker->interpreted.faulted ? ruby__fail(walker) : WALK_ON;
}

INLINE bool ruby__read_environment(struct walker *walker, __u64 environment)
{
	return span__read(walker, RUBY_OBJECT, RUBY_ENVIRONMENT_FLAGS + 8,
			  environment - RUBY_ENVIRONMENT_FLAGS);
}

/* Like ruby__read_frame, it returns WALK_UNSURE for ruby__meet_environment to go on. */
VERIFIED_ONCE int ruby__find_method(struct walker *walker)
{
	if (!walker)
		return WALK_DONE;
	if (++RUBY_WALK(walker)->tries > MOST_RUBY_NESTED_BLOCKS ||
	    !ruby__read_environment(walker, RUBY_WALK(walker)->environment))
		return ruby__fail(walker);
	return WALK_UNSURE;
}

/* A call's first frame is pushed before rb_vm_exec is called for it. */
INLINE bool ruby__end_call(struct walker *walker, __u32 position)
{
	__u64 *words = interpreter__next_words(walker);

	if (!words)
		return false;
	*words = !position && walker->interpreted.depth == 1 ? PAUSABLE_CALL_END(RUNTIME_RUBY)
							     : CALL_END(RUNTIME_RUBY);
	walker->interpreted.added_words++;
	return true;
}

/* Adds the frame whose key is known. */
VERIFIED_ONCE int ruby__add_frame(struct walker *walker)
{
	struct ruby_walk *walk;
	__u32 position;

	if (!walker)
		return WALK_DONE;
	walk = RUBY_WALK(walker);
	walk->stage = RUBY_READ_FRAME;
	position = (walk->pc - walk->instructions) / 8;
	if (walk->doubts_pc && position > walk->size)
		walk->lacks_pc = true;
	if (walk->lacks_pc)
		position = RUBY_NO_POSITION;
	else if (position > walk->size)
		return ruby__fail(walker);
	if (position != walk->line_position) {
		walk->line = walk->lacks_pc ? 0 : ruby__line(walker, &walk->lines, position);
		walk->line_position = position;
		interpreter__excuse_faults(walker);
	}
	if (!interpreter__add_frame(walker, RUNTIME_RUBY, walk->key, walk->line) ||
	    (walk->ends_call && !ruby__end_call(walker, position)))
		return interpreter__end(walker, REASON_DEPTH_LIMIT);
	return WALK_ON;
}

/* Of the frame and the environment that were just read. */
INLINE int ruby__meet_iseq(struct walker *walker, const struct ruby_layout *layout,
			   struct ruby_walk *walk, __u64 flags)
{
	__u64 iseq = RUBY_RECORD_FIELD(__u64, frame_iseq);
	__u64 method = RUBY_OBJECT_WORD(RUBY_ENVIRONMENT_METHOD);

	if (!iseq)
		return ruby__fail(walker);
	walk->pc = RUBY_RECORD_FIELD(__u32, frame_pc);
	walk->ends_call = flags & RUBY_FLAG_FINISH;
	if (iseq == walk->iseq && method == walk->method && (flags & RUBY_FLAG_LOCAL))
		return ruby__add_frame(walker);
	walk->iseq = iseq;
	walk->method = method;
	if (layout->class_path)
		return WALK_UNSURE;
	code__set_part(walker, RUBY_OWNER, 1, 0, 0);
	walk->stage = RUBY_ADD_ISEQ;
	return WALK_ON;
}

/* Its callers follow it, up to the end of the stack. */
INLINE void ruby__copy_frame(struct walker *walker, const struct ruby_walk *walk, __u64 size)
{
	__u64 frame = walk->frame, last = frame | (SMALLEST_PAGE - 1);

	if (!span__has(&walker->interpreted.spans[RUBY_RECORD], frame))
		span__move(walker, RUBY_RECORD, frame,
			   last < walk->frames_end - size ? last : walk->frames_end - size, size);
	span__read(walker, RUBY_RECORD, size, frame);
}

/* Like Ruby's backtraces, it leaves out blocks written in C, and frames that run nothing. */
VERIFIED_ONCE int ruby__read_frame(struct walker *walker)
{
	const struct ruby_layout *layout;
	struct ruby_walk *walk;
	__u64 flags;

	if (!walker)
		return WALK_DONE;
	layout = RUBY_LAYOUT(walker);
	walk = RUBY_WALK(walker);
	if (walk->frame >= walk->frames_end)
		return interpreter__end(walker, walk->frame == walk->frames_end ? REASON_NONE
										: REASON_BAD_FRAME);
	ruby__copy_frame(walker, walk, layout->frame_size);
	ruby__read_environment(walker, RUBY_RECORD_FIELD(__u64, frame_environment));
	flags = RUBY_OBJECT_WORD(RUBY_ENVIRONMENT_FLAGS);
	if (!(flags & RUBY_FLAG_IS_SET))
		return ruby__fail(walker);
	walk->frame += layout->frame_size;
	walk->tries = 0;
	/* YJIT's code writes its pc only before a call. */
	walk->lacks_pc = !walk->is_caller && RUBY_RECORD_FIELD(__u64, frame_jit_return);
	/* So does ZJIT's, with no such sign. User space hides the line of a pc that fits. */
	walk->doubts_pc = !walk->is_caller && layout->has_stale_pcs &&
			  (walker->record.flags & SAMPLE_TYPED_FRAMES);
	walk->is_caller = true;
	if ((flags & RUBY_MAGIC_MASK) == RUBY_MAGIC_C_FUNCTION) {
		walk->iseq = 0;
		return layout->names ? WALK_UNSURE : WALK_ON;
	}
	if ((flags & RUBY_MAGIC_MASK) == RUBY_MAGIC_DUMMY || (flags & RUBY_FLAG_NO_ISEQ) ||
	    !(RUBY_RECORD_FIELD(__u64, frame_pc) || walk->lacks_pc || walk->doubts_pc))
		return WALK_ON;
	return ruby__meet_iseq(walker, layout, walk, flags);
}

/* Sets the parts of the body that was just read. Leaves their key in interpreted.digest. */
INLINE bool ruby__set_parts(struct walker *walker, const struct ruby_layout *layout,
			    struct ruby_walk *walk)
{
	__u64 key, path = RUBY_RECORD_FIELD(__u64, body_path);
	__u32 first_line;

	if (path != walk->path) {
		if (!ruby__set_path(walker, path))
			return false;
		walk->path = path;
		walk->path_digest = walker->interpreted.digest;
	}
	if (!ruby__set_string(walker, RUBY_LABEL, RUBY_RECORD_FIELD(__u64, body_label),
			      RUBY_RECORD_FIELD(__u8, body_type)))
		return false;
	first_line = RUBY_RECORD_FIELD(__u32, body_first_line) >> layout->first_line_shift % 2;
	walker->interpreted.sending.parts[RUBY_PATH].detail = first_line;
	key = key__mix(key__mix(key__begin(walker), first_line), walker->interpreted.digest);
	walker->interpreted.digest = key__mix(key__mix(key, walk->path_digest), walk->owner_digest);
	return !walker->interpreted.faulted;
}

VERIFIED_ONCE int ruby__add_iseq(struct walker *walker)
{
	const struct ruby_layout *layout;
	struct ruby_walk *walk;

	if (!walker)
		return WALK_DONE;
	layout = RUBY_LAYOUT(walker);
	walk = RUBY_WALK(walker);
	if ((ruby__read_object(walker, walk->iseq) & RUBY_IMEMO_MASK) != RUBY_IMEMO_ISEQ ||
	    !object__read(walker, RUBY_RECORD, layout->body_ranks + 8,
			  RUBY_OBJECT_WORD(layout->iseq_body)) ||
	    !ruby__set_parts(walker, layout, walk))
		return ruby__fail(walker);
	walk->key = walker->interpreted.digest | 1ULL << 63;
	walk->instructions = RUBY_RECORD_FIELD(__u32, body_instructions);
	walk->size = RUBY_RECORD_FIELD(__u32, body_size);
	walk->lines.entries = RUBY_RECORD_FIELD(__u64, body_lines);
	walk->lines.ranks = RUBY_RECORD_FIELD(__u64, body_ranks);
	walk->lines.count = RUBY_RECORD_FIELD(__u32, body_line_count);
	walk->line = 0;
	walk->line_position = RUBY_NO_POSITION;
	if (unlikely(!code__is_described(walker, walk->key)))
		code__describe(walker, walk->key, RUBY_PARTS);
	return ruby__add_frame(walker);
}

/* The ID of a method's name is never used again. */
VERIFIED_ONCE int ruby__add_c_function(struct walker *walker)
{
	struct ruby_walk *walk;
	__u64 key;

	if (!walker)
		return WALK_DONE;
	walk = RUBY_WALK(walker);
	key = key__mix(key__mix(key__begin(walker), walk->id), walk->owner_digest) | 1ULL << 63;
	if (unlikely(!code__is_described(walker, key))) {
		if (!ruby__set_name_of_id(walker, walk->id))
			code__set_part(walker, RUBY_LABEL, 0, 0, 0);
		code__describe(walker, key, RUBY_OWNER + 1);
		interpreter__excuse_faults(walker);
	}
	walk->key = key;
	walk->lacks_pc = true;
	walk->ends_call = false;
	return ruby__add_frame(walker);
}

VERIFIED_ONCE int ruby__step(struct walker *walker)
{
	int next;

	if (!walker)
		return WALK_DONE;
	switch (RUBY_WALK(walker)->stage) {
	case RUBY_READ_FRAME:
		next = ruby__read_frame(walker);
		break;
	case RUBY_FIND_METHOD:
		next = ruby__find_method(walker);
		break;
	case RUBY_ADD_ISEQ:
		return ruby__add_iseq(walker);
	case RUBY_ADD_C_FUNCTION:
		return ruby__add_c_function(walker);
	case RUBY_SKIP_STALE_FRAME:
		return ruby__skip_stale_frame(walker);
	case RUBY_FIND_CONTEXT:
		return ruby__find_context(walker);
	default:
		return ruby__find_locals(walker);
	}
	return next == WALK_UNSURE ? ruby__meet_environment(walker) : next;
}
