/* Where one build of PHP keeps what the walk reads. */
#pragma once

#include "kernel/abi/interpreters.h"
#include "kernel/abi/thread_locals.h"

/* What is the same from 8.0 to 8.5: offsets by the struct that their name begins with, and flags.
 */
#define FOR_EACH_PHP_CONSTANT(X)      \
	X(GLOBALS_BAILOUT, 416)       \
	X(FRAME_OP, 0)                \
	X(FRAME_GENERATOR, 16)        \
	X(FRAME_FUNCTION, 24)         \
	X(FRAME_THIS, 32)             \
	X(FRAME_FLAGS, 40)            \
	X(FRAME_PREVIOUS, 48)         \
	X(FUNCTION_TYPE, 0)           \
	X(FUNCTION_NAME, 8)           \
	X(FUNCTION_CLASS, 16)         \
	X(CLASS_NAME, 8)              \
	X(STRING_HASH, 8)             \
	X(STRING_LENGTH, 16)          \
	X(STRING_DATA, 24)            \
	X(OP_LINE, 24)                \
	X(OP_CODE, 28)                \
	X(OP_SIZE, 32)                \
	X(GENERATOR_FRAME, 56)        \
	X(GENERATOR_PARENT, 152)      \
	X(GENERATOR_CHILD_COUNT, 160) \
	X(TYPE_INTERNAL, 1)           \
	X(TYPE_USER, 2)               \
	X(TYPE_EVAL, 4)               \
	X(CALL_TOP, 1 << 17)          \
	X(CALL_GENERATOR, 1 << 24)    \
	X(GENERATOR_RUNNING, 1)       \
	X(CODE_YIELD_FROM, 166)

enum {
#define X(name, value) PHP_##name = (value),
	FOR_EACH_PHP_CONSTANT(X)
#undef X
};

/* The offsets that differ between versions. A function here is a zend_op_array. */
#define FOR_EACH_PHP_OFFSET(X)   \
	X(globals_frame)         \
	X(function_op_count)     \
	X(function_ops)          \
	X(function_file)         \
	X(function_first_line)   \
	X(generator_child)       \
	X(generator_placeholder) \
	X(generator_flags)

/* TSRM's tsrm_tls_entry, which no header has. A thread's globals follow it. */
#define PHP_ENTRY_STORAGE 0
#define PHP_ENTRY_THREAD 16

#define MOST_PHP_LOCAL_WORDS 2048

/* A program that uses a library's variable may have its own copy, which the library then uses. */
struct php_variable {
	__u64 address; /* in the ELF file */
	__u8 is_slot;  /* that is of a word in which the loader puts the variable's address */
};

struct php_layout {
	struct php_variable globals; /* executor_globals, unless the build is thread-safe */
	struct php_variable globals_id, globals_offset; /* if it is */
	struct thread_locals locals;                    /* without words unless it is */
	/* ELF addresses */
	__u64 pass_function;             /* the constructor of a class that has none */
	__u64 switch_start, switch_size; /* zend_fiber_switch_context; 0 without fibers */
#define X(name) __u16 name;
	FOR_EACH_PHP_OFFSET(X)
#undef X
};

/*
 * A frame's position is its line, or 0. With 0 and no native loop it has not begun, so this stands
 * for no line where the JIT's code may have taken the loop's place.
 */
#define PHP_IN_JIT (-1)

enum php_part {
	PHP_NAME,  /* empty for a file's own code */
	PHP_CLASS, /* may be empty */
	PHP_FILE,  /* empty for an internal function; its detail is the function's first line */
	PHP_PARTS,
};

_Static_assert(sizeof(struct php_layout) <= INTERPRETER_LAYOUT_SIZE, "it fits a slot");
