/*
 * usage: deep DEPTH SECONDS
 * The stack is main, then DEPTH frames that go round first, second and third, and then spin.
 */
#include <stdlib.h>
#include <time.h>

#define FRAME __attribute__((noipa))

static volatile unsigned long sink;
static double seconds;

FRAME static void spin(void)
{
	do {
		for (int i = 0; i < 10000000; i++)
			sink++;
	} while ((double)clock() < seconds * CLOCKS_PER_SEC);
}

/* Each has a frame of another size, and work after its call so that it is no tail call. */
#define LEVEL(name, next, bytes)           \
	FRAME static void name(int depth)  \
	{                                  \
		volatile char room[bytes]; \
		room[0] = 1;               \
		if (depth > 1)             \
			next(depth - 1);   \
		else                       \
			spin();            \
		sink += room[0];           \
	}

static void first(int depth);
LEVEL(third, first, 200)
LEVEL(second, third, 40)
LEVEL(first, second, 8)

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	seconds = strtod(argv[2], NULL);
	first((int)strtol(argv[1], NULL, 10));
	return sink == 0;
}
