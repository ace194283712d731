/* main, relay_outer, relay_inner, callback, burn. */
#include "hard/burn.h"

void relay_outer(void (*callback)(void));

FRAME void callback(void)
{
	burn(150);
	STAY();
}

int main(void)
{
	relay_outer(callback);
	return 0;
}
