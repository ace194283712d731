/*
 * For each line of input, repeats one operation for a while and prints the nanoseconds of CPU time
 * that each took. A call of `operate` returns how many it did.
 */
#pragma once

#include <stdio.h>
#include <time.h>

#define NANOSECONDS 2e8
#define BETWEEN_CLOCK_READS 5000

static double cpu_nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int repeat(int (*operate)(void))
{
	setlinebuf(stdout);
	puts("started");
	while (getchar() != EOF) {
		double start = cpu_nanoseconds(), spent;
		long count = 0;

		do {
			for (int i = 0; i < BETWEEN_CLOCK_READS; i++)
				count += operate();
		} while ((spent = cpu_nanoseconds() - start) < NANOSECONDS);
		printf("%f\n", spent / (double)count);
	}
	return 0;
}
