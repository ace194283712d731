/*
 * A server that leaks, through malloc and through mmap, among much brief allocation. For each line
 * of its input it serves some requests, and prints the CPU nanoseconds that each took and the bytes
 * that each leak holds. With the argument "faults" it only takes page faults, and prints their
 * cost.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define REQUESTS 1000
#define FIELDS 10
#define FIELD_SIZE 60
#define SESSION_SIZE 4096
#define MAPPING_SIZE (1 << 20)
#define FAULTED_SIZE (64 << 20)
#define APART __attribute__((noipa))

static void *volatile kept;
static size_t sessions, mappings;

static char *map(size_t size)
{
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	madvise(memory, size, MADV_NOHUGEPAGE);
	return memory;
}

static APART void leak_session(void)
{
	char *session = malloc(SESSION_SIZE);

	if (!session)
		err(1, "malloc");
	kept = memset(session, 1, SESSION_SIZE);
	sessions += SESSION_SIZE;
}

static APART void leak_mapping(void)
{
	kept = memset(map(MAPPING_SIZE), 1, MAPPING_SIZE);
	mappings += MAPPING_SIZE;
}

static APART void handle(int request)
{
	char *fields[FIELDS];

	for (int i = 0; i < FIELDS; i++) {
		fields[i] = malloc(FIELD_SIZE);
		if (!fields[i])
			err(1, "malloc");
		snprintf(fields[i], FIELD_SIZE, "field %d of request %d", i, request);
		kept = fields[i];
	}
	for (volatile int i = 0; i < 20000; i++)
		;
	for (int i = 0; i < FIELDS; i++)
		free(fields[i]);
}

static long serve(void)
{
	for (int request = 0; request < REQUESTS; request++) {
		handle(request);
		if (request % 4 == 0)
			leak_session();
		if (request % 500 == 0)
			leak_mapping();
	}
	return REQUESTS;
}

static long take_faults(void)
{
	long page = sysconf(_SC_PAGESIZE);
	volatile char *memory = map(FAULTED_SIZE);

	for (long at = 0; at < FAULTED_SIZE; at += page)
		memory[at] = 1;
	munmap((void *)memory, FAULTED_SIZE);
	return FAULTED_SIZE / page;
}

int main(int argc, char **argv)
{
	long (*work)(void) = argc > 1 && !strcmp(argv[1], "faults") ? take_faults : serve;

	setlinebuf(stdout);
	puts("started");
	while (getchar() != EOF) {
		clock_t start = clock();
		long count = work();

		printf("%f %zu %zu\n",
		       (double)(clock() - start) * 1e9 / CLOCKS_PER_SEC / (double)count, sessions,
		       mappings);
	}
	return 0;
}
