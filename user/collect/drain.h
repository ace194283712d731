/* The thread that empties the ring of samples into a batch. It waits for nothing else. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct batch;
struct drain;
struct programs;

/* Runs with the drain locked. Returns 0, or -ENOMEM for a sample that is then counted as lost. */
typedef int drain_reader(const void *record, struct batch *batch, void *context);

/* A batch that has outgrown `budget` should be taken soon. At `limit`, it cuts new stacks. */
int drain__start(struct programs *programs, size_t budget, size_t limit, drain_reader *read,
		 void *context, struct drain **out);

/*
 * It is readable from when the batch outgrows its budget, or the ring fills while the batch has not
 * been looked at for well over a second, until the next drain__lock.
 */
int drain__full_fd(const struct drain *drain);

/* Of all the records that have been read. */
uint64_t drain__bytes_read(const struct drain *drain);

/* Returns false if the thread is abandoned. */
bool drain__stop(struct drain *drain);
void drain__free(struct drain *drain);

/*
 * Reads the ring now, as the kernel wakes the thread only when it is filling up. The batch is the
 * caller's until drain__unlock.
 */
struct batch *drain__lock(struct drain *drain);
void drain__unlock(struct drain *drain);
