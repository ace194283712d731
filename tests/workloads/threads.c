/* Three threads wait for a line of input and then spin. Prints the CPU time of them all. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))
#define THREADS 3

static pthread_barrier_t barrier;
static volatile unsigned long sink;

static double cpu_seconds(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
	       (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

FRAME static void *work(void *unused)
{
	pthread_barrier_wait(&barrier);
	while (cpu_seconds() < 4.5)
		for (int i = 0; i < 1000000; i++)
			sink++;
	return unused;
}

int main(void)
{
	pthread_t threads[THREADS];

	pthread_barrier_init(&barrier, NULL, THREADS + 1);
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	puts("ready");
	fflush(stdout);
	getchar();
	pthread_barrier_wait(&barrier);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	printf("%f\n", cpu_seconds());
	return 0;
}
