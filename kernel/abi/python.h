/* Where one build of CPython keeps what the walk reads. */
#pragma once

#include "kernel/abi/interpreters.h"

/*
 * Offsets in bytes, by the struct that their name begins with. Before 3.11 a frame is a
 * PyFrameObject, and then a _PyInterpreterFrame. What a version lacks is 0.
 */
#define FOR_EACH_PYTHON_OFFSET(X)                                                                 \
	X(runtime_interpreters)                                                                   \
	X(interpreter_next)                                                                       \
	X(interpreter_id)                                                                         \
	X(interpreter_threads)                                                                    \
	X(interpreter_main_thread) /* since 3.13 */                                               \
	X(thread_next)                                                                            \
	X(thread_interpreter)                                                                     \
	X(thread_id)                                                                              \
	X(thread_frame) /* in 3.11 and 3.12, a pointer to the _PyCFrame that has it */            \
	X(cframe_frame)                                                                           \
	X(frame_previous)                                                                         \
	X(frame_code)                                                                             \
	X(frame_instruction) /* an index before 3.11, and then an address */                      \
	X(frame_owner)       /* is_entry in 3.11 */                                               \
	X(entry_owner)     /* not an offset: the least owner of a frame that only marks a call */ \
	X(frame_stack_top) /* before 3.13; it is NULL or -1 while a loop runs the frame */        \
	X(frame_copy)      /* free-threaded: which of the code's copies the thread runs */        \
	X(code_copies)                                                                            \
	X(code_file)                                                                              \
	X(code_name)                                                                              \
	X(code_first_line)                                                                        \
	X(code_lines)                                                                             \
	X(code_instructions)                                                                      \
	X(code_version)                                                                           \
	X(frame_locals) /* this and the next eight only before 3.11, to find a method's class */  \
	X(code_arguments)                                                                         \
	X(code_locals)                                                                            \
	X(code_cell_arguments)                                                                    \
	X(type_flags)                                                                             \
	X(type_order)                                                                             \
	X(type_dict)                                                                              \
	X(function_code)                                                                          \
	X(function_name)                                                                          \
	X(string_state)                                                                           \
	X(string_kind_bit) /* not an offset: `compact` and `ascii` follow its three bits */       \
	X(string_length)                                                                          \
	X(string_ascii_data)                                                                      \
	X(string_other_data)                                                                      \
	X(bytes_size)                                                                             \
	X(bytes_data)

/*
 * In 3.11 and 3.12, the loop begins by making a _PyCFrame on its stack the thread's current one,
 * and compilers do that before they fill it in. For these instructions the outer one is the truth.
 */
struct python_entry {
	__u64 start; /* an ELF address */
	__u16 size;
	__u16 in_register; /* for so many bytes from `start`, its address is in previous_register */
	__u8 previous_register;
	__u8 is_saved; /* and after those, at sp + saved_at */
	__u8 unused[2];
	__s64 saved_at;
};

/*
 * In 3.11 and 3.12 the loop calls a function by linking a new frame to its caller and making it the
 * current one. Compilers may swap the two stores, and between them the link is that of the last
 * frame at this address. No branch lies between them, so the register to be stored is the truth.
 */
struct python_late_link {
	__u32 store;    /* the ELF address of the link's store; 0 in unused entries */
	__u8 late_for;  /* for so many bytes before it, the frame may be the current one */
	__u8 known_for; /* and for so many, caller_register has its value */
	__u8 frame_register, caller_register;
};

#define PYTHON_LATE_LINKS 10

/* A layout with a code_counter has these offsets. */
#define PYTHON_FRAME_CODE 0
#define PYTHON_FRAME_PREVIOUS 8
#define PYTHON_FRAME_INSTRUCTION 56

struct python_layout {
	__u64 runtime; /* the ELF address of _PyRuntime */
	struct python_entry entry;
	struct python_late_link late_links[PYTHON_LATE_LINKS];
	__s32 code_counter; /* where code objects' numbers come from, less `runtime`; or 0 */
	__u8 minor;
	__u8 may_restart;            /* whether that counter may start over in a process */
	__u16 frame_size, code_size; /* up to the end of the last field that is read */
#define X(name) __u16 name;
	FOR_EACH_PYTHON_OFFSET(X)
#undef X
};

/* A frame's position is the offset of its instruction in bytes; negative before the first. */
enum python_part {
	PYTHON_NAME,  /* its detail is the size of a character */
	PYTHON_FILE,  /* the same */
	PYTHON_LINES, /* its detail is PYTHON_LINES_DETAIL */
	PYTHON_PARTS,
};

#define PYTHON_LINE_BITS 27
#define PYTHON_LINES_DETAIL(minor, first_line) \
	((__u32)(minor) << PYTHON_LINE_BITS | ((first_line) >> PYTHON_LINE_BITS ? 0 : (first_line)))

_Static_assert(sizeof(struct python_layout) <= INTERPRETER_LAYOUT_SIZE, "it fits a slot");
