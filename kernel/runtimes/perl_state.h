/* What a walk of Perl's stack keeps between steps. */
#pragma once

#include "kernel/abi/perl.h"
#include "kernel/runtimes/spans.h"

/* Copies of objects. */
enum {
	PERL_CONTEXT_COPY,
	PERL_HEAD_COPY,
	PERL_BODY_COPY
};

/* What the next step does. */
enum perl_phase {
	PERL_FIND_INTERPRETER,
	PERL_SEARCH_THREAD,
	PERL_READ_CONTEXT,
	PERL_ADD_FRAME,
	PERL_SEARCH_OPS,
	PERL_CLIMB_OPS,
	PERL_ADD_SEARCHED_FRAME,
	PERL_MEASURE_FILE,
};

enum perl_ending {
	PERL_CALL_GOES_ON,
	PERL_CALL_ENDS,
	PERL_PAUSABLE_CALL_ENDS,
};

/* See perl_lines.h. */
struct perl_line_search {
	__u64 op;
	/* Stacks of 16 bits an entry: the depths of the COPs in reach, and their lines less `line`.
	 */
	__u64 depths, distances;
	__u32 line;
	__u16 depth;
	bool is_returning; /* the op's children have been visited */
};

struct perl_walk {
	/* Perl has a stack of stacks of contexts. Each is a PERL_SI. */
	__u64 contexts, outer_stack;
	__s32 index, sub_index;
	__u64 statement; /* the COP that the next frame is at; 0 if that is not known */
	__u64 caller;    /* and the one after that */
	union {
		__u32 return_op; /* the low half of where the call in `statement` returns to */
		__u32 enclosure; /* for the innermost frame: see perl__climb_ops */
	};
	__u32 caller_return_op;
	/* Of the last sub. A name is a HEK. */
	__u64 cv, name, stash, named_stash, package;
	__u32 name_hash, package_hash;
	__u8 phase, kind, ending;
	bool is_lexical, is_sorting, passed_compiler;
	__u16 searched;
	struct perl_line_search search;
};

#define PERL_LAYOUT(walker) INTERPRETER_LAYOUT(walker, struct perl_layout)
#define PERL_WALK(walker) INTERPRETER_STATE(walker, struct perl_walk)

#define PERL_CONTEXT(type, offset) OBJECT_FIELD(walker, PERL_CONTEXT_COPY, type, offset)
#define PERL_HEAD(type, offset) OBJECT_FIELD(walker, PERL_HEAD_COPY, type, offset)
#define PERL_BODY(type, offset) OBJECT_FIELD(walker, PERL_BODY_COPY, type, offset)

/* Copies an SV's head, and so many bytes of its body. */
VERIFIED_ONCE int perl__read_value(struct walker *walker, __u64 value, __u64 size)
{
	if (!walker)
		return false;
	object__read(walker, PERL_HEAD_COPY, PERL_SV_ARRAY + 8, value);
	return object__read(walker, PERL_BODY_COPY, size, PERL_HEAD(__u64, PERL_SV_BODY));
}

/* Goes to the top of a PERL_SI, and leaves a copy of it in PERL_BODY_COPY. */
VERIFIED_ONCE int perl__enter_stack(struct walker *walker, __u64 stack)
{
	struct perl_walk *walk;
	bool read;

	if (!walker)
		return false;
	walk = PERL_WALK(walker);
	read = object__read(walker, PERL_BODY_COPY, PERL_SI_TYPE + 4, stack);
	walk->contexts = PERL_BODY(__u64, PERL_SI_CONTEXTS);
	walk->outer_stack = PERL_BODY(__u64, PERL_SI_PREVIOUS);
	walk->index = PERL_BODY(__s32, PERL_SI_TOP);
	walk->sub_index = PERL_BODY(__s32, PERL_SI_TOP_SUB);
	walk->is_sorting = PERL_BODY(__s32, PERL_SI_TYPE) == PERL_SI_SORT;
	return read;
}
