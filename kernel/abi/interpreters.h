/*
 * Interpreters, which keep a stack of their own beside the native one.
 *
 * User space describes an interpreter's file, not its processes. A walk that passes through such a
 * file goes on to that stack, and appends it to the sample; user space then merges the two. The
 * kernel also sends the names of each piece of code, when it first meets it in a process.
 */
#pragma once

#include "kernel/abi/frames.h"

/* A file_entry's `interpreter` is a slot in an array of this size. Slot 0 is never used. */
#define INTERPRETER_SLOTS 256
#define INTERPRETER_LAYOUT_SIZE 208

/* The native frame of the loop, if that jumps to its JIT's code, which then runs in this frame. */
struct loop_frame {
	__u32 pc;   /* the ELF address after such a jump; 0 if there is none */
	__u16 size; /* in bytes, with the return address */
	__u16 has_frame_pointer;
};

struct interpreter {
	__u32 runtime; /* enum runtime_id */
	__u32 serial;  /* differs from that of the slot's earlier users */
	/* A byte of code has the ELF address file offset + shifts[offset >= second_segment]. */
	__u64 second_segment;
	__u64 shifts[2];
	/* If its JIT's frames hold only pushed registers: the ELF address of its code's end. */
	__u64 jit_callers_end;
	struct loop_frame loop_frame;
	__u64 layout[INTERPRETER_LAYOUT_SIZE / 8]; /* the runtime's own struct */
};

/*
 * A sample's last `interpreted_words` are this header, and then, innermost first:
 *
 *	a frame		TYPED_FRAME(runtime, 2, position in the code), the code's key
 *	CALL_END	after the frames that one native call of the interpreter's loop runs
 */
struct interpreted_header {
	__u32 file_id;
	__u8 slot;
	__u8 reason;      /* why the interpreter's stack is cut */
	__u8 passed_root; /* 1 if the native walk is whole, but for one frame too many */
	__u8 unused;
};

#define CALL_END(runtime) TYPED_FRAME(runtime, 1, 0)

/* May end the innermost call, if its frames are already there before or between its loops. */
#define PAUSABLE_CALL_END(runtime) TYPED_FRAME(runtime, 1, 1)

/* Ends a call, unless the native stack has too few for that: then all such are left out. */
#define DOUBTFUL_CALL_END(runtime) TYPED_FRAME(runtime, 1, 2)

/* A piece of code has up to so many parts, such as its name, its file's and its table of lines. */
#define CODE_PARTS 6
#define MAX_CODE_PART_SIZE (256 * 1024)
#define MAX_PIECE_SIZE 2048

#define PIECE_UNREADABLE 1 /* it has no bytes, and its part ends early */
#define PIECE_LAST 2

/* Some bytes of a part. They follow it. One walk sends all of a key's pieces, in order. */
struct piece_record {
	__u8 type; /* RECORD_PIECE */
	__u8 event;
	__u8 part;
	__u8 flags;
	__u32 tid;
	__u64 key;
	__u32 detail; /* the part's; the runtime chooses what it means */
	__u16 sequence;
	__u16 size;
};

_Static_assert(sizeof(struct interpreter) == 256, "a slot's address is a shift away");
_Static_assert(sizeof(struct interpreted_header) == 8, "it takes one word");
