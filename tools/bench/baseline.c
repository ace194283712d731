/*
 * Usage: baseline PROGRAM PID HZ FRAMES
 * Runs one program of baseline.bpf.c on the events that ebpfprof uses, until its input ends. Then
 * it prints how many stacks it took, and how many frames they had.
 */
#include <err.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tools/bench/baseline.h"
#include "tools/bench/baseline.skel.h"

#define DRAIN_PERIOD_MS 250

static void attach(const struct bpf_program *program, unsigned long frequency)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = 1000000000 / frequency,
		.disabled = 1,
		.exclude_idle = 1,
	};

	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		int fd = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, 0);

		if (fd < 0 && errno == ENODEV)
			continue;
		if (fd < 0 || !bpf_program__attach_perf_event(program, fd))
			err(1, "cannot sample CPU %d", cpu);
	}
}

static int discard(void *context, void *data, size_t size)
{
	(void)context, (void)data, (void)size;
	return 0;
}

static void drain_until_input_ends(const struct bpf_map *map)
{
	struct ring_buffer *ring = ring_buffer__new(bpf_map__fd(map), discard, NULL, NULL);

	if (!ring)
		err(1, "cannot map the ring");
	while (!poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, DRAIN_PERIOD_MS))
		ring_buffer__consume(ring);
	ring_buffer__free(ring);
}

static void print_counts(const struct bpf_map *map)
{
	size_t cpus = (size_t)libbpf_num_possible_cpus();
	struct baseline_buffer *buffers = calloc(cpus, sizeof(*buffers));
	unsigned long long samples = 0, bytes = 0;
	__u32 zero = 0;

	if (!buffers ||
	    bpf_map__lookup_elem(map, &zero, sizeof(zero), buffers, cpus * sizeof(*buffers), 0))
		err(1, "cannot read the counts");
	for (size_t cpu = 0; cpu < cpus; cpu++) {
		samples += buffers[cpu].samples;
		bytes += buffers[cpu].bytes;
	}
	printf("%llu %llu\n", samples, bytes / sizeof(__u64));
	free(buffers);
}

int main(int argc, char **argv)
{
	struct baseline_bpf *skeleton = baseline_bpf__open();
	struct bpf_program *chosen, *program;

	if (argc != 5 || !skeleton ||
	    !(chosen = bpf_object__find_program_by_name(skeleton->obj, argv[1])))
		errx(2, "usage: baseline empty|walk|walk_and_send PID HZ FRAMES");
	bpf_object__for_each_program(program, skeleton->obj)
		bpf_program__set_autoload(program, program == chosen);
	skeleton->rodata->target_pid = (__u32)strtoul(argv[2], NULL, 10);
	skeleton->rodata->buffer_frames = (__u32)strtoul(argv[4], NULL, 10);
	if (baseline_bpf__load(skeleton))
		err(1, "cannot load the program");
	attach(chosen, strtoul(argv[3], NULL, 10));
	fputs("baseline: profiling\n", stderr);
	drain_until_input_ends(skeleton->maps.ring);
	print_counts(skeleton->maps.buffers);
	return 0;
}
