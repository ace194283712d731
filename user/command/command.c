#include "user/command/command.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "user/command/environment.h"
#include "user/command/forecast.h"
#include "user/command/program.h"
#include "user/command/witness.h"
#include "user/runtimes/environment.h"

/* timeout(1) signals us and then our group, and sudo relays what we have already had. */
#define ECHO_TIME (100 * MILLISECOND)

enum step {
	STEP_ASSUME_ACCOUNT,
	STEP_FIND,
	STEP_EXEC,
};

/* From the child: once when it is ready or has failed, and again if exec fails. */
struct progress {
	enum step step;
	int error;
	char path[PATH_MAX];
};

struct command {
	char *const *argv;
	char path[PATH_MAX];
	struct account account;
	struct environment environment;
	struct jit_environment *jit;
	struct witness witness;
	int last_signal;
	uint64_t last_signal_time;
	pid_t pid;
	int pidfd;
	int channel; /* to the child, until it is released */
	int status;  /* -1 until it has been waited for */
};

static int status_for(const struct progress *progress)
{
	if (progress->step == STEP_ASSUME_ACCOUNT)
		return COMMAND_PROFILER_FAILED;
	return progress->error == -ENOENT ? COMMAND_NOT_FOUND : COMMAND_CANNOT_RUN;
}

static void report(int channel, const struct progress *progress)
{
	send(channel, progress, sizeof(*progress), MSG_NOSIGNAL);
	if (progress->error)
		_exit(status_for(progress));
}

/* The program is looked for as the user who will run it. */
static _Noreturn void run_child(const struct command *command, const struct command_config *config,
				int channel)
{
	struct progress progress = { STEP_ASSUME_ACCOUNT, account__assume(&command->account), "" };
	char go;

	if (!progress.error) {
		progress.step = STEP_FIND;
		progress.error = program__find(command->argv[0], progress.path);
	}
	report(channel, &progress);
	if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) != 1)
		_exit(COMMAND_PROFILER_FAILED);
	if (config->stdout_to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	execvpe(progress.path, config->argv, command->environment.entries.items);
	progress.step = STEP_EXEC;
	progress.error = -errno;
	report(channel, &progress);
	_exit(COMMAND_CANNOT_RUN);
}

static const char *cure_for(const struct command *command, const struct progress *progress)
{
	if (progress->step == STEP_ASSUME_ACCOUNT)
		return "Changing user needs CAP_SETUID and CAP_SETGID; --user root stays as it is.";
	if (progress->error == -EACCES)
		return command->account.is_other
			       ? "It must be executable by the user who runs it; --user chooses "
				 "another."
			       : "It must be executable, and on a file system that allows that.";
	if (progress->error != -ENOENT || strchr(command->argv[0], '/'))
		return "Check its path.";
	if (!access(command->argv[0], X_OK))
		return "It is not on PATH: put ./ before it for the one in this folder.";
	return getenv("SUDO_USER") ? "sudo has its own PATH: give the program's full path."
				   : "It is not on PATH: give its full path.";
}

static void explain(const struct command *command, const struct progress *progress)
{
	struct script_line line;

	if (progress->step != STEP_EXEC || progress->error != -ENOENT)
		log_error("cannot run %s: %s.\n%s", command->argv[0],
			  progress->error == -ENOENT ? "command not found"
						     : strerror(-progress->error),
			  cure_for(command, progress));
	else if (program__read_script_line(command->path, &line))
		log_error("cannot run %s: its interpreter %s was not found.\n"
			  "Check the #! line, also for a Windows line ending.",
			  command->argv[0], line.interpreter);
	else
		log_error("cannot run %s: its dynamic loader was not found.\n"
			  "It was probably built for another C library or architecture.",
			  command->argv[0]);
}

/* False when the child has closed its end instead, by exec or by dying. */
static bool hear(const struct command *command, struct progress *progress)
{
	return TEMP_FAILURE_RETRY(recv(command->channel, progress, sizeof(*progress), 0)) ==
	       sizeof(*progress);
}

static int prepare_environment(struct command *command, const struct command_config *config)
{
	struct environment *environment = &command->environment;
	int err = environment__init(environment, &command->account, config->is_secret);

	if (err || !config->jit_environment)
		return err;
	err = jit_environment__new(environment->entries.items, command->account.uid,
				   config->all_jit_variables, &command->jit);
	if (err)
		return err;
	for (char *const *entry = jit_environment__settings(command->jit); !err && *entry; entry++)
		err = environment__put(environment, *entry);
	return err;
}

static int fork_child(struct command *command, const struct command_config *config)
{
	sighandler_t on_child;
	int ends[2], err;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -errno;
	/* If our parent left SIGCHLD ignored, the kernel would throw the exit status away. */
	on_child = signal(SIGCHLD, SIG_DFL);
	command->pid = fork();
	if (!command->pid) {
		signal(SIGCHLD, on_child);
		close(ends[0]);
		run_child(command, config, ends[1]);
	}
	if (command->pid > 0)
		command->pidfd = (int)syscall(SYS_pidfd_open, command->pid, 0);
	err = command->pidfd < 0 ? -errno : 0;
	command->channel = ends[0];
	close(ends[1]);
	return err;
}

static int start(struct command *command, const struct command_config *config)
{
	struct progress progress;
	int err;

	if (account__find(config->user, &command->account))
		return COMMAND_PROFILER_FAILED;
	err = prepare_environment(command, config);
	if (!err)
		err = fork_child(command, config);
	if (!err && !hear(command, &progress))
		err = -ECHILD;
	if (err) {
		log_error("cannot start %s: %s", command->argv[0], strerror(-err));
		return COMMAND_PROFILER_FAILED;
	}
	if (progress.error) {
		explain(command, &progress);
		return status_for(&progress);
	}
	memcpy(command->path, progress.path, sizeof(command->path));
	witness__start(&command->witness);
	return 0;
}

int command__start(const struct command_config *config, struct command **out)
{
	struct command *command = malloc(sizeof(*command));
	int status;

	if (!command) {
		log_error("out of memory");
		return COMMAND_PROFILER_FAILED;
	}
	*command =
		(struct command){ .argv = config->argv, .pidfd = -1, .channel = -1, .status = -1 };
	status = start(command, config);
	if (status)
		command__free(command);
	else
		*out = command;
	return status;
}

void command__free(struct command *command)
{
	if (!command)
		return;
	if (command->channel >= 0) {
		shutdown(command->channel, SHUT_RDWR);
		close(command->channel);
		if (command->pid > 0)
			command__wait(command);
	}
	if (command->pidfd >= 0)
		close(command->pidfd);
	witness__stop(&command->witness);
	if (command->jit)
		jit_environment__free(command->jit);
	/* The `discover` thread reads it. */
	if (thread__any_abandoned())
		return;
	environment__free(&command->environment);
	account__free(&command->account);
	free(command);
}

pid_t command__pid(const struct command *command)
{
	return command->pid;
}

struct jit_environment *command__jit_environment(const struct command *command)
{
	return command->jit;
}

int command__pidfd(const struct command *command)
{
	return command->pidfd;
}

void command__each_file(const struct command *command,
			void (*visit)(const char *path, void *context), void *context)
{
	program__each_file(command->path, command->argv + 1, visit, context);
}

unsigned int command__forecast(const struct command *command)
{
	return forecast__runtimes(command->argv);
}

int command__release(struct command *command)
{
	struct progress progress;
	bool failed;

	send(command->channel, "", 1, MSG_NOSIGNAL);
	failed = hear(command, &progress);
	close(command->channel);
	command->channel = -1;
	if (failed)
		explain(command, &progress);
	return failed ? progress.error : 0;
}

void command__forward(struct command *command, int signal, int code)
{
	bool is_echo = signal == command->last_signal &&
		       clock__monotonic() < command->last_signal_time + ECHO_TIME;
	/* A hang-up from the kernel may be for the session's leader alone. */
	bool to_group =
		witness__saw(&command->witness, signal) || (code == SI_KERNEL && signal != SIGHUP);

	if (command->status < 0 && !is_echo && !(to_group && getpgid(command->pid) == getpgrp()))
		kill(command->pid, signal);
	if (!is_echo) {
		command->last_signal = signal;
		command->last_signal_time = clock__monotonic();
	}
}

int command__wait(struct command *command)
{
	int status;

	if (command->status >= 0)
		return command->status;
	if (TEMP_FAILURE_RETRY(waitpid(command->pid, &status, 0)) < 0)
		command->status = COMMAND_PROFILER_FAILED;
	else
		command->status =
			WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	return command->status;
}
