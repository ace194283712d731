#include "user/processes/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/bounded_io.h"
#include "user/processes/proc_files.h"
#include "user/processes/stream.h"

int proc__open_in(int directory, const char *name, int flags)
{
	int fd;

	if (directory < 0 && directory != AT_FDCWD)
		return directory;
	fd = openat(directory, name, flags | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

/* `number` is as /proc counts. */
static int open_numbered(pid_t number, const char *name, int flags)
{
	char path[64];
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/%s", number, name);
	fd = proc__open_in(AT_FDCWD, path, flags);
	return fd == -ENOENT ? -ESRCH : fd;
}

int proc__init(struct proc *proc)
{
	struct proc_status status;
	int err = proc_files__read_status(proc__open_in(AT_FDCWD, "/proc/self/status", O_RDONLY),
					  &status);

	proc->depth = err ? 0 : status.thread.count - 1;
	return err;
}

/* What /proc calls one of our pids. A pidfd's fdinfo gives it. */
static pid_t number_of(const struct proc *proc, pid_t pid)
{
	struct proc_status status;
	char path[48];
	int pidfd, err;

	if (!proc->depth)
		return pid > 0 ? pid : -ESRCH;
	pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	if (pidfd < 0)
		return errno == EMFILE ? -EMFILE : -ESRCH;
	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", pidfd);
	err = proc_files__read_status(proc__open_in(AT_FDCWD, path, O_RDONLY), &status);
	close(pidfd);
	return err ? err : status.thread.ids[0] > 0 ? status.thread.ids[0] : -ESRCH;
}

/* The id at our level of a task in /proc, or 0. It may be of a namespace beside ours. */
static pid_t id_at_our_level(const struct proc *proc, pid_t number)
{
	struct proc_status status;

	if (!proc->depth)
		return number;
	if (proc_files__read_status(open_numbered(number, "status", O_RDONLY), &status) ||
	    status.thread.count <= proc->depth)
		return 0;
	return status.thread.ids[proc->depth];
}

/* Our pid for a process in /proc, or 0 if it is outside our namespace. */
static pid_t pid_of(const struct proc *proc, pid_t number)
{
	pid_t pid = id_at_our_level(proc, number);

	return pid && number_of(proc, pid) == number ? pid : 0;
}

static bool lacks_root(int directory)
{
	char byte;

	return readlinkat(directory, "root", &byte, 1) < 0 && errno == ENOENT;
}

static int find_live_thread(char *name, void *context)
{
	int *found = context;
	int directory = open_numbered((pid_t)strtol(name, NULL, 10), "", O_PATH);

	if (directory < 0)
		return 0;
	if (lacks_root(directory)) {
		close(directory);
		return 0;
	}
	*found = directory;
	return 1;
}

int proc__directory(const struct proc *proc, pid_t pid)
{
	pid_t number = number_of(proc, pid);
	int directory = number < 0 ? number : open_numbered(number, "", O_PATH);
	int thread = -ESRCH;

	if (directory < 0 || !lacks_root(directory))
		return directory;
	stream__each_name(proc__open_in(directory, "task", O_RDONLY), find_live_thread, &thread);
	close(directory);
	return thread;
}

int proc__open(const struct proc *proc, pid_t pid, const char *name, int flags)
{
	int directory = proc__directory(proc, pid);
	int fd = bounded_io__open(directory, name, flags, 0);

	if (directory >= 0)
		close(directory);
	return fd;
}

struct listing {
	const struct proc *proc;
	pid_t (*translate)(const struct proc *proc, pid_t number);
	pid_visitor visit;
	void *context;
};

static int visit_numbered(char *name, void *context)
{
	struct listing *listing = context;
	pid_t number = (pid_t)strtol(name, NULL, 10);
	pid_t pid = number > 0 ? listing->translate(listing->proc, number) : 0;

	return pid ? listing->visit(pid, listing->context) : 0;
}

int proc__each_pid(const struct proc *proc, pid_visitor visit, void *context)
{
	struct listing listing = { proc, pid_of, visit, context };

	return stream__each_name(proc__open_in(AT_FDCWD, "/proc", O_RDONLY), visit_numbered,
				 &listing);
}

int proc__each_thread(const struct proc *proc, pid_t pid, pid_visitor visit, void *context)
{
	struct listing listing = { proc, id_at_our_level, visit, context };
	pid_t number = number_of(proc, pid);

	if (number < 0)
		return number;
	return stream__each_name(open_numbered(number, "task", O_RDONLY), visit_numbered, &listing);
}

struct thread_search {
	const struct proc *proc;
	pid_t process; /* as /proc counts */
};

static int find_running_thread(char *name, void *context)
{
	const struct thread_search *search = context;
	pid_t number = (pid_t)strtol(name, NULL, 10);
	char path[32];

	snprintf(path, sizeof(path), "task/%d/stat", number);
	if (!proc_files__is_running(open_numbered(search->process, path, O_RDONLY)))
		return 0;
	return id_at_our_level(search->proc, number);
}

pid_t proc__running_thread(const struct proc *proc, pid_t pid)
{
	struct thread_search search = { proc, number_of(proc, pid) };

	if (search.process < 0)
		return search.process;
	return stream__each_name(open_numbered(search.process, "task", O_RDONLY),
				 find_running_thread, &search)
		       ?: -ESRCH;
}

int proc__info(const struct proc *proc, pid_t pid, struct process_info *out)
{
	pid_t number = number_of(proc, pid);
	struct proc_status status;
	int err = proc_files__read_status(
		number < 0 ? number : open_numbered(number, "status", O_RDONLY), &status);

	if (err)
		return err;
	if (status.process.count <= proc->depth)
		return -ESRCH;
	*out = (struct process_info){
		.pid = status.process.ids[proc->depth],
		.parent = pid_of(proc, status.parent),
		.inner_pid = status.process.ids[status.process.count - 1],
		.uid = status.uid,
		.gid = status.gid,
	};
	return proc_files__read_stat(open_numbered(status.process.ids[0], "stat", O_RDONLY), out);
}
