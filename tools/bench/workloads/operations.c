/*
 * Usage: operations switch|malloc
 * Times a switch between two threads that pass a byte to and fro on one CPU, or a malloc with its
 * free.
 */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "repeat.h"

static int there[2], back[2];

static void *echo(void *unused)
{
	char byte;

	while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
		;
	return unused;
}

static void start_echo(void)
{
	pthread_t thread;
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	if (sched_setaffinity(0, sizeof(one), &one) || pipe(there) || pipe(back) ||
	    pthread_create(&thread, NULL, echo, NULL))
		errx(1, "cannot start the second thread");
}

static int switch_twice(void)
{
	char byte = 0;

	if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
		err(1, "cannot pass the byte");
	return 2;
}

static int allocate_once(void)
{
	void *volatile block = malloc(64);

	free(block);
	return 1;
}

int main(int argc, char **argv)
{
	bool switches = argc > 1 && strcmp(argv[1], "switch") == 0;

	if (switches)
		start_echo();
	return repeat(switches ? switch_twice : allocate_once);
}
