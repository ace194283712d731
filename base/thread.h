/* How every thread of ours starts and waits. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * Starts a named thread that takes no asynchronous signal and has an alternate signal stack.
 * Returns 0 or a negative errno.
 */
int thread__start(pthread_t *thread, const char *name, void (*run)(void *), void *argument);

/* Gives the calling thread an alternate signal stack. Returns its memory, or NULL. */
void *thread__add_signal_stack(void);

/* These wait until a monotonic deadline, and return false if it passed. */
bool thread__wait(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t deadline);
bool thread__join(pthread_t thread, uint64_t deadline);
