/*
 * Usage: operations switch|malloc
 * For each line of its input, repeats one operation for a while and prints the nanoseconds of CPU
 * time that each took: a switch between two threads that pass a byte to and fro on one CPU, or a
 * malloc with its free.
 */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define NANOSECONDS 2e8
#define BETWEEN_CLOCK_READS 5000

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

static double cpu_nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int argc, char **argv)
{
	bool switches = argc > 1 && strcmp(argv[1], "switch") == 0;

	if (switches)
		start_echo();
	setlinebuf(stdout);
	puts("started");
	while (getchar() != EOF) {
		double start = cpu_nanoseconds(), spent;
		long count = 0;

		do {
			for (int i = 0; i < BETWEEN_CLOCK_READS; i++)
				count += switches ? switch_twice() : allocate_once();
		} while ((spent = cpu_nanoseconds() - start) < NANOSECONDS);
		printf("%f\n", spent / (double)count);
	}
	return 0;
}
