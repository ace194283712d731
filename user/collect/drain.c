#include "user/collect/drain.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/metric.h"
#include "base/thread.h"
#include "user/bpf/programs.h"
#include "user/collect/batch.h"
#include "user/collect/sample_counts.h"

#define STOP_PATIENCE (10 * SECOND)
#define LONG_UNSEEN (1200 * MILLISECOND)

struct drain {
	struct programs *programs;
	drain_reader *read;
	void *context;
	struct metric *lost, *bytes;
	size_t ring_size, budget;
	int ring_fd, full_fd;

	struct thread thread; /* its lock is for all below */
	struct ring_buffer *ring;
	size_t round_bytes;
	struct batch batch;
	uint64_t last_locked;
	uint64_t dropped; /* for lack of memory */
};

static int on_record(void *context, void *record, size_t size)
{
	struct drain *drain = context;

	if (drain->read(record, &drain->batch, drain->context))
		drain->dropped++;
	drain->round_bytes += size;
	/* libbpf would go on for as long as the kernel does. */
	return drain->round_bytes > drain->ring_size ? -EAGAIN : 0;
}

static void read_ring(struct drain *drain)
{
	drain->round_bytes = 0;
	ring_buffer__consume(drain->ring);
	metric__add(drain->bytes, drain->round_bytes);
}

static void run(void *argument)
{
	struct drain *drain = argument;
	struct pollfd waits[] = { { .fd = drain->ring_fd, .events = POLLIN },
				  { .fd = drain->thread.wake_fd, .events = POLLIN } };

	while (poll(waits, 2, -1) < 0 || !drain->thread.stopping) {
		pthread_mutex_lock(&drain->thread.lock);
		read_ring(drain);
		if (batch__bytes(&drain->batch) > drain->budget ||
		    clock__monotonic() > drain->last_locked + LONG_UNSEEN)
			eventfd_write(drain->full_fd, 1);
		pthread_mutex_unlock(&drain->thread.lock);
	}
}

int drain__start(struct programs *programs, size_t budget, size_t limit, drain_reader *read,
		 void *context, struct drain **out)
{
	struct drain *drain = malloc(sizeof(*drain));
	int err;

	if (!drain)
		return -ENOMEM;
	*drain = (struct drain){
		.programs = programs,
		.read = read,
		.context = context,
		.lost = sample_counts__get().lost,
		.ring_size = programs__map_capacity(programs, "samples"),
		.ring_fd = programs__map_fd(programs, "samples"),
		.thread = THREAD_INITIALIZER,
		.batch = BATCH_EMPTY(limit),
		.budget = budget,
		.last_locked = clock__monotonic(),
		.full_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
	};
	drain->bytes = metric__counter("sample_bytes", "Bytes of samples that left the kernel.");
	if (drain->full_fd >= 0)
		drain->ring = ring_buffer__new(drain->ring_fd, on_record, drain, NULL);
	err = drain->ring ? thread__start(&drain->thread, "drain", run, drain) : -errno;
	if (err) {
		drain__free(drain);
		return err;
	}
	*out = drain;
	return 0;
}

bool drain__stop(struct drain *drain)
{
	return !drain || thread__stop(&drain->thread, STOP_PATIENCE);
}

void drain__free(struct drain *drain)
{
	if (!drain)
		return;
	if (drain->full_fd >= 0)
		close(drain->full_fd);
	ring_buffer__free(drain->ring);
	batch__free(&drain->batch);
	free(drain);
}

int drain__full_fd(const struct drain *drain)
{
	return drain->full_fd;
}

uint64_t drain__bytes_read(const struct drain *drain)
{
	return metric__get(drain->bytes);
}

struct batch *drain__lock(struct drain *drain)
{
	eventfd_t unused;

	pthread_mutex_lock(&drain->thread.lock);
	eventfd_read(drain->full_fd, &unused);
	drain->last_locked = clock__monotonic();
	read_ring(drain);
	metric__set(drain->lost,
		    drain->dropped + programs__tally(drain->programs, TALLY_LOST_SAMPLES));
	return &drain->batch;
}

void drain__unlock(struct drain *drain)
{
	pthread_mutex_unlock(&drain->thread.lock);
}
