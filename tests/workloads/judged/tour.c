/* A short visit to each kind of code that is hard to unwind, for the single-stepping judge. */
#define _GNU_SOURCE
#include <alloca.h>
#include <elf.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define STACK_SIZE (64 << 10)

static volatile int one = 1, handled;
static jmp_buf escape;

/* Far from any other stack, as the judge needs, and full of what looks like return addresses. */
static char *new_stack(void)
{
	char *area =
		mmap(NULL, 8 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *stack = area + (4 << 20);

	for (int i = 1; i <= 64; i++)
		((void **)(stack + STACK_SIZE))[-i] = (char *)new_stack + 8;
	return stack;
}

NOINLINE static long leaf(long value)
{
	return value * one + 1;
}

NOINLINE static long many_registers(long a, long b, long c, long d, long e, long f, long g, long h)
{
	if (a < 0)
		return b;
	return leaf(a) * leaf(b) + leaf(c) * leaf(d) + leaf(e) * leaf(f) + leaf(g) * h + a + b + c;
}

NOINLINE static long realigned(int count, long a, long b, long c, long d, long e, long f)
{
	_Alignas(64) char aligned[64];
	char variable[count];

	KEEP(aligned);
	KEEP(variable);
	return many_registers(a, b, c, d, e, f, a, b) + a + f;
}

NOINLINE static long large_frame(void)
{
	char buffer[256 << 10];

	KEEP(buffer);
	KEEP(alloca(one * 100));
	return leaf(1) + 1;
}

NOINLINE __attribute__((cold)) static void rarely(void)
{
	handled += leaf(2);
}

NOINLINE static long with_cold_part(long value)
{
	long result = leaf(value);

	if (one) {
		rarely();
		result += leaf(result);
	}
	return result + value;
}

NOINLINE static long jump_table(int which)
{
	switch (which) {
	case 0:
		return leaf(3);
	case 1:
		return with_cold_part(4) + 1;
	case 2:
		return large_frame();
	case 3:
		return realigned(one * 40, 1, 2, 3, 4, 5, 6) * 2;
	case 4:
		return many_registers(-one, 2, 3, 4, 5, 6, 7, 8) - 1;
	default:
		return 0;
	}
}

NOINLINE __attribute__((noreturn)) static void jump_out(void)
{
	longjmp(escape, 1);
}

NOINLINE static void ends_with_call(void)
{
	leaf(5);
	jump_out();
}

static int compare(const void *left, const void *right)
{
	return (int)leaf(*(const int *)left - *(const int *)right) - 1;
}

static void use_library(void)
{
	int numbers[] = { 5, 3, 8, 1, 9, 2 };
	char *text = malloc(300);
	struct timespec now;

	qsort(numbers, 6, sizeof(numbers[0]), compare);
	snprintf(text, 100, "%d %s %g", numbers[0], "text", 1.5e200);
	memcpy(text + 150, text, one * 100);
	KEEP(text);
	free(text);
	clock_gettime(CLOCK_MONOTONIC, &now);
}

NOINLINE static long descend_wide(unsigned long path, int left);

/* The bits of `path` choose the frames. */
NOINLINE static long descend(unsigned long path, int left)
{
	long result = left ? (path & 1 ? descend_wide : descend)(path >> 1, left - 1) : leaf(1);

	KEEP(result);
	return result;
}

NOINLINE static long descend_wide(unsigned long path, int left)
{
	char buffer[1500];

	KEEP(buffer);
	return descend(path, left) + 1;
}

/* More frames in a page than a run has, and more pages than the window; then others in their place.
 */
static void go_deep(void)
{
	handled += descend(0xfffUL << 36, one * 48) + descend(0x555UL << 20, one * 36);
}

NOINLINE __attribute__((used)) static long relay(long (*callee)(long))
{
	return callee(1) + 1;
}

extern const Elf64_Ehdr __ehdr_start; /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */

static size_t file_offset(const char *code)
{
	const Elf64_Phdr *segment = (void *)((char *)&__ehdr_start + __ehdr_start.e_phoff);
	size_t address;

	while (segment->p_type != PT_LOAD)
		segment++;
	address = code - (char *)&__ehdr_start + segment->p_vaddr;
	while (address - segment->p_vaddr >= segment->p_memsz)
		segment++;
	return address - segment->p_vaddr + segment->p_offset;
}

/* Runs a second mapping of its own code, and then a third, which lies over it a page further on. */
static void replace_mapping(void)
{
	size_t page = getpagesize(), offset = file_offset((char *)relay), size = offset + 3 * page;
	char *area = mmap(NULL, size + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int fd = open("/proc/self/exe", O_RDONLY);

	for (char *start = area; start <= area + page; start += page) {
		if (mmap(start, size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd, 0) !=
		    start)
			exit(1);
		handled += ((__typeof__(&relay))(start + offset))(leaf);
	}
	munmap(area, size + page);
	close(fd);
}

static void on_signal(int number)
{
	handled++;
	if (number == SIGUSR1)
		raise(SIGUSR2);
}

static void handle_signals(void)
{
	stack_t alternate = { .ss_sp = new_stack(), .ss_size = STACK_SIZE };
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };

	sigaltstack(&alternate, NULL);
	sigaction(SIGURG, &action, NULL);
	sigaction(SIGUSR2, &action, NULL);
	action.sa_flags |= SA_ONSTACK;
	sigaction(SIGUSR1, &action, NULL);
	raise(SIGUSR1);
}

static void *in_thread(void *argument)
{
	with_cold_part(6);
	return argument;
}

static int in_clone(void *argument)
{
	return in_thread(argument) != NULL;
}

static void start_tasks(void)
{
	pthread_t thread;
	pid_t child;

	pthread_create(&thread, NULL, in_thread, NULL);
	pthread_join(thread, NULL);
	waitpid(clone(in_clone, new_stack() + STACK_SIZE, CLONE_VM | SIGCHLD, NULL), NULL, 0);
	child = vfork();
	if (child == 0)
		_exit(0);
	waitpid(child, NULL, 0);
}

#ifdef __GLIBC__
static ucontext_t scheduler, fiber;

static void in_fiber(void)
{
	with_cold_part(7);
	swapcontext(&fiber, &scheduler);
	leaf(8);
#ifdef __aarch64__
	/* There the root goes on by a plain branch, which a shadow stack does not see. */
	setcontext(&scheduler);
#endif
}

static void run_fiber(void)
{
	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = new_stack(), .ss_size = STACK_SIZE };
	fiber.uc_link = &scheduler;
	makecontext(&fiber, in_fiber, 0);
	swapcontext(&scheduler, &fiber);
	swapcontext(&scheduler, &fiber);
}
#endif

__attribute__((constructor)) static void before_main(void)
{
	handled += leaf(9);
}

int main(void)
{
	/* First, because the judge cannot follow a signal into a switch of stacks. */
	if (!setjmp(escape))
		ends_with_call();
#ifdef __GLIBC__
	run_fiber();
#endif
	handle_signals();
	for (int which = 0; which < 6; which++)
		handled += jump_table(which * one) != 0;
	use_library();
	go_deep();
	replace_mapping();
	start_tasks();
	return handled < 2;
}
