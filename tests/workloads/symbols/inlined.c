/* Spins in main > work > middle > innermost, of which the last two are inlined. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "inlined.h"

unsigned long other_unit(unsigned long value);

static inline __attribute__((always_inline)) unsigned long middle(unsigned long value)
{
	if (__builtin_expect(value == 1, 0))
		abort();
	return innermost(value) ^ 5;
}

static __attribute__((noinline)) unsigned long work(unsigned long turns)
{
	unsigned long value = 7;

	while (turns--)
		value = middle(value);
	return value;
}

int main(int argc, char **argv)
{
	puts("ready");
	fflush(stdout);
	return other_unit(work(argc > 1 ? strtoul(argv[1], NULL, 10) : strlen(argv[0]))) == 3;
}
