#include "user/command/witness.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

/* systemd signals a unit's main process first, and its others just afterwards. */
#define GRACE (20 * MILLISECOND)

static pid_t spawn_cat(int input)
{
	char *const arguments[] = { "cat", NULL }, *const environment[] = { NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t blocked, all;
	pid_t pid;
	int err;

	sigfillset(&all);
	blocked = all;
	sigdelset(&blocked, SIGINT);
	sigdelset(&blocked, SIGTERM);
	sigdelset(&blocked, SIGHUP);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &blocked);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
	err = posix_spawn(&pid, "/bin/cat", &actions, &attributes, arguments, environment);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return err ? 0 : pid;
}

void witness__start(struct witness *witness)
{
	int ends[2];

	witness->pid = 0;
	if (pipe2(ends, O_CLOEXEC))
		return;
	witness->pid = spawn_cat(ends[0]);
	witness->input = ends[1];
	close(ends[0]);
	if (!witness->pid)
		close(ends[1]);
}

/* A process's status is settled when the first fatal signal is sent, even if it has not run. */
static int cause_of_death(struct witness *witness)
{
	int status = 0;

	if (!witness->pid)
		return 0;
	kill(witness->pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(witness->pid, &status, 0));
	close(witness->input);
	witness->pid = 0;
	return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

void witness__stop(struct witness *witness)
{
	cause_of_death(witness);
}

bool witness__saw(struct witness *witness, int signal)
{
	struct timespec grace = clock__timespec(GRACE);
	bool saw;

	if (!witness->pid)
		return false;
	nanosleep(&grace, NULL);
	saw = cause_of_death(witness) == signal;
	witness__start(witness);
	return saw;
}
