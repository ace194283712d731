/* main, outer, middle, burn. With an argument, it first waits for a line on its input. */
#include <stdio.h>

#include "hard/burn.h"

#ifndef MIDDLE
#define MIDDLE middle
#endif

FRAME void MIDDLE(void)
{
	volatile char buffer[100];

	buffer[0] = 0;
	burn(150 + buffer[0]);
	STAY();
}

FRAME void outer(void)
{
	MIDDLE();
	STAY();
}

int main(int count, char **arguments)
{
	if (count > 1) {
		puts(arguments[1]);
		fflush(stdout);
		getchar();
	}
	outer();
	return 0;
}
