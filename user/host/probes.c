#include "user/host/probes.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The kernel gives its initial namespaces fixed inode numbers. */
#define INITIAL_USER_NAMESPACE 0xeffffffdU
#define INITIAL_PID_NAMESPACE 0xeffffffcU

bool probe__under_seccomp(void)
{
	return prctl(PR_GET_SECCOMP) > 0;
}

/* A command that bpf() does not have; flags that perf_event_open() does not have. */
static int call_with_nonsense(long number)
{
	syscall(number, 0x7fffL, 0L, 0L, 0L, number == SYS_bpf ? 0L : -1L);
	return errno == EPERM || errno == EACCES || errno == ENOSYS ? errno : 0;
}

static int probe_call(long number)
{
	int status;
	pid_t child;

	if (!probe__under_seccomp())
		return -call_with_nonsense(number);
	/* A filter may answer by killing the caller, as systemd's do. */
	child = fork();
	if (child == 0) {
		signal(SIGSYS, SIG_DFL);
		prctl(PR_SET_DUMPABLE, 0);
		_exit(call_with_nonsense(number) ? 1 : 0);
	}
	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
		return 0;
	return status ? -EPERM : 0;
}

int probe__bpf_call(void)
{
	return probe_call(SYS_bpf);
}

int probe__perf_call(void)
{
	return probe_call(SYS_perf_event_open);
}

int probe__cpu_clock(void)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.disabled = 1,
	};
	int fd = (int)syscall(SYS_perf_event_open, &attributes, -1, sched_getcpu(), -1,
			      PERF_FLAG_FD_CLOEXEC);

	if (fd < 0)
		return -errno;
	close(fd);
	return 0;
}

bool probe__in_initial_namespace(const char *kind)
{
	struct stat status;
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/ns/%s", kind);
	return stat(path, &status) ||
	       status.st_ino ==
		       (strcmp(kind, "user") ? INITIAL_PID_NAMESPACE : INITIAL_USER_NAMESPACE);
}
