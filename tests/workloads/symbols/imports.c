/* Calls through every kind of PLT stub: lazy, for a function whose address is taken, indirect. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int plain(void)
{
	return 1;
}

static int (*choose(void))(void)
{
	return plain;
}

int chosen(void) __attribute__((ifunc("choose")));

int (*volatile taken)(const char *);

int main(int argc, char **argv)
{
	taken = puts;
	puts(argv[0]);
	fflush(stdout);
	return (int)strtol(argv[argc - 1], NULL, 10) + (int)strlen(argv[0]) + chosen();
}
