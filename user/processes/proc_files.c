#include "user/processes/proc_files.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "user/processes/stream.h"

#define PF_EXITING 0x00000004
#define PF_FORKNOEXEC 0x00000040
#define PF_SIGNALED 0x00000400
#define PF_KTHREAD 0x00200000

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
	struct proc_status *status = context;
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

int proc_files__read_status(int fd, struct proc_status *status)
{
	int err;

	*status = (struct proc_status){ .uid = (uid_t)-1, .gid = (gid_t)-1 };
	err = stream__each_line(fd, parse_status_line, status);
	return err ? err : status->thread.count ? 0 : -ESRCH;
}

/* Fields are numbered as in proc(5). The name, field 2, may hold spaces and brackets. */
int proc_files__read_stat(int fd, struct process_info *out)
{
	enum {
		STATE = 3,
		FLAGS = 9,
		THREADS = 20,
		START_TIME = 22
	};
	const char *fields[START_TIME + 1];
	char text[1024], *name, *rest;
	int err = stream__text(fd, text, sizeof(text));

	name = strchr(text, '(');
	rest = strrchr(text, ')');
	if (err || !name || !rest || rest < name || !rest[1])
		return err ? err : -ESRCH;
	snprintf(out->name, sizeof(out->name), "%.*s", (int)(rest - name - 1), name + 1);
	rest += 2;
	for (int i = STATE; i <= START_TIME; i++)
		fields[i] = strsep(&rest, " ");
	/* More fields follow, so without them the last may have been cut. */
	if (!rest)
		return -EBADMSG;
	out->zombie = fields[STATE][0] == 'Z' && strtol(fields[THREADS], NULL, 10) <= 1;
	out->kernel_thread = strtoul(fields[FLAGS], NULL, 10) & PF_KTHREAD;
	out->forked = strtoul(fields[FLAGS], NULL, 10) & PF_FORKNOEXEC;
	out->start_ns =
		strtoull(fields[START_TIME], NULL, 10) * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
	return 0;
}

bool proc_files__is_running(int fd)
{
	enum {
		STATE = 3,
		FLAGS = 9,
		PENDING_SIGNALS = 31
	};
	const char *fields[PENDING_SIGNALS + 1];
	char text[1024], *rest;

	if (stream__text(fd, text, sizeof(text)))
		return false;
	rest = strrchr(text, ')');
	if (!rest || !rest[1])
		return false;
	rest += 2;
	for (int i = STATE; i <= PENDING_SIGNALS; i++)
		fields[i] = strsep(&rest, " ");
	/* exit() and exec end the other threads by SIGKILL, which is pending and then taken. */
	return rest && !(strtoul(fields[FLAGS], NULL, 10) & (PF_SIGNALED | PF_EXITING)) &&
	       !(strtoul(fields[PENDING_SIGNALS], NULL, 10) & 1UL << (SIGKILL - 1));
}
