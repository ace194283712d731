/* Time inside the C library, on the first thread and on another. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hard/burn.h"

static char source[1 << 14], target[1 << 14];
static volatile size_t size = sizeof(source);

FRAME void copies(void)
{
	FOR_MILLISECONDS(100)
	{
		memcpy(target, source, size);
		STAY();
	}
}

FRAME void allocates(void)
{
	FOR_MILLISECONDS(100)
	{
		void *volatile block = malloc(size / 64);

		free(block);
	}
}

FRAME int compare(const void *a, const void *b)
{
	for (int i = 0; i < 50; i++)
		STAY();
	return *(const int *)a - *(const int *)b;
}

FRAME void sorts(void)
{
	int numbers[16];

	FOR_MILLISECONDS(100)
	{
		for (int i = 0; i < 16; i++)
			numbers[i] = i * 7 % 16;
		qsort(numbers, 16, sizeof(*numbers), compare);
	}
}

FRAME void formats(void)
{
	FOR_MILLISECONDS(100)
	snprintf(target, 100, "%zu %s %f", size, "text", size / 3.0);
}

FRAME void reads_clock(void)
{
	struct timespec now;

	FOR_MILLISECONDS(100)
	clock_gettime(CLOCK_MONOTONIC, &now);
}

FRAME void *thread_main(void *unused)
{
	formats();
	return unused;
}

int main(void)
{
	pthread_t thread;

	copies();
	allocates();
	sorts();
	reads_clock();
	pthread_create(&thread, NULL, thread_main, NULL);
	return pthread_join(thread, NULL);
}
