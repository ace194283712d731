/* Where one build of Ruby (MRI) keeps what the walk reads. */
#pragma once

#include "kernel/abi/interpreters.h"
#include "kernel/abi/thread_locals.h"

/*
 * Offsets in bytes, by the struct that their name begins with: a context is an
 * rb_execution_context_t, a body an rb_iseq_constant_body, a method an rb_callable_method_entry_t.
 * Those of a class are 0 before 3.4, whose backtraces are the first to name classes.
 */
#define FOR_EACH_RUBY_OFFSET(X)                                                     \
	X(context_stack)                                                            \
	X(context_stack_size)                                                       \
	X(context_frame)                                                            \
	X(context_thread)                                                           \
	X(context_machine_start)                                                    \
	X(context_machine_size)                                                     \
	X(thread_context)                                                           \
	X(frame_size)                                                               \
	X(frame_pc)                                                                 \
	X(frame_iseq)                                                               \
	X(frame_environment)                                                        \
	X(frame_jit_return)                                                         \
	X(iseq_body)                                                                \
	X(body_type)                                                                \
	X(body_size)                                                                \
	X(body_instructions)                                                        \
	X(body_path)                                                                \
	X(body_label)                                                               \
	X(body_first_line)                                                          \
	X(body_lines)                                                               \
	X(body_line_count)                                                          \
	X(body_ranks)                                                               \
	X(method_definition)                                                        \
	X(method_owner)                                                             \
	X(definition_id)                                                            \
	X(string_length)                                                            \
	X(string_pointer)                                                           \
	X(string_embedded) /* if it is string_length, the flags have that length */ \
	X(class_attached)                                                           \
	X(class_is_permanent)                                                       \
	X(class_path)

struct ruby_layout {
	struct thread_locals locals; /* one of them points to the running context */
	__u64 names; /* the ELF address of ruby_global_symbols.ids; 0 leaves out C functions */
	__u8 first_line_shift; /* 1 if that is a tagged integer */
	__u8 has_stale_frames; /* see kernel/runtimes/ruby_yjit.h */
	__u8 has_stale_pcs;    /* ZJIT leaves an earlier frame's until the first call */
#define X(name) __u16 name;
	FOR_EACH_RUBY_OFFSET(X)
#undef X
};

/* A C function has only the first two. A frame's position is its line, or 0. */
enum ruby_part {
	RUBY_LABEL, /* its detail is the iseq's type, or RUBY_IS_C_FUNCTION */
	RUBY_OWNER, /* its detail is '#', '.' for a singleton method, or 0 if it has no name */
	RUBY_PATH,  /* its detail is the first line */
	RUBY_PARTS,
};

#define RUBY_IS_MAIN 7
#define RUBY_IS_C_FUNCTION 0x100

_Static_assert(sizeof(struct ruby_layout) <= INTERPRETER_LAYOUT_SIZE, "it fits a slot");
