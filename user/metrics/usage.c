#include "user/metrics/usage.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/errand.h"
#include "base/macros.h"
#include "base/metric.h"

/* Two threads may measure at once, and a counter must never go back. */
static void raise_to(struct metric *metric, uint64_t value)
{
	uint64_t seen = metric__get(metric);

	while (seen < value && !atomic_compare_exchange_weak(&metric->value, &seen, value))
		continue;
}

static void set_from_status(struct metric *metric, const char *status, const char *key)
{
	const char *line = strstr(status, key);

	if (line)
		metric__set(metric, strtoull(line + strlen(key), NULL, 10) * KIB);
}

static void measure_memory(void)
{
	int fd = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
	char status[8192] = "";

	if (fd < 0)
		return;
	if (read(fd, status, sizeof(status) - 1) > 0) {
		set_from_status(metric__gauge("resident_bytes", "The profiler's resident memory"),
				status, "\nVmRSS:");
		set_from_status(metric__gauge("peak_resident_bytes",
					      "The most resident memory that the profiler has had"),
				status, "\nVmHWM:");
	}
	close(fd);
}

/* 0 if they cannot be counted. */
static uint64_t count_descriptors(void)
{
	struct stat status;
	uint64_t count = 0;
	DIR *directory;

	/* Since Linux 6.2, the directory's size is their number. */
	if (!stat("/proc/self/fd", &status) && status.st_size)
		return (uint64_t)status.st_size;
	directory = opendir("/proc/self/fd");
	if (!directory)
		return 0;
	for (const struct dirent *entry; (entry = readdir(directory));)
		count += entry->d_name[0] != '.';
	closedir(directory);
	/* One of them was the directory's own. */
	return count - 1;
}

void usage__measure(void)
{
	uint64_t descriptors = count_descriptors();

	raise_to(metric__counter("cpu_nanoseconds",
				 "CPU time of the profiler's threads, without its BPF programs"),
		 clock__read(CLOCK_PROCESS_CPUTIME_ID));
	measure_memory();
	if (descriptors)
		metric__set(
			metric__gauge("open_descriptors", "The profiler's open file descriptors"),
			descriptors);
	metric__set(metric__gauge("stalled_calls",
				  "Calls on the targets' files that have not returned"),
		    errands__stalled());
}
