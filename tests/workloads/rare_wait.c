/*
 * usage: rare_wait callers|kernel DEPTH [wait]
 * Many short waits and a few long ones, all at one instruction and stack pointer. They differ in a
 * caller DEPTH frames up, or only in the kernel. Prints each kind's microseconds off the CPU.
 * With `wait`, it first reads a byte of its input.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "off_cpu.h"

#define FRAME __attribute__((noipa))
#define ROUNDS 30
#ifndef SHORT_WAITS
#define SHORT_WAITS 800
#endif

static int there[2], back[2], timer, wrappers;
static volatile long sink;

FRAME static void wrapper(int fd, int depth)
{
	long word;

	if (depth)
		wrapper(fd, depth - 1);
	else
		sink = read(fd, &word, sizeof(word));
	sink++;
}

FRAME static void ask_often(int fd)
{
	wrapper(fd, wrappers);
	sink++;
}

FRAME static void ask_seldom(int fd)
{
	wrapper(fd, wrappers);
	sink++;
}

/* One call serves both kinds of wait. */
FRAME static double ask(void (*caller)(int), int fd, int times)
{
	double before = off_cpu();

	for (int i = 0; i < times; i++) {
		if (fd == timer)
			timerfd_settime(fd, 0, &(struct itimerspec){ .it_value.tv_nsec = 30000000 },
					NULL);
		else
			sink = write(there[1], "x", 1);
		caller(fd);
	}
	return off_cpu() - before;
}

int main(int argc, char **argv)
{
	double total[2] = {};
	char byte;

	timer = timerfd_create(CLOCK_MONOTONIC, 0);
	if (argc < 3 || timer < 0 || pipe(there) || pipe(back))
		return 2;
	if (argc > 3)
		sink = read(STDIN_FILENO, &byte, 1);
	wrappers = atoi(argv[2]);
	if (!fork()) {
		close(there[1]);
		while (read(there[0], &byte, 1) > 0) {
			work_before_answering();
			sink = write(back[1], "x", 1);
		}
		_exit(0);
	}
	for (volatile int turn = 0; turn < 2 * ROUNDS; turn++) {
		int slow = turn % 2;

		total[slow] += ask(slow && !strcmp(argv[1], "callers") ? ask_seldom : ask_often,
				   slow ? timer : back[0], slow ? 1 : SHORT_WAITS);
	}
	printf("%.0f %.0f\n", total[0], total[1]);
	return 0;
}
