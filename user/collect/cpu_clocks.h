/*
 * One perf event on each online CPU. It runs the sampling program at each tick, and its buffer
 * tells of every executable mapping that is made on that CPU.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct cpu_clocks;

/* The device, inode and generation are hints, as stat() may see them differently. */
struct new_mapping {
	pid_t pid;
	uint64_t start, end;
	uint64_t device, inode, generation;
	const char *path;
};

/* The memory of all their buffers. */
size_t cpu_clocks__bytes(void);

struct cpu_clocks_visitor {
	void (*on_mapping)(const struct new_mapping *mapping, void *context);
	void (*on_fork)(pid_t pid, pid_t parent, void *context); /* a new process */
	void (*on_exit)(pid_t pid, pid_t tid, void *context);    /* of any thread */
	void (*on_overflow)(void *context);                      /* some of these were lost */
	void *context;
};

/* Without ticks, only mappings, the program is negative and the period 0. Logs why it fails. */
int cpu_clocks__open(int program_fd, uint64_t period, struct cpu_clocks **out);
/* Clocks that tick at each count of a PERF_COUNT_SW_ event, and tell of no mappings. */
int cpu_clocks__open_counter(int program_fd, uint64_t counter, struct cpu_clocks **out);
void cpu_clocks__close(struct cpu_clocks *clocks);

/* Attaches the program, so call it once. Logs why it fails. */
int cpu_clocks__start(struct cpu_clocks *clocks);
void cpu_clocks__stop(struct cpu_clocks *clocks);

/* Gives a new event to each CPU that has come online, or has been offline, since the last call. */
void cpu_clocks__follow_hotplug(struct cpu_clocks *clocks);

/* An epoll descriptor that becomes readable when there is something to read. */
int cpu_clocks__fd(const struct cpu_clocks *clocks);

/* These two may run on another thread than the functions above. */
void cpu_clocks__clear_fd(struct cpu_clocks *clocks);
/* Returns how full the fullest buffer was, in percent; 0 only if all were empty. */
unsigned int cpu_clocks__read(struct cpu_clocks *clocks, const struct cpu_clocks_visitor *visitor);
