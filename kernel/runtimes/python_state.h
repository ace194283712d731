/* What a walk of CPython's stack keeps from one step to the next. */
#pragma once

#include "kernel/runtimes/python_classes.h"
#include "kernel/runtimes/spans.h"

/* Copies of objects. */
enum {
	PYTHON_FRAME,
	PYTHON_CODE,
	PYTHON_STRING
};

struct python_walk {
	__u64 interpreter; /* the next one to search */
	__u64 thread;      /* the next one to look at */
	__u64 frame;
	__u64 code, key; /* of the last frame */
	__u64 file, file_digest;
	__u64 first_key; /* key__begin */
	__u64 code_bytes;
	__u64 interpreter_id;
	__u64 main_interpreter; /* until python_known__note has looked at it */
	__u64 entry;            /* the last frame that marks a call, which is on the native stack */
	__u64 stamp;            /* see python_known.h */
	__u32 threads_seen;
	__u32 next_version; /* that of the next code object; 0 if the stamp is for this walk only */
	bool begun, found, one_interpreter;
	bool recalls; /* whether direct steps use python_known.h, which pays only for costly keys */
	struct python_class_search classes;
};

#define PYTHON_WALK(walker) INTERPRETER_STATE(walker, struct python_walk)

/* In 3.11. */
#define PYTHON_OWNED_BY_GENERATOR 1

/* Before 3.12, for a call's first frame. A loop that runs a frame has not saved its stack's top. */
INLINE bool python__may_be_suspended(const struct python_layout *layout, __u64 stack_top,
				     __u8 owner)
{
	if (layout->minor <= 9)
		return stack_top;
	return (__s32)stack_top >= 0 && (layout->minor == 10 || owner == PYTHON_OWNED_BY_GENERATOR);
}
