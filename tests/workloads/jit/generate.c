/*
 * A small JIT. Usage: generate [DUMP_PATH]. It runs the same generated code as "first"
 * and then, at the same address, as "second", which each call the C function of their name.
 * If the line that starts it is "stay", it sleeps at the end.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "../../unit/jit_writing.h"

#ifdef __aarch64__
/* stp x29, x30, [sp, #-48]!; mov x29, sp; blr x0; ldp x29, x30, [sp], #48; ret */
static const uint32_t code[] = { 0xa9bd7bfd, 0x910003fd, 0xd63f0000, 0xa8c37bfd, 0xd65f03c0 };
#else
/* push rbp; mov rbp, rsp; call rdi; pop rbp; ret */
static const uint8_t code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
#endif

static void (*generated)(void (*)(void));
static volatile long sink;

static uint64_t now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

__attribute__((noipa)) static void spin(void)
{
	for (uint64_t end = now(CLOCK_PROCESS_CPUTIME_ID) + 400000000;
	     now(CLOCK_PROCESS_CPUTIME_ID) < end;)
		for (int i = 0; i < 100000; i++)
			sink++;
}

__attribute__((noipa)) static void in_first(void)
{
	spin();
	sink++;
}

/* Native and generated frames take turns. */
__attribute__((noipa)) static void in_second(void)
{
	static int depth;

	if (++depth < 50)
		generated(in_second);
	else
		spin();
	sink++;
}

static void announce(FILE *file, int dump, const char *name)
{
	/* File times come from the coarse clock, which stands still if its CPU is stalled. */
	for (uint64_t end = now(CLOCK_MONOTONIC) + 16000000; now(CLOCK_MONOTONIC_COARSE) < end;)
		usleep(4000);
	if (dump)
		dump__load(file, now(CLOCK_MONOTONIC), (uintptr_t)generated, sizeof(code), name);
	else
		fprintf(file, "%lx %zx %s\n", (uintptr_t)generated, sizeof(code), name);
	fflush(file);
}

int main(int argc, char **argv)
{
	int dump = argc > 2, stays;
	char path[64];
	FILE *file;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	file = fopen(dump ? argv[2] : path, "w+");
	generated = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (!file || generated == MAP_FAILED)
		return 1;
	memcpy(generated, code, sizeof(code));
	__builtin___clear_cache((char *)generated, (char *)generated + sizeof(code));
	if (dump) {
		mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0);
		dump__header(file, 0);
	}
	announce(file, dump, "first");
	puts("ready");
	fflush(stdout);
	stays = getchar() == 's';
	generated(in_first);
	announce(file, dump, "second");
	generated(in_second);
	if (stays) {
		puts("done");
		fflush(stdout);
		pause();
	}
	return 0;
}
