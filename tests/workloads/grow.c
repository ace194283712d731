/*
 * Usage: grow [STEP...]
 * Takes each step of its arguments and ends; without any, each step that its input names. A step
 * makes 16 MiB resident, or seems to. After each it prints "done", its resident anonymous, file and
 * shared memory in bytes, and its minor and major faults. The steps that map a file take GROW_FILE,
 * which has that size and is not cached yet.
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB (1UL << 20)
#define SIZE (16 * MIB)
#define HUGE_PAGE (2 * MIB)
#define PAGE 4096
#define STRIPE (MIB / 2)
#define CHILDREN 256
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define INLINE static inline __attribute__((always_inline))
#define STEP(name) \
	static __attribute__((noipa, optimize("no-optimize-sibling-calls"))) void name(void)

static char *last; /* the memory of the last step */
static char *program;

INLINE char *map(size_t size, int flags, int fd)
{
	last = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);
	if (last == MAP_FAILED)
		err(1, "mmap");
	return last;
}

INLINE char *map_small_pages(size_t size)
{
	madvise(map(size, ANONYMOUS, -1), size, MADV_NOHUGEPAGE);
	return last;
}

INLINE char *map_huge_pages(void)
{
	map(SIZE + HUGE_PAGE, ANONYMOUS, -1);
	last += -(uintptr_t)last % HUGE_PAGE;
	madvise(last, SIZE, MADV_HUGEPAGE);
	return last;
}

INLINE void write_all(volatile char *memory, size_t size)
{
	for (size_t at = 0; at < size; at += PAGE)
		memory[at] = 1;
}

INLINE void read_all(const volatile char *memory)
{
	for (size_t at = 0; at < SIZE; at += PAGE)
		(void)memory[at];
}

INLINE int open_file(const char *path)
{
	int fd = open(path ? path : "", O_RDONLY);

	if (fd < 0)
		err(1, "open");
	return fd;
}

STEP(leaks)
{
	write_all(map_small_pages(SIZE), SIZE);
}

/* Among blocks that are freed. */
STEP(leaks_blocks)
{
	for (size_t i = 0; i < SIZE / PAGE; i++) {
		char *volatile brief = malloc(100 + i % 500);

		write_all(malloc(PAGE - 16), 1);
		free(brief);
	}
}

STEP(unmaps)
{
	write_all(map_small_pages(SIZE), SIZE);
	munmap(last, SIZE);
}

STEP(discards)
{
	write_all(map_small_pages(SIZE), SIZE);
	madvise(last, SIZE, MADV_DONTNEED);
}

STEP(touches_again)
{
	write_all(last, SIZE);
}

STEP(frees_lazily)
{
	write_all(map_small_pages(SIZE), SIZE);
	madvise(last, SIZE, MADV_FREE);
}

STEP(shrinks_heap)
{
	write_all(sbrk(SIZE), SIZE);
	sbrk(-SIZE);
}

/* The pages are followed by one that is not theirs to grow into. */
STEP(remaps)
{
	write_all(map_small_pages(SIZE + PAGE), SIZE);
	if (mremap(last, SIZE, 2 * SIZE, MREMAP_MAYMOVE) == MAP_FAILED)
		err(1, "mremap");
}

STEP(populates)
{
	map(SIZE, ANONYMOUS | MAP_POPULATE, -1);
}

STEP(reserves)
{
	if (mmap(NULL, 16384 * SIZE, PROT_NONE, ANONYMOUS | MAP_POPULATE, -1, 0) == MAP_FAILED)
		err(1, "mmap");
}

/* No fault and no mmap tells of these pages. */
STEP(locks)
{
	if (mlock(map_small_pages(SIZE), SIZE))
		err(1, "mlock");
}

/* Of the file that the last step mapped. */
STEP(locks_file)
{
	if (mprotect(last, SIZE, PROT_READ) || mlock(last, SIZE))
		err(1, "mlock");
}

STEP(reads_zeros)
{
	read_all(map_small_pages(SIZE));
}

STEP(reads_huge_zeros)
{
	read_all(map_huge_pages());
}

STEP(rereads_huge_pages)
{
	write_all(map_huge_pages(), SIZE);
	madvise(last, SIZE, MADV_DONTNEED);
	read_all(last);
}

STEP(leaks_huge_pages)
{
	write_all(map_huge_pages(), SIZE);
}

STEP(leaks_hugetlb)
{
	write_all(map(SIZE, ANONYMOUS | MAP_HUGETLB | 21 << MAP_HUGE_SHIFT, -1), SIZE);
}

STEP(shares)
{
	write_all(map(SIZE, MAP_SHARED | MAP_ANONYMOUS, -1), SIZE);
}

STEP(maps_file)
{
	int fd = open_file(getenv("GROW_FILE"));
	char page[PAGE];

	while (read(fd, page, PAGE) > 0)
		;
	read_all(map(SIZE, MAP_PRIVATE, fd));
}

INLINE void read_stripes(uintptr_t parity)
{
	for (const volatile char *page = last; page < last + SIZE; page += PAGE)
		if ((uintptr_t)page / STRIPE % 2 == parity)
			(void)*page;
}

/* How much this and the next map depends on the sizes of the file's folios. */
STEP(maps_even_stripes)
{
	map(SIZE, MAP_PRIVATE, open_file(getenv("GROW_FILE")));
	read_stripes(0);
}

STEP(maps_odd_stripes)
{
	read_stripes(1);
}

STEP(copies_file)
{
	write_all(map(SIZE, MAP_PRIVATE, open_file(getenv("GROW_FILE"))), SIZE);
}

/* Downwards, as calls would. */
STEP(grows_stack)
{
	volatile char *memory = __builtin_alloca(SIZE / 4);

	for (size_t at = SIZE / 4; at > 0; at -= PAGE)
		memory[at - 1] = 1;
}

STEP(maps_cold_file)
{
	madvise(map(SIZE, MAP_PRIVATE, open_file(getenv("GROW_FILE"))), SIZE, MADV_RANDOM);
	for (size_t at = 0; at < SIZE; at += SIZE / 16)
		(void)((volatile char *)last)[at];
}

STEP(reads_file)
{
	if (read(open_file("/dev/zero"), map_small_pages(SIZE), SIZE) != SIZE)
		err(1, "read");
}

/* Each copy replaces a page of the last step's. */
STEP(copies_on_write)
{
	pid_t child = fork();

	write_all(last, SIZE);
	if (!child)
		_exit(0);
	waitpid(child, NULL, 0);
}

/* Each child writes to the same addresses. */
STEP(forks)
{
	map_small_pages(SIZE);
	last += -(uintptr_t)last % HUGE_PAGE;
	for (int i = 0; i < CHILDREN; i++) {
		if (!fork()) {
			write_all(last, SIZE / CHILDREN);
			_exit(0);
		}
		wait(NULL);
	}
}

STEP(spawns)
{
	pid_t child = vfork();

	if (!child) {
		execl(program, program, "leaks", NULL);
		_exit(1);
	}
	waitpid(child, NULL, 0);
}

STEP(execs)
{
	execl(program, program, "leaks_blocks", NULL);
	err(1, "exec");
}

static size_t status_field(const char *status, const char *key)
{
	return strtoul(strstr(status, key) + strlen(key), NULL, 10) * 1024;
}

static __attribute__((noipa)) void report(void)
{
	char status[8192] = "";
	int fd = open("/proc/self/status", O_RDONLY);
	struct rusage usage;

	if (read(fd, status, sizeof(status) - 1) <= 0)
		err(1, "status");
	close(fd);
	getrusage(RUSAGE_SELF, &usage);
	printf("done %zu %zu %zu %ld %ld\n", status_field(status, "RssAnon:"),
	       status_field(status, "RssFile:"), status_field(status, "RssShmem:"), usage.ru_minflt,
	       usage.ru_majflt);
	fflush(stdout);
}

INLINE void take(const char *step)
{
#define TRY(name) (strcmp(step, #name) ? (void)0 : name())
	TRY(leaks);
	TRY(leaks_blocks);
	TRY(unmaps);
	TRY(discards);
	TRY(touches_again);
	TRY(frees_lazily);
	TRY(shrinks_heap);
	TRY(remaps);
	TRY(populates);
	TRY(reserves);
	TRY(locks);
	TRY(locks_file);
	TRY(reads_zeros);
	TRY(reads_huge_zeros);
	TRY(rereads_huge_pages);
	TRY(leaks_huge_pages);
	TRY(leaks_hugetlb);
	TRY(shares);
	TRY(maps_file);
	TRY(maps_even_stripes);
	TRY(maps_odd_stripes);
	TRY(copies_file);
	TRY(grows_stack);
	TRY(maps_cold_file);
	TRY(reads_file);
	TRY(copies_on_write);
	TRY(forks);
	TRY(spawns);
	TRY(execs);
	report();
}

int main(int argc, char **argv)
{
	char step[64];

	program = argv[0];
	report();
	for (int i = 1; i < argc; i++)
		take(argv[i]);
	while (argc == 1 && scanf("%63s", step) == 1)
		take(step);
	return 0;
}
