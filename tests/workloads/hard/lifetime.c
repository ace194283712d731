/* Time before main and after it: in relocation, in a constructor, at exit and in a destructor. */
#include <stdlib.h>

#include "hard/burn.h"

static void chosen(void)
{
}

/* The loader calls this while it relocates, when no library can be called yet. */
FRAME void (*resolver(void))(void)
{
	for (long i = 0; i < 200000000; i++)
		STAY();
	return chosen;
}

void indirect(void) __attribute__((ifunc("resolver")));

FRAME __attribute__((constructor)) void constructor(void)
{
	burn(80);
	STAY();
}

FRAME __attribute__((destructor)) void destructor(void)
{
	burn(80);
	STAY();
}

FRAME void at_exit(void)
{
	burn(80);
	STAY();
}

int main(void)
{
	indirect();
	return atexit(at_exit);
}
