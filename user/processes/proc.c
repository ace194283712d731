#include "user/processes/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "user/processes/stream.h"

#define MAX_PID_LEVELS 33
#define PF_FORKNOEXEC 0x00000040
#define PF_KTHREAD 0x00200000

/* One id for each PID namespace, from that of /proc down to the task's own. */
struct id_list {
	pid_t ids[MAX_PID_LEVELS];
	int count;
};

struct status {
	struct id_list process, thread;
	pid_t parent;
	uid_t uid;
	gid_t gid;
};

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

static void parse_ids(const char *text, struct id_list *list)
{
	char *end;

	for (list->count = 0; list->count < MAX_PID_LEVELS; list->count++, text = end) {
		list->ids[list->count] = (pid_t)strtol(text, &end, 10);
		if (end == text)
			break;
	}
}

static unsigned int second_number(const char *text)
{
	char *end;

	(void)strtoul(text, &end, 10);
	return (unsigned int)strtoul(end, NULL, 10);
}

static int parse_status_line(char *line, void *context)
{
	struct status *status = context;
	char *value = line, *key = strsep(&value, ":");

	if (!value)
		return 0;
	/* The NS lines come later, and only if the kernel has PID namespaces. */
	if (!strcmp(key, "Tgid") || !strcmp(key, "NStgid"))
		parse_ids(value, &status->process);
	else if (!strcmp(key, "Pid") || !strcmp(key, "NSpid"))
		parse_ids(value, &status->thread);
	else if (!strcmp(key, "PPid"))
		status->parent = (pid_t)strtol(value, NULL, 10);
	else if (!strcmp(key, "Uid"))
		status->uid = second_number(value);
	else if (!strcmp(key, "Gid"))
		status->gid = second_number(value);
	return 0;
}

static int read_status(int fd, struct status *status)
{
	int err;

	*status = (struct status){};
	err = stream__each_line(fd, parse_status_line, status);
	return err ? err : status->thread.count ? 0 : -ESRCH;
}

int proc__init(struct proc *proc)
{
	struct status status;
	int err = read_status(proc__open_in(AT_FDCWD, "/proc/self/status", O_RDONLY), &status);

	proc->depth = err ? 0 : status.thread.count - 1;
	return err;
}

/* What /proc calls one of our pids. A pidfd's fdinfo gives it. */
static pid_t number_of(const struct proc *proc, pid_t pid)
{
	struct status status;
	char path[48];
	int pidfd, err;

	if (!proc->depth)
		return pid > 0 ? pid : -ESRCH;
	pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	if (pidfd < 0)
		return errno == EMFILE ? -EMFILE : -ESRCH;
	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", pidfd);
	err = read_status(proc__open_in(AT_FDCWD, path, O_RDONLY), &status);
	close(pidfd);
	return err ? err : status.thread.ids[0] > 0 ? status.thread.ids[0] : -ESRCH;
}

/* The id at our level of a task in /proc, or 0. It may be of a namespace beside ours. */
static pid_t id_at_our_level(const struct proc *proc, pid_t number)
{
	struct status status;

	if (!proc->depth)
		return number;
	if (read_status(open_numbered(number, "status", O_RDONLY), &status) ||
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
	int fd = proc__open_in(directory, name, flags);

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

/* Fields are numbered as in proc(5). The name, field 2, may hold spaces and brackets. */
static int read_stat(pid_t number, struct process_info *out)
{
	enum {
		STATE = 3,
		FLAGS = 9,
		THREADS = 20,
		START_TIME = 22
	};
	const char *fields[START_TIME + 1];
	char text[1024], *name, *rest;
	int err = stream__text(open_numbered(number, "stat", O_RDONLY), text, sizeof(text));

	name = strchr(text, '(');
	rest = strrchr(text, ')');
	if (err || !name || !rest || !rest[1])
		return err ? err : -ESRCH;
	snprintf(out->name, sizeof(out->name), "%.*s", (int)(rest - name - 1), name + 1);
	rest += 2;
	for (int i = STATE; i <= START_TIME; i++)
		fields[i] = rest ? strsep(&rest, " ") : "";
	out->zombie = fields[STATE][0] == 'Z' && strtol(fields[THREADS], NULL, 10) <= 1;
	out->kernel_thread = strtoul(fields[FLAGS], NULL, 10) & PF_KTHREAD;
	out->forked = strtoul(fields[FLAGS], NULL, 10) & PF_FORKNOEXEC;
	out->start_ns =
		strtoull(fields[START_TIME], NULL, 10) * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
	return 0;
}

int proc__info(const struct proc *proc, pid_t pid, struct process_info *out)
{
	pid_t number = number_of(proc, pid);
	struct status status;
	int err = read_status(number < 0 ? number : open_numbered(number, "status", O_RDONLY),
			      &status);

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
	return read_stat(status.process.ids[0], out);
}
