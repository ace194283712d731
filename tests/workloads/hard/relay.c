/* Stands between two frames, to be built without unwind tables. */
#include "hard/burn.h"

FRAME void relay_inner(void (*callback)(void))
{
	volatile char buffer[100];

	buffer[0] = 0;
	callback();
	(void)buffer[0];
}

FRAME void relay_outer(void (*callback)(void))
{
	relay_inner(callback);
	STAY();
}
