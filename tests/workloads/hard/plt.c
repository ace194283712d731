/* Calls a function so short that much of the time goes to its PLT stub. */
#include <stdlib.h>

#include "hard/burn.h"

FRAME void calls_library(void)
{
	FOR_MILLISECONDS(200)
	{
		for (int i = 0; i < 50; i++) {
			volatile long result = labs(i);

			(void)result;
		}
	}
}

int main(void)
{
	calls_library();
	return 0;
}
