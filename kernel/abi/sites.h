/*
 * Sites: the frames of a runtime with its OWN step.
 *
 * A site is one place in one piece of code of one process. Its frame is a single word that holds a
 * hash of it. The kernel sends a site when it first meets it, and user space reads its function,
 * its line and what is inlined there from the process, within milliseconds.
 */
#pragma once

#include "kernel/abi/runtimes.h"

#define SITE_WORDS 4

/* Code dies and its address is used again, so the words must tell it from all earlier code. */
struct site {
	__u64 address; /* by which a map file may name it if the runtime cannot; or 0 */
	__u64 words[SITE_WORDS];
};

struct site_record {
	__u64 frame;
	__u64 time;
	struct process_key process;
	struct site site;
};

#define MEMORY_CHUNK 256
#define MEMORY_PAGE 4096
#define MOST_MEMORY_PER_READ 16384

/* For the program `read_memory`. */
struct memory_request {
	__u64 address;
	__u32 size;
	/*
	 * The thread that gets its answer in the variable `memory_reply`, and does not wait for a
	 * file, a userfaultfd or the lock of the process's mappings. Any other reads it as a file.
	 */
	__u32 hasty_tid;
};

/* The bytes follow: all of them, or those before a mapping's end or a fault. */
struct memory_answer {
	__u64 start_time;
	__u32 exec_count;
	__u32 would_wait;
};

struct memory_reply {
	struct memory_answer head;
	__u8 bytes[MOST_MEMORY_PER_READ + MEMORY_PAGE]; /* the last page is for the verifier */
	__u64 size;
};

/* The answer of the program `locate_memory`. */
struct memory_location {
	__u64 start_time;
	__u64 size; /* from the address to its mapping's end; 0 if it has none */
	__u32 exec_count;
	__u32 tid; /* a thread that has the address space; 0 if the process has ended */
};
