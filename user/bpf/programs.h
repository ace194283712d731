/*
 * The BPF object: chooses its programs, sizes its maps, loads it, and sets its filter. Only this
 * folder sees the skeleton. Others ask for programs and maps by their names in kernel/.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "kernel/abi/records.h"
#include "kernel/abi/sites.h"
#include "user/bpf/runtime_set.h"

/* BPF_TRACE_UPROBE_MULTI, which older headers lack. */
#define ATTACH_UPROBE_MULTI 48

struct bpf_program;
struct programs;

struct programs_config {
	unsigned int events; /* of EVENT_BIT() */
	unsigned int frequency;
	unsigned int max_depth;
	uint64_t alloc_interval;
	uint64_t memory_limit;
	size_t least_for_others; /* of that limit; the ring of samples shrinks to leave it */
	bool reads_runtimes;
	bool defers_runtimes; /* their steps may wait for programs__complete, or longer */
	bool spawn_sites, finds_wakers;

	/* The targets; with none, everything. */
	bool by_pid, by_cgroup;
	pid_t command_pid;
	const char *const *names;
	size_t name_count;
	const char *v1_controller; /* or NULL */
};

/* Opens the object, with no event's program chosen and their maps empty. Logs why it fails. */
int programs__open(const struct programs_config *config, struct programs **out);
void programs__free(struct programs *programs);

/* These are for the time between the open and the load. */
void programs__enable(struct programs *programs, const char *program);
void programs__enable_uprobe(struct programs *programs, const char *program);
void programs__enable_at_ticks(struct programs *programs, const char *program);
void programs__size_hash(struct programs *programs, const char *map, uint64_t entries);
void programs__size_lru(struct programs *programs, const char *map, uint64_t entries);
void programs__size_walkers(struct programs *programs, const char *map, uint32_t count);
/* The ring of samples is sized for the highest such rate of one CPU. */
void programs__expect_rate(struct programs *programs, uint64_t samples_per_second);

/* Loads it, and proves that it works on this kernel. Logs why it fails. */
int programs__load(struct programs *programs);

/*
 * With `defers_runtimes`, attach the ticks' program only after programs__complete, which logs why
 * it fails. It loads the steps of the runtimes that were expected or added by then. Add a runtime
 * before you describe it to the kernel: that may wait for the verifier. Any thread may expect and
 * add.
 */
void programs__expect_runtimes(struct programs *programs, unsigned int runtimes);
int programs__complete(struct programs *programs);
int programs__add_runtime(struct programs *programs, enum runtime_id runtime);

/* Read-only after the load. */
struct program_settings *programs__settings(const struct programs *programs);

/* How many CPUs the machine may ever have. */
uint32_t programs__cpu_count(const struct programs *programs);

struct bpf_program *programs__find(const struct programs *programs, const char *program);
int programs__map_fd(const struct programs *programs, const char *map);
uint32_t programs__map_capacity(const struct programs *programs, const char *map);

/* The program to run at each tick of the CPUs' clocks; negative if there is none. */
int programs__tick_fd(const struct programs *programs);

/* The memory of the maps, without the tables. */
size_t programs__bytes(const struct programs *programs);

uint64_t programs__tally(const struct programs *programs, enum tally which);

/* Sets the variable `sampling`. */
void programs__set_sampling(struct programs *programs, bool sampling);

/* Walks keep copies of the entries of `files` and `processes`: call this after changing one. */
void programs__note_change(struct programs *programs);

/* Call it before the space of a table that no entry names any more is written again. */
void programs__note_table_reuse(struct programs *programs);

/*
 * The key and id of the file that we have mapped at `address`; NULL is the vDSO. -ENOSPC: the
 * kernel's map of files is full. Any thread may call it.
 */
int programs__identify(struct programs *programs, const void *address, struct identity *out);

/* Answers a process_record. */
int programs__describe(struct programs *programs, const struct process_key *key,
		       const struct process_entry *entry);

/* Fills a slot that no file's entry names. */
void programs__set_interpreter(struct programs *programs, uint8_t slot,
			       const struct interpreter *interpreter);

/* Has the kernel send each site and piece of interpreted code again, when it next meets it. */
void programs__resend_code(struct programs *programs);

/* The same for the site of this frame, and perhaps one other. */
void programs__resend_site(struct programs *programs, uint64_t frame);

/* Runs a task iterator over all tasks. */
int programs__iterate(const struct programs *programs, const char *iterator);

/* An iterator that reads a process's memory by its first thread, or by any. The caller closes it.
 */
int programs__open_reader(const struct programs *programs, pid_t pid, bool any_thread);

/* Sets what the next read of such an iterator answers, and says where. For one thread. */
const struct memory_reply *programs__ask_for_memory(struct programs *programs,
						    const struct memory_request *request);

/*
 * Where there is no such reader: what process_vm_readv may read at the address, or with 0 only
 * which program the process runs. -EBUSY: its mappings keep changing, so the size is unknown.
 */
int programs__locate_memory(struct programs *programs, pid_t pid, uint64_t address,
			    struct memory_location *out);

/* Whether this kernel can run that reader, and whether it can walk a task that is asleep. */
bool programs__read_by_iterator(void);
bool programs__walk_sleepers(void);

/* Whether we are in the first PID namespace. A sidecar is not. */
bool programs__see_whole_host(void);

/* Whether uprobe programs are loaded for links that take many probes at once. */
bool programs__use_multi_links(void);

/* Makes a process and its later children targets. Returns false if it was followed already. */
bool programs__follow(struct programs *programs, pid_t pid);

/* Judges every running process by name and cgroup, and announces the cgroups that are new. */
int programs__match_running(struct programs *programs);

/* Whether a process was a target when it last forked or ran a program. */
bool programs__is_target(const struct programs *programs, pid_t pid);
