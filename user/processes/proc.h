/* The way into /proc, which may number processes as an ancestor of our PID namespace does. */
#pragma once

#include "user/processes/process_info.h"

struct proc {
	int depth; /* how many levels our PID namespace lies below that of /proc */
};

int proc__init(struct proc *proc);

/*
 * An O_PATH descriptor of the process's directory. If its main thread has exited, which leaves
 * that directory without mappings or a root, it is another thread's.
 */
int proc__directory(const struct proc *proc, pid_t pid);

/* openat() with O_CLOEXEC and a negative errno. A negative `directory` is passed on. */
int proc__open_in(int directory, const char *name, int flags);

/* Opens one file of a process. */
int proc__open(const struct proc *proc, pid_t pid, const char *name, int flags);

int proc__each_pid(const struct proc *proc, pid_visitor visit, void *context);
int proc__each_thread(const struct proc *proc, pid_t pid, pid_visitor visit, void *context);
pid_t proc__running_thread(const struct proc *proc, pid_t pid);
int proc__info(const struct proc *proc, pid_t pid, struct process_info *out);
