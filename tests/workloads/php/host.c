/*
 * Usage: host DAMAGE [LIBRARY]. Runs engine.c in thread_0, the main thread, to thread_2. Only
 * thread_2 has the damage. A LIBRARY is loaded by dlopen, when thread_1 exists and thread_2 does
 * not. With -DALONE there is only thread_0. With -DCOPY=VARIABLE it uses a variable of the engine.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "php/engine.h"

#ifdef ALONE
#define THREADS 1
#else
#define THREADS 3
#endif

#pragma weak engine__start
#pragma weak engine__run

static __typeof__(engine__start) *start = engine__start;
static __typeof__(engine__run) *run = engine__run;
static pthread_barrier_t loaded, running;

static void ready(void)
{
	if (pthread_barrier_wait(&running))
		write(STDOUT_FILENO, "ready\n", 6);
}

#define DEFINE_THREAD(number)                                      \
	__attribute__((noipa)) void *thread_##number(void *damage) \
	{                                                          \
		pthread_barrier_wait(&loaded);                     \
		run(number, damage, ready);                        \
		return NULL;                                       \
	}

DEFINE_THREAD(0)
DEFINE_THREAD(1)
DEFINE_THREAD(2)

int main(int argc, char **argv)
{
	pthread_t thread;

#ifdef COPY
	extern volatile char COPY;

	(void)COPY;
#endif
	pthread_barrier_init(&loaded, NULL, THREADS);
	pthread_barrier_init(&running, NULL, THREADS);
	if (THREADS > 1)
		pthread_create(&thread, NULL, thread_1, "none");
	if (argc > 2) {
		void *library = dlopen(argv[2], RTLD_NOW);

		if (!library)
			return fprintf(stderr, "%s\n", dlerror());
		start = dlsym(library, "engine__start");
		run = dlsym(library, "engine__run");
	}
	start();
	if (THREADS > 1)
		pthread_create(&thread, NULL, thread_2, argv[1]);
	return thread_0("none") != NULL;
}
