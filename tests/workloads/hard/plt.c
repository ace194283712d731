/* Makes a PLT stub jump to itself, so that all the time goes to it, until a timer ends the run. */
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#include "hard/burn.h"

static volatile long result;

FRAME void calls_library(void)
{
	result = labs(result);
}

static void finish(int number)
{
	_exit(0);
}

int main(void)
{
	struct itimerval soon = { .it_value.tv_usec = 60000 };
	void **slot, *stub;

	calls_library();
	__asm__("lea labs@PLT(%%rip), %0; lea _GLOBAL_OFFSET_TABLE_(%%rip), %1"
		: "=r"(stub), "=r"(slot));
	while (*slot != dlsym(RTLD_DEFAULT, "labs"))
		slot++;
	*slot = stub;
	signal(SIGVTALRM, finish);
	setitimer(ITIMER_VIRTUAL, &soon, NULL);
	calls_library();
	return 1;
}
