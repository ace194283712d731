/*
 * What passes between the dying process and its reporter, which is the same program. They share a
 * socket, the reporter's standard input. The dying process sends a struct snapshot, the packed
 * settings and its /proc/self/maps with a NUL after it; then it answers each address that it is
 * sent with a byte that says whether that block is readable, and if so with the block. So the
 * reporter needs no ptrace, which file capabilities, Yama or seccomp would forbid.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#ifdef __aarch64__
#include "user/crash/registers_arm64.h"
#else
#include "user/crash/registers_x86_64.h"
#endif

#define REPORTER_ARGUMENT "--crash-reporter"
#define SNAPSHOT_MAGIC 0x68736172635f6270
#define SNAPSHOT_MAX_THREADS 64

/* No page is smaller, so a block can be read whole or not at all. */
#define MEMORY_BLOCK 4096

struct thread_snapshot {
	_Atomic pid_t tid; /* 0 until the rest is written */
	char name[16];
	uint64_t pc;
	uint64_t registers[CRASH_REGISTER_COUNT];
};

struct snapshot {
	uint64_t magic;
	char version[32];
	uint64_t time;
	pid_t pid;
	int signal, code;
	uint64_t address;
	uint32_t settings_size;
	uint32_t silent_threads; /* which did not give their registers in time */
	struct thread_snapshot threads[SNAPSHOT_MAX_THREADS]; /* the one that crashed is first */
};

/* "SIGSEGV". Safe in a signal handler. */
const char *snapshot__signal_name(int number);

/* These two move all the bytes or return false, and are safe in a signal handler. */
bool snapshot__send(int socket, const void *bytes, size_t size, uint64_t deadline);
bool snapshot__receive(int socket, void *bytes, size_t size, uint64_t deadline);
