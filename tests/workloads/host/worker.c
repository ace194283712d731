/*
 * worker MILLISECONDS: says "ready PID". Then, for each line of input, it spends that much CPU time
 * in main > outer > inner, and says "done".
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;

__attribute__((noipa)) static void inner(void)
{
	for (int i = 0; i < 500000; i++)
		sink += i;
}

__attribute__((noipa)) static void outer(long milliseconds)
{
	clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000);

	while (clock() < end)
		inner();
}

int main(int argc, char **argv)
{
	char line[16];

	setlinebuf(stdout);
	printf("ready %d\n", getpid());
	while (argc > 1 && fgets(line, sizeof(line), stdin)) {
		outer(atol(argv[1]));
		puts("done");
	}
	return 0;
}
