/* What the workloads share: a leaf that uses CPU time, and ways to keep frames from vanishing. */
#pragma once

#include <time.h>

#ifdef __clang__
#define FRAME __attribute__((noinline, used))
#else
#define FRAME __attribute__((noipa))
#endif

/* After a call, keeps it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

static inline __attribute__((always_inline)) long cpu_milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Repeats the next statement for about that much CPU time. */
#define FOR_MILLISECONDS(time)                                                    \
	for (long end_ = cpu_milliseconds() + (time); cpu_milliseconds() < end_;) \
		for (int turn_ = 0; turn_ < 2000; turn_++)

static FRAME __attribute__((unused)) void burn(int milliseconds)
{
	FOR_MILLISECONDS(milliseconds)
	{
		for (int i = 0; i < 200; i++)
			STAY();
	}
}
