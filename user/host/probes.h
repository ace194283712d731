/* Asking the kernel what it would let us do. Each probe returns 0 or a negative errno. */
#pragma once

#include <stdbool.h>

/* Whether the system call reaches the kernel at all: -EPERM if a seccomp filter stops it. */
int probe__bpf_call(void);
int probe__perf_call(void);

/* Opens and closes the kind of event that we sample with. */
int probe__cpu_clock(void);

bool probe__under_seccomp(void);

/* `kind` is "user" or "pid". True when /proc cannot tell. */
bool probe__in_initial_namespace(const char *kind);
