/* A library. Its copies differ in the digits of one name. */
#include "hard/burn.h"

static FRAME void plugin_000(int milliseconds)
{
	FOR_MILLISECONDS(milliseconds)
	{
		for (int i = 0; i < 50; i++)
			STAY();
	}
}

void run(int milliseconds)
{
	plugin_000(milliseconds);
	STAY();
}
