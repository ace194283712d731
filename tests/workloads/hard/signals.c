/* A handler that interrupts a loop, and a second that interrupts the first. */
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>

#include "hard/burn.h"

static volatile sig_atomic_t first_done, second_done;

static void ring_soon(int timer)
{
	struct itimerval soon = { .it_value.tv_usec = 20000 };

	setitimer(timer, &soon, NULL);
}

FRAME void second_handler(int number)
{
	burn(100);
	second_done = number;
}

FRAME void wait_for_second(void)
{
	while (!second_done)
		;
}

FRAME void first_handler(int number)
{
	burn(100);
	ring_soon(ITIMER_PROF);
	wait_for_second();
	first_done = number;
}

FRAME void wait_for_first(void)
{
	while (!first_done)
		;
}

/* With an argument, the handlers run on a stack of their own. */
int main(int count, char **arguments)
{
	stack_t stack = { .ss_sp = malloc(1 << 16), .ss_size = 1 << 16 };
	struct sigaction action = { .sa_flags = count > 1 ? SA_ONSTACK : 0 };

	sigaltstack(&stack, NULL);
	action.sa_handler = first_handler;
	sigaction(SIGVTALRM, &action, NULL);
	action.sa_handler = second_handler;
	sigaction(SIGPROF, &action, NULL);
	ring_soon(ITIMER_VIRTUAL);
	wait_for_first();
	return 0;
}
