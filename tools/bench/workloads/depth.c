/*
 * Usage: depth FRAMES [PATHS [ROUNDS]]
 * Spins at the end of a chain of calls through 1,024 functions, whose frames and code vary in size.
 * Each round, of about a millisecond, takes another pseudo-random path: a new one, or one of PATHS.
 * FRAMES counts the whole stack. It prints a line when it starts. With ROUNDS, it runs that many
 * for each byte of its input and once more at its end, and prints a line each time.
 */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define FUNCTIONS 1024
/* _start, two of glibc's, main and spin. */
#define OTHER_FRAMES 5
#define SPINS 1500000

typedef uint64_t link_fn(uint64_t path, long left);

static link_fn *const links[FUNCTIONS];
static volatile int never;
static long spins = SPINS;

static __attribute__((noipa)) uint64_t spin(uint64_t value)
{
	for (long left = spins; left > 0; left--) {
		value = value * 5 + 1;
		__asm__ volatile("" : "+r"(value));
	}
	return value;
}

static inline uint64_t next(uint64_t path)
{
	return path * 6364136223846793005 + 1442695040888963407;
}

/* Locals take 8 to 248 bytes, and code 0.1 to 1 KiB. Up to two registers live across the call. */
#define DEFINE(n)                                                                                 \
	static __attribute__((noipa)) uint64_t link_##n(uint64_t path, long left)                 \
	{                                                                                         \
		volatile uint64_t locals[1 + 0##n * 7 % 31];                                      \
		uint64_t result;                                                                  \
                                                                                                  \
		locals[0] = path = next(path);                                                    \
		if (never)                                                                        \
			__asm__ volatile(".fill %c0, 4, 0" : : "i"(0##n * 37 % 227));             \
		result = left > 1 ? links[(path >> 40) % FUNCTIONS](path, left - 1) : spin(path); \
		return result + locals[0] + (0##n % 2 ? path : 0) + (0##n % 3 ? left : 0);        \
	}
#define NAME(n) link_##n,

/* The numbers are octal. */
#define EACH_8(f, n) f(n##0) f(n##1) f(n##2) f(n##3) f(n##4) f(n##5) f(n##6) f(n##7)
#define EACH_64(f, n)   \
	EACH_8(f, n##0) \
	EACH_8(f, n##1) \
	EACH_8(f, n##2) \
	EACH_8(f, n##3) EACH_8(f, n##4) EACH_8(f, n##5) EACH_8(f, n##6) EACH_8(f, n##7)
#define EACH_512(f, n)   \
	EACH_64(f, n##0) \
	EACH_64(f, n##1) \
	EACH_64(f, n##2) \
	EACH_64(f, n##3) EACH_64(f, n##4) EACH_64(f, n##5) EACH_64(f, n##6) EACH_64(f, n##7)
#define EACH(f) EACH_512(f, 0) EACH_512(f, 1)

EACH(DEFINE)

static link_fn *const links[FUNCTIONS] = { EACH(NAME) };

int main(int argc, char **argv)
{
	long frames = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	uint64_t paths = argc > 2 ? strtoull(argv[2], NULL, 10) : 0;
	uint64_t rounds = argc > 3 ? strtoull(argv[3], NULL, 10) : 0;
	uint64_t round = 0;
	char byte;

	if (frames <= OTHER_FRAMES)
		return 2;
	/* The way down and up again must stay a small part of the time. */
	if (!rounds)
		spins *= 1 + frames / 250;
	setlinebuf(stdout);
	puts("started");
	for (bool more = true; more; puts("done")) {
		more = rounds && read(STDIN_FILENO, &byte, 1) == 1;
		do {
			uint64_t path = next(next(paths ? round % paths : round));

			links[(path >> 40) % FUNCTIONS](path, frames - OTHER_FRAMES);
			round++;
		} while (!rounds || round % rounds);
	}
	return 0;
}
