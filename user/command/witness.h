/*
 * Nothing tells a process whether a signal was sent to it alone or to its whole process group, as
 * timeout(1), a shell's `kill %1` and CI runners do. So an idle cat(1) waits in our group, and
 * dies of the signals that everyone got. A fork of ours would not do: `pkill ebpfprof` and
 * `pidof ebpfprof` would find it as well.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct witness {
	pid_t pid; /* 0 if there is none */
	int input; /* it exits when this is closed, so it cannot outlive us */
};

/* Without a /bin/cat there is no witness. */
void witness__start(struct witness *witness);
void witness__stop(struct witness *witness);

/* Whether it got SIGINT, SIGTERM or SIGHUP too. It is replaced by a new one. */
bool witness__saw(struct witness *witness, int signal);
