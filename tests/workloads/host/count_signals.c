/* Says "ready", waits for SIGINT or SIGTERM, and exits with how many came within half a second. */
#include <signal.h>
#include <stdio.h>
#include <time.h>

int main(void)
{
	struct timespec patience = { .tv_nsec = 500000000 };
	sigset_t signals;
	int count = 1;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	puts("ready");
	fflush(stdout);
	while (sigwaitinfo(&signals, NULL) < 0)
		continue;
	while (sigtimedwait(&signals, NULL, &patience) > 0)
		count++;
	return count;
}
