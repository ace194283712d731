/* Reads a process through the program `read_memory`, or else by process_vm_readv. For one thread.
 */
#pragma once

#include "kernel/abi/sites.h"
#include "user/runtimes/sites/memory.h"

struct programs;

/* It must stay where it is. */
struct remote {
	struct process_memory memory; /* fails with -ESRCH once the process has ended or exec'd */
	struct programs *programs;
	struct process_key key;
	int iterator;
	uint32_t own_tid;
	bool by_any_thread, was_refused;
	struct {
		struct memory_answer head;
		uint8_t bytes[MOST_MEMORY_PER_READ];
	} answer;
};

void remote__init(struct remote *remote, struct programs *programs);
void remote__close(struct remote *remote);

/* Turns to that process. */
void remote__select(struct remote *remote, const struct process_key *key);

/* The key of the process that has this pid now. */
int remote__find_key(struct remote *remote, pid_t pid, struct process_key *out);
