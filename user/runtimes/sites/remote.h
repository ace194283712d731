/* Reads a process through the program `read_memory`, or else by process_vm_readv. For one thread.
 */
#pragma once

#include "kernel/abi/sites.h"
#include "user/runtimes/sites/memory.h"

#define REMOTE_ITERATORS 8

struct programs;

/* Opening one costs as much as ten reads. */
struct remote_iterator {
	uint32_t pid; /* 0 if the slot is free */
	int fd;
	bool by_any_thread;
};

/* It must stay where it is. */
struct remote {
	struct process_memory memory; /* fails with -ESRCH once the process has ended or exec'd */
	struct programs *programs;
	struct process_key key;
	struct remote_iterator iterators[REMOTE_ITERATORS]; /* the last one used is first */
	uint32_t own_tid;
	bool was_refused;
	struct {
		struct memory_answer head;
		uint8_t bytes[MOST_MEMORY_PER_READ];
	} answer;
};

void remote__init(struct remote *remote, struct programs *programs);
void remote__close(struct remote *remote);

/* Turns to that process. */
void remote__select(struct remote *remote, const struct process_key *key);

/* Closes what is kept open for that process. */
void remote__forget(struct remote *remote, uint32_t pid);

/* The key of the process that has this pid now. */
int remote__find_key(struct remote *remote, pid_t pid, struct process_key *out);
