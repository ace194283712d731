/*
 * Changes its address space as fast as it can, for argv[2] seconds: threads load and unload the
 * library argv[1], map and unmap, and start children that do the same briefly. -DWORK names the
 * library's function, so that frames of two builds can be told apart. That function first runs
 * undisturbed for a while: in the churn, a slow machine may never sample it or find its file.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define STRING(name) #name
#define NAME_OF(macro) STRING(macro)

#ifdef LIBRARY
void WORK(void)
{
	for (volatile int i = 0; i < 100000; i++)
		;
}
#else
static char **arguments;
static time_t end;

/* Calls it once, or until the process has had so much CPU time. */
static inline __attribute__((always_inline)) void use_library(clock_t until)
{
	void *library = dlopen(arguments[1], RTLD_NOW);
	void (*work)(void) = library ? dlsym(library, NAME_OF(WORK)) : NULL;

	if (!work)
		abort();
	do
		work();
	while (until && clock() < until);
	dlclose(library);
}

/* While `map` holds the lock of the mappings, one round may take all of the time. */
static void *load(void *least_rounds)
{
	for (long round = 0; round < (long)least_rounds || time(NULL) < end; round++)
		use_library(0);
	return NULL;
}

/* Enough mappings for a tree of several levels, which splits and merges all the while. */
static void *map(void *unused)
{
	enum {
		COUNT = 300
	};
	size_t page = getpagesize();

	while (time(NULL) < end) {
		char *area =
			mmap(NULL, page * COUNT, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		for (int i = 0; i < COUNT; i += 2)
			mprotect(area + i * page, page, PROT_READ | PROT_EXEC);
		munmap(area, page * COUNT);
	}
	return NULL;
}

static void spawn(void)
{
	while (time(NULL) < end) {
		int status;

		if (fork() == 0) {
			execl(arguments[0], arguments[0], arguments[1], NULL);
			_exit(1);
		}
		if (wait(&status) < 0 || status)
			abort();
	}
}

int main(int argc, char **argv)
{
	pthread_t loader, mapper;

	arguments = argv;
	if (argc < 3)
		return load((void *)1) != NULL;
	use_library(clock() + CLOCKS_PER_SEC / 2);
	end = time(NULL) + atoi(argv[2]);
	pthread_create(&loader, NULL, load, (void *)100);
	pthread_create(&mapper, NULL, map, NULL);
	spawn();
	pthread_join(loader, NULL);
	pthread_join(mapper, NULL);
	return 0;
}
#endif
