/* The described interpreters, and what a walker keeps while it goes through the stack of one. */
#pragma once

#include "kernel/maps.h"

#define INTERPRETER_STATE_WORDS 19
#define WORDS_PER_STEP 4
#define WORDS_PER_RUN FRAMES_PER_RUN
#define SPANS 2
#define DIRECT_TABLES 16
#define DIRECT_PAGES 64
#define LARGEST_SPAN_FRAME 88

/* Both architectures allow it, but clang would write BPF that goes a byte at a time. */
#ifdef __bpf__
typedef __u64 unaligned_word;
#else
typedef __u64 unaligned_word __attribute__((aligned(1)));
#endif

/* User space fills a slot before a file's entry names it. */
struct interpreter interpreters[INTERPRETER_SLOTS];

struct code_part_place {
	__u64 address;
	__u32 size, detail;
};

/* The code that is being described to user space, while part < part_count. */
struct code_sending {
	__u8 part, part_count;
	bool failed;
	__u16 sequence;
	__u32 sent; /* of this part's bytes */
	__u64 key;
	struct code_part_place parts[CODE_PARTS];
};

/* See kernel/runtimes/spans.h. */
struct span {
	__u64 start, size; /* of the addresses at which it has a frame */
	__u64 last;        /* the frame that was last asked for */
};

/* See kernel/runtimes/direct_reads.h. */
struct direct_table {
	__u64 slots;    /* the address of its first entry */
	__u64 mask;     /* the bits of an address that choose an entry; none for a huge page */
	__u64 expected; /* of an entry's CHECKED_ENTRY_BITS */
	__u64 last;     /* the last address that it covers; 0 if it is unused */
};

struct direct_page {
	__u64 tag;      /* its address, plus the stamp of the walk that met it */
	__u64 distance; /* from there to its place in the direct map */
};

struct direct_reads {
	__u64 stamp;  /* from 1 to the size of a page */
	__u64 root;   /* of the page tables; 0 if this walk does not read directly */
	__u64 copies; /* the address of the walker's copies of objects, as a number */
	struct direct_table tables[DIRECT_TABLES];
	struct direct_page pages[DIRECT_PAGES];
};

struct interpreted_walk {
	struct interpreted_header header; /* its slot is 0 until the native walk meets one */
	__u64 bias;                       /* an ELF address plus this is one in the process */
	__u64 thread_pointer;             /* on arm64, 0 until the main thread first leaves a CPU */
	__u64 digest;                     /* for a global function, which can return only an int */
	__u32 next_word, added_words, depth, turns;
	bool faulted; /* a read has failed in this call of NAME__step */
	bool ended;
	__u64 walks; /* by this walker */
	struct span spans[SPANS];
	__u64 state[INTERPRETER_STATE_WORDS];
	struct code_sending sending;
	__u64 added[WORDS_PER_RUN]; /* a global function cannot reach the record's frames */
	struct direct_reads direct;
};
