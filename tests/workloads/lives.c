/*
 * usage: lives
 * Allocates across the events of a process's life. A thread other than the main one reads a command
 * a line, and answers each with "done". Every site allocates COUNT blocks of SIZE bytes.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/sched.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))
#define SIZE 8192
#define COUNT 100

static void *volatile blocks[COUNT];
static sem_t main_may_end;
static pid_t last_child;
static char **arguments;

#define SITE(name)                                \
	FRAME static void name(void)              \
	{                                         \
		for (int i = 0; i < COUNT; i++)   \
			blocks[i] = malloc(SIZE); \
	}

SITE(first)
SITE(second)
SITE(third)

static void free_all(void)
{
	for (int i = 0; i < COUNT; i++)
		free(blocks[i]);
}

static void say(const char *line)
{
	if (write(1, line, strlen(line)) < 0)
		_exit(1);
}

/* A byte at a time, since a child or the next program reads on. */
static void read_line(char *line, size_t size)
{
	size_t length = 0;

	while (length < size - 1) {
		if (read(0, line + length, 1) != 1)
			_exit(0);
		if (line[length] == '\n')
			break;
		length++;
	}
	line[length] = 0;
}

/* The child takes the commands until it is told to exit. */
static void wait_for_child(pid_t child)
{
	if (child < 0)
		abort();
	if (child) {
		last_child = child;
		waitpid(child, NULL, 0);
	}
}

static pid_t fork_with_last_pid(void)
{
	struct clone_args request = { .exit_signal = SIGCHLD,
				      .set_tid = (size_t)&last_child,
				      .set_tid_size = 1 };

	return (pid_t)syscall(SYS_clone3, &request, sizeof(request));
}

static void run_short_children(int count)
{
	for (int i = 0; i < count; i++) {
		pid_t child = fork();

		if (!child) {
			first();
			_exit(0);
		}
		wait_for_child(child);
	}
}

static void start_idle_children(int count)
{
	for (int i = 0; i < count; i++)
		if (!fork())
			for (;;)
				pause();
}

FRAME static void *serve(void *unused)
{
	char line[64];
	pthread_t thread;
	int count;

	for (;;) {
		say("done\n");
		read_line(line, sizeof(line));
		if (!strcmp(line, "first"))
			first();
		else if (!strcmp(line, "second"))
			second();
		else if (!strcmp(line, "third"))
			third();
		else if (!strcmp(line, "free"))
			free_all();
		else if (!strcmp(line, "end-main"))
			sem_post(&main_may_end);
		else if (!strcmp(line, "end-thread"))
			return pthread_create(&thread, NULL, serve, NULL) ? NULL : unused;
		else if (!strcmp(line, "exec"))
			execv(arguments[0], arguments);
		else if (!strcmp(line, "fork"))
			wait_for_child(fork());
		else if (!strcmp(line, "fork-with-last-pid"))
			wait_for_child(fork_with_last_pid());
		else if (!strcmp(line, "exit"))
			_exit(0);
		else if (sscanf(line, "short-children %d", &count) == 1)
			run_short_children(count);
		else if (sscanf(line, "idle-children %d", &count) == 1)
			start_idle_children(count);
		else if (strncmp(line, "dlopen ", 7) || !dlopen(line + 7, RTLD_NOW))
			abort();
	}
}

int main(int count, char **words)
{
	pthread_t thread;

	arguments = words;
	sem_init(&main_may_end, 0, 0);
	if (count != 1 || pthread_create(&thread, NULL, serve, NULL))
		return 1;
	while (sem_wait(&main_may_end))
		;
	/* pthread_exit() would load a library to unwind with. */
	syscall(SYS_exit, 0);
}
