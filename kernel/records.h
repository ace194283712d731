/* What the BPF programs send to user space through the ring buffers. */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

#include "kernel/reasons.h"

#define MAX_USER_FRAMES 16384
#define MAX_KERNEL_FRAMES 127
#define COMM_SIZE 16

enum event {
	EVENT_CPU,
	EVENT_OFFCPU,
	EVENT_ALLOC,
	EVENT_INUSE, /* in profiles only: allocations that were not freed */
	EVENT_COUNT,
};

/* Why a thread is off the CPU. */
enum wait_state {
	WAIT_NONE,
	WAIT_SLEEPING,
	WAIT_DISK,
	WAIT_RUNNABLE,
};

/* Each record begins with one of these, in a byte. */
enum record_type {
	RECORD_SAMPLE,
	RECORD_FILE,
	RECORD_CGROUP,
	RECORD_RESUME,
	RECORD_FREE,
};

/*
 * A user frame is a file's id and an offset in that file, or an address in memory that has no
 * file. A caller's frame is 1 before its return address.
 */
#define FRAME_ANONYMOUS (1ULL << 63)
#define FRAME(file_id, offset) ((__u64)(file_id) << 32 | (offset))
#define FRAME_FILE_ID(frame) ((__u32)((frame) >> 32))
#define FRAME_OFFSET(frame) ((__u32)(frame))
#define FRAME_ADDRESS(frame) ((frame) & ~FRAME_ANONYMOUS)

#define SAMPLE_GUESSED 1 /* a frame pointer was followed where a file had no rule */

/* Followed by the kernel's frames and then the user's, each innermost first. */
struct sample_record {
	__u8 type;
	__u8 event;
	__u8 reason;
	__u8 flags;
	__u8 wait_state;
	__u8 kernel_frames;
	__u16 user_frames;
	__u32 pid, tid;   /* in the profiler's PID namespace */
	__u32 cgroup;     /* a cgroup_record's token, or 0 */
	__u32 weight;     /* offcpu: how many waits this one stands for */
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

#define CGROUP_MAX_DEPTH 16
#define CGROUP_NAME_SIZE 128

/* A cgroup and its ancestors, innermost first. The hierarchy's root, which has no name, is last. */
struct cgroup_path {
	__u32 depth; /* 0 if this hierarchy is not followed */
	__u32 unused;
	__u64 ids[CGROUP_MAX_DEPTH]; /* as stat() gives them in st_ino */
	char names[CGROUP_MAX_DEPTH][CGROUP_NAME_SIZE];
};

/* A task is in a pair of cgroups that has no token yet. A pair may get a new token later. */
struct cgroup_record {
	__u8 type;
	__u8 unused[3];
	__u32 pid; /* a process in it */
	__u32 token;
	__u32 unused2;
	struct cgroup_path v2, v1;
};

_Static_assert(sizeof(struct sample_record) == 72, "frames follow it without padding");
_Static_assert(sizeof(struct file_key) == 32, "it is a hash key, so it has no padding");
