#include <pthread.h>

#include "../../hard/burn.h"

void callback(int grow);

FRAME void c_calls_back(void)
{
	for (long end = cpu_milliseconds() + 100; cpu_milliseconds() < end;)
		callback(0);
}

FRAME void c_before_move(void)
{
	burn(100);
	STAY();
}

FRAME void c_after_move(void)
{
	burn(100);
	STAY();
}

FRAME void c_outer(void)
{
	c_before_move();
	callback(1);
	c_after_move();
	c_calls_back();
	STAY();
}

FRAME void *c_thread(void *unused)
{
	c_calls_back();
	return unused;
}

void c_start_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, c_thread, NULL);
	pthread_join(thread, NULL);
}
