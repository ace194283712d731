/* What crosses between the BPF programs and user space: records, settings and map entries. */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

#include "kernel/abi/events.h"
#include "kernel/abi/frames.h"
#include "kernel/abi/interpreters.h"
#include "kernel/abi/reasons.h"
#include "kernel/abi/runtimes.h"
#include "unwind_tables/format.h"

#define MAX_USER_FRAMES 16384
#define MAX_KERNEL_FRAMES 127
/* An interpreter's frames share the room with the native ones; its header is always given some. */
#define MAX_STACK_WORDS(max_depth) ((max_depth)*MAX_FRAME_WORDS + MAX_KERNEL_FRAMES + 8)
#define FRAMES_PER_RUN 32 /* a walker has room for so many more, to spare a check for each */
#define COMM_SIZE 16

/* Why a thread is off the CPU. */
enum wait_state {
	WAIT_NONE,
	WAIT_SLEEPING,
	WAIT_DISK,
	WAIT_RUNNABLE,
};

/* Each record begins with one of these, in a byte. In the ring of samples, its event follows. */
enum record_type {
	RECORD_SAMPLE,
	RECORD_FILE,
	RECORD_CGROUP,
	RECORD_PROCESS,
	RECORD_PIECE,
	RECORD_PART,
	RECORD_SPAWN,    /* a sample_record: see spawns.h */
	RECORD_OF_EVENT, /* of a form that only its event knows */
};

#define SAMPLE_GUESSED 1      /* a frame pointer was followed where no rule applied */
#define SAMPLE_UNDECIDED 2    /* it is wanted only if its cgroup turns out to be a target */
#define SAMPLE_TYPED_FRAMES 4 /* some frames mean something only in this process, at this time */
#define SAMPLE_KERNEL_THREAD 8
#define SAMPLE_INTERRUPTED 16 /* its innermost frame was interrupted, and made no call */
#define SAMPLE_SPAWNED 128    /* a spawn_chain follows its frames */

/* Followed by the kernel's frames and then the user's, each innermost first. */
struct sample_record {
	__u8 type;
	__u8 event;
	__u8 reason;
	__u8 flags;
	__u8 wait_state;
	__u8 kernel_frames;
	__u16 user_words;
	__u32 pid, tid;          /* in the profiler's PID namespace */
	__u32 cgroup;            /* a cgroup_record's token, or 0 */
	__u16 interpreted_words; /* the last of user_words: see interpreters.h */
	__u16 unused;
	__u64 weight;     /* in the event's unit: a tick's period, the bytes asked for; 0 if not yet
			     known */
	__u64 start_time; /* of the process, in nanoseconds since boot */
	char process[COMM_SIZE];
	char thread[COMM_SIZE];
	__u64 time; /* CLOCK_MONOTONIC */
};

/* The kernel's view of an inode. */
struct file_key {
	__u64 inode;
	__u64 size;
	__u64 mtime; /* in nanoseconds */
	__u32 device;
	__u32 generation;
};

/* A walk met a file that has no table: for the first time, or again after a while. */
struct file_record {
	__u8 type;
	__u8 unused[3];
	__u32 pid;
	__u32 id;
	__u32 unused2;
	__u64 address; /* in that process's mapping of the file */
	struct file_key key;
	char name[64]; /* the last part of its path */
};

/* A walk found no rule at this offset of a file whose table is pending. */
struct part_record {
	__u8 type;
	__u8 unused[3];
	__u32 id;
	__u32 offset;
};

/* A walk met generated code, or the file of a runtime in a process that is not described yet. */
struct process_record {
	__u8 type;
	__u8 runtime; /* of that file; RUNTIME_NONE for generated code */
	__u8 is_described;
	__u8 unused[5];
	struct process_key key;
};

#define CGROUP_MAX_DEPTH 16
#define CGROUP_NAME_SIZE 160

/* A cgroup and its ancestors, innermost first. The hierarchy's root, which has no name, is last. */
struct cgroup_path {
	__u32 depth; /* 0 if this hierarchy is not followed */
	__u32 unused;
	__u64 ids[CGROUP_MAX_DEPTH]; /* as stat() gives them in st_ino */
	char names[CGROUP_MAX_DEPTH][CGROUP_NAME_SIZE];
};

struct cgroup_key {
	__u64 v2, v1;
};

/* A task is in a pair of cgroups that has no token yet. A pair may get a new token later. */
struct cgroup_record {
	__u8 type;
	__u8 unused[3];
	__u32 pid; /* a process in it */
	__u32 token;
	__u32 unused2;
	struct cgroup_key key;
	struct cgroup_path v2, v1;
};

/* Tables lie in one range of addresses, which is backed by a BPF array a chunk at a time. */
#define CHUNK_SHIFT 20
#define CHUNK_SIZE (1U << CHUNK_SHIFT)
#define MAX_CHUNKS 4095
/* A chunk repeats the start of the next, so that one page's cells are always in one array. */
#define CHUNK_OVERLAP (20 * UNWIND_PAGE_SIZE)

/* The key of the vDSO, which has no inode. */
#define VDSO_KEY ((struct file_key){ .device = ~0U })

/* A clock of about a millisecond that fits 32 bits. Compare its times by their difference. */
#define COARSE_TIME(nanoseconds) ((__u32)((nanoseconds) >> 20))

/* In that clock: how often a file's use is noted, and one that is waited for is asked for. */
#define FILE_USE_PERIOD 512
#define FILE_PENDING_PERIOD 64
/* And how often user space is reminded of a process with generated code. */
#define GENERATED_CODE_PERIOD 4096

struct file_entry {
	__u32 id;         /* never 0, and not used again for another file */
	__u8 reason;      /* why there is no table, or REASON_NONE */
	__u8 released;    /* user space no longer holds the file, and wants to hear of its use */
	__u8 runtime;     /* if this is the program or library of one with its OWN step; else 0 */
	__u8 interpreter; /* where the one in this file is described; or 0 */
	__u32 used;       /* COARSE_TIME of a recent walk through it, or 0 */
	__u32 table;      /* its address */
	struct unwind_layout layout;
	__u32 text_offset; /* of a program: 1 + that of its first executable segment; else 0 */
};

enum cgroup_state {
	CGROUP_STATE_UNDECIDED,
	CGROUP_STATE_TARGET,
	CGROUP_STATE_OTHER,
};

struct cgroup_entry {
	__u32 token;
	__u32 state;
};

#define PID_LIMIT (1U << 22)
#define PID_WORD(pid) ((pid) / 64 % (PID_LIMIT / 64))
#define PID_BIT(pid) (1ULL << (pid) % 64)

/* A bit for each pid. A pid keeps its bits after its exit, until it is used again. */
struct pid_sets {
	__u64 followed[PID_LIMIT / 64]; /* the targets by pid, and their later descendants */
	__u64 matched[PID_LIMIT / 64];  /* last seen to be a target by its name or cgroup */
};

#define MAX_TARGET_NAMES 32

/* Fixed before the programs are loaded, so the verifier removes what they switch off. */
struct program_settings {
	__u64 names[MAX_TARGET_NAMES][COMM_SIZE / 8];
	__u64 periods[EVENT_COUNT]; /* the weight between two samples; 0 if there is no such thing
				     */
	__u64 v1_controller;        /* the first 8 bytes of its name, or 0 */
	__u64 key_seed;             /* random */
	__s64 preempt_count_offset; /* from a CPU's run queue; see user/events/offcpu */
	__u32 interrupt_bits;       /* of that count */
	__u32 tick_period;          /* of the CPUs' clocks, in nanoseconds */
	__u32 tick_odds;            /* that a tick is sampled, in 2^32 */
	__u32 events;
	__u32 name_count;
	__u32 command_pid; /* followed from its exec on */
	__u32 max_depth;
	__u32 page_shift;
	__u32 wakeup_bytes; /* how full the ring of samples gets before its reader is woken */
	bool by_pid, by_cgroup;
	bool walks_sleepers; /* some walks are of another task than the current one */
	bool finds_wakers;
	bool sets_uprobes;
	bool cookies_in_paths; /* see kernel/compat/cookies.h */
	bool switch_has_state; /* sched_switch has its fourth argument */
	bool huge_by_default;  /* anonymous memory gets huge pages without MADV_HUGEPAGE */
	bool reads_runtimes;
	bool spawn_sites;
	bool nested; /* we are not in the first PID namespace */
};

#define TALLIES_PER_EVENT 5
#define EVENT_TALLY(event, number) (TALLY_OF_EVENTS + TALLIES_PER_EVENT * (event) + (number))

/* What the programs count, summed over the CPUs. */
enum tally {
	TALLY_LOST_SAMPLES,
	TALLY_FILES_REFUSED, /* the map of files was full */
	TALLY_SPAWNS,
	TALLY_SPAWNS_MISSED,
	TALLY_OF_EVENTS,
	TALLY_COUNT = EVENT_TALLY(EVENT_COUNT, 0),
};

/* The answer of the `identify` program. */
struct identity {
	struct file_key key;
	__u32 id;
};

_Static_assert(sizeof(struct sample_record) == 80, "frames follow it without padding");
_Static_assert(MAX_STACK_WORDS(MAX_USER_FRAMES) <= 0xffff, "user_words can count them");
_Static_assert(sizeof(struct file_key) == 32, "it is a hash key, so it has no padding");
