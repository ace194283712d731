#include "user/collect/cpu_clocks.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/log.h"
#include "base/macros.h"
#include "user/host/host.h"

/* Within what perf_event_mlock_kb lets any user lock, even under "ulimit -l 0". */
#define BUFFER_SIZE (64 * KIB)

struct cpu_clock {
	int fd;
	struct perf_event_mmap_page *buffer; /* or NULL */
	uint64_t time_enabled;
};

struct cpu_clocks {
	pthread_mutex_t lock; /* for the buffers */
	int program_fd, epoll_fd;
	uint64_t counter, period;
	bool hears_mappings;
	bool running;
	size_t mapped_size;
	int count;
	struct cpu_clock cpus[];
};

union side_record {
	struct perf_event_header header;
	struct {
		struct perf_event_header header;
		uint32_t pid, parent_pid, tid, parent_tid;
	} fork; /* or exit */
	struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		uint64_t start, size, offset;
		uint32_t major, minor;
		uint64_t inode, generation;
		uint32_t protection, flags;
		char path[PATH_MAX + 8];
	} mapping;
};

static void close_cpu(struct cpu_clocks *clocks, struct cpu_clock *clock)
{
	if (clock->buffer)
		munmap(clock->buffer, clocks->mapped_size);
	if (clock->fd >= 0)
		close(clock->fd);
	*clock = (struct cpu_clock){ .fd = -1 };
}

/* A buffer has a page for its header. */
static size_t mapped_size(void)
{
	size_t page_size = (size_t)sysconf(_SC_PAGESIZE);

	return page_size + MAX(BUFFER_SIZE, page_size);
}

size_t cpu_clocks__bytes(void)
{
	return (size_t)sysconf(_SC_NPROCESSORS_ONLN) * mapped_size();
}

/* Without the buffer, tables are loaded at a file's first sample instead of ahead of it. */
static void add_buffer(struct cpu_clocks *clocks, struct cpu_clock *clock)
{
	void *buffer =
		mmap(NULL, clocks->mapped_size, PROT_READ | PROT_WRITE, MAP_SHARED, clock->fd, 0);

	if (buffer == MAP_FAILED) {
		log_debug("cannot map a perf buffer: %s", strerror(errno));
		return;
	}
	clock->buffer = buffer;
	epoll_ctl(clocks->epoll_fd, EPOLL_CTL_ADD, clock->fd,
		  &(struct epoll_event){ .events = EPOLLIN | EPOLLET });
}

static int start_cpu(const struct cpu_clocks *clocks, const struct cpu_clock *clock)
{
	if (clocks->program_fd >= 0 && ioctl(clock->fd, PERF_EVENT_IOC_SET_BPF, clocks->program_fd))
		return -errno;
	ioctl(clock->fd, PERF_EVENT_IOC_ENABLE, 0);
	return 0;
}

/* -ENODEV: the CPU is offline. */
static int open_cpu(struct cpu_clocks *clocks, int cpu)
{
	struct cpu_clock *clock = &clocks->cpus[cpu];
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_SOFTWARE,
		.config = clocks->counter,
		.sample_period = clocks->period,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
		.disabled = 1,
		.exclude_idle = 1,
		.mmap = clocks->hears_mappings,
		.mmap2 = clocks->hears_mappings,
		.task = clocks->hears_mappings,
		.watermark = 1,
		.wakeup_watermark = 1,
	};

	clock->fd =
		(int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	if (clock->fd < 0)
		return -errno;
	if (clocks->hears_mappings)
		add_buffer(clocks, clock);
	return clocks->running ? start_cpu(clocks, clock) : 0;
}

static int open_all(int program_fd, uint64_t counter, uint64_t period, struct cpu_clocks **out)
{
	int count = libbpf_num_possible_cpus(), opened = 0, err;
	struct cpu_clocks *clocks;

	clocks = calloc(1, sizeof(*clocks) + (size_t)count * sizeof(clocks->cpus[0]));
	if (!clocks)
		return -ENOMEM;
	pthread_mutex_init(&clocks->lock, NULL);
	clocks->program_fd = program_fd;
	clocks->counter = counter;
	clocks->period = period;
	clocks->hears_mappings =
		counter == PERF_COUNT_SW_CPU_CLOCK || counter == PERF_COUNT_SW_DUMMY;
	clocks->mapped_size = mapped_size();
	clocks->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	err = clocks->epoll_fd < 0 ? -errno : 0;
	while (clocks->count < count && (!err || err == -ENODEV)) {
		err = open_cpu(clocks, clocks->count++);
		opened += !err;
	}
	if (!opened || (err && err != -ENODEV)) {
		host__explain(HOST_STAGE_PERF_EVENT, err);
		cpu_clocks__close(clocks);
		return err;
	}
	*out = clocks;
	return 0;
}

int cpu_clocks__open(int program_fd, uint64_t period, struct cpu_clocks **out)
{
	return open_all(program_fd, program_fd >= 0 ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_DUMMY,
			period, out);
}

int cpu_clocks__open_counter(int program_fd, uint64_t counter, struct cpu_clocks **out)
{
	return open_all(program_fd, counter, 1, out);
}

void cpu_clocks__close(struct cpu_clocks *clocks)
{
	if (!clocks)
		return;
	for (int cpu = 0; cpu < clocks->count; cpu++)
		close_cpu(clocks, &clocks->cpus[cpu]);
	if (clocks->epoll_fd >= 0)
		close(clocks->epoll_fd);
	free(clocks);
}

int cpu_clocks__start(struct cpu_clocks *clocks)
{
	int err = 0;

	for (int cpu = 0; cpu < clocks->count && !err; cpu++)
		if (clocks->cpus[cpu].fd >= 0)
			err = start_cpu(clocks, &clocks->cpus[cpu]);
	if (err)
		host__explain(HOST_STAGE_PERF_EVENT, err);
	clocks->running = !err;
	return err;
}

void cpu_clocks__stop(struct cpu_clocks *clocks)
{
	clocks->running = false;
	for (int cpu = 0; cpu < clocks->count; cpu++)
		if (clocks->cpus[cpu].fd >= 0)
			ioctl(clocks->cpus[cpu].fd, PERF_EVENT_IOC_DISABLE, 0);
}

/* An event stays off once its CPU has been offline, and no notice of that reaches a container. */
static bool is_alive(struct cpu_clock *clock)
{
	struct {
		uint64_t value, time_enabled;
	} reading;

	if (clock->fd < 0 || read(clock->fd, &reading, sizeof(reading)) != sizeof(reading) ||
	    reading.time_enabled == clock->time_enabled)
		return false;
	clock->time_enabled = reading.time_enabled;
	return true;
}

void cpu_clocks__follow_hotplug(struct cpu_clocks *clocks)
{
	long alive = 0, missing;

	/* The reader may be waiting on a slow file system; the next call will do. */
	if (!clocks->running || pthread_mutex_trylock(&clocks->lock))
		return;
	for (int cpu = 0; cpu < clocks->count; cpu++) {
		if (is_alive(&clocks->cpus[cpu]))
			alive++;
		else
			close_cpu(clocks, &clocks->cpus[cpu]);
	}
	/* That count is read from a file, which costs more than all the rest. */
	missing = alive < clocks->count ? sysconf(_SC_NPROCESSORS_ONLN) - alive : 0;
	for (int cpu = 0; cpu < clocks->count && missing > 0; cpu++) {
		if (clocks->cpus[cpu].fd < 0 && open_cpu(clocks, cpu) == 0) {
			log_debug("CPU %d is online", cpu);
			missing--;
		}
	}
	pthread_mutex_unlock(&clocks->lock);
}

int cpu_clocks__fd(const struct cpu_clocks *clocks)
{
	return clocks->epoll_fd;
}

static void copy_out(const struct perf_event_mmap_page *buffer, uint64_t position, void *to,
		     size_t size)
{
	const char *data = (const char *)buffer + buffer->data_offset;
	size_t start = position % buffer->data_size;
	size_t first = MIN(size, buffer->data_size - start);

	memcpy(to, data + start, first);
	memcpy((char *)to + first, data, size - first);
}

static void visit_record(const union side_record *record, const struct cpu_clocks_visitor *visitor)
{
	if (record->header.type == PERF_RECORD_MMAP2 && record->mapping.inode) {
		struct new_mapping mapping = {
			.pid = (pid_t)record->mapping.pid,
			.start = record->mapping.start,
			.end = record->mapping.start + record->mapping.size,
			.device = makedev(record->mapping.major, record->mapping.minor),
			.inode = record->mapping.inode,
			.generation = record->mapping.generation,
			.path = record->mapping.path,
		};

		visitor->on_mapping(&mapping, visitor->context);
	} else if (record->header.type == PERF_RECORD_FORK &&
		   record->fork.pid == record->fork.tid) {
		visitor->on_fork((pid_t)record->fork.pid, (pid_t)record->fork.parent_pid,
				 visitor->context);
	} else if (record->header.type == PERF_RECORD_EXIT) {
		visitor->on_exit((pid_t)record->fork.pid, (pid_t)record->fork.tid,
				 visitor->context);
	} else if (record->header.type == PERF_RECORD_LOST) {
		visitor->on_overflow(visitor->context);
	}
}

/* Returns how full it was, in percent and rounded up. */
static unsigned int read_buffer(struct perf_event_mmap_page *buffer,
				const struct cpu_clocks_visitor *visitor)
{
	uint64_t head = __atomic_load_n(&buffer->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = buffer->data_tail, size = buffer->data_size;
	unsigned int fill = (unsigned int)((100 * (head - tail) + size - 1) / size);
	union side_record record;

	while (tail < head) {
		copy_out(buffer, tail, &record.header, sizeof(record.header));
		copy_out(buffer, tail, &record, MIN(record.header.size, sizeof(record)));
		tail += record.header.size;
		__atomic_store_n(&buffer->data_tail, tail, __ATOMIC_RELEASE);
		if (record.header.size <= sizeof(record))
			visit_record(&record, visitor);
	}
	return fill;
}

void cpu_clocks__clear_fd(struct cpu_clocks *clocks)
{
	struct epoll_event events[64];

	/* Polling a perf event is what clears its readiness. */
	for (int left = clocks->count; left > 0; left -= (int)ARRAY_SIZE(events))
		if (epoll_wait(clocks->epoll_fd, events, ARRAY_SIZE(events), 0) <= 0)
			break;
}

unsigned int cpu_clocks__read(struct cpu_clocks *clocks, const struct cpu_clocks_visitor *visitor)
{
	unsigned int fullest = 0;

	pthread_mutex_lock(&clocks->lock);
	for (int cpu = 0; cpu < clocks->count; cpu++) {
		struct perf_event_mmap_page *buffer = clocks->cpus[cpu].buffer;
		unsigned int fill = buffer ? read_buffer(buffer, visitor) : 0;

		fullest = MAX(fullest, fill);
	}
	pthread_mutex_unlock(&clocks->lock);
	return fullest;
}
