/* What ebpfprof's program is compared with: the least that a frame-pointer profiler can do. */
#include "vmlinux/vmlinux.h"

#include <bpf/bpf_helpers.h>

#include "tools/bench/baseline.h"

const volatile __u32 target_pid;

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct baseline_buffer);
} buffers SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4 << 20);
} ring SEC(".maps");

/* bpf_get_stack clears what it does not fill, so the buffer is no longer than the row needs. */
const volatile __u32 buffer_frames;

static inline __attribute__((always_inline)) void take_stack(void *context, bool send)
{
	struct baseline_buffer *buffer;
	__u32 zero = 0;
	long bytes;

	if (bpf_get_current_pid_tgid() >> 32 != target_pid)
		return;
	buffer = bpf_map_lookup_elem(&buffers, &zero);
	if (!buffer)
		return;
	bytes = bpf_get_stack(context, buffer->stack, buffer_frames * 8, BPF_F_USER_STACK);
	if (bytes < 0 || bytes > (long)sizeof(buffer->stack))
		return;
	buffer->samples++;
	buffer->bytes += bytes;
	if (send)
		bpf_ringbuf_output(&ring, buffer->stack, bytes, BPF_RB_NO_WAKEUP);
}

SEC("perf_event")
int empty(void *context __attribute__((unused)))
{
	return 0;
}

SEC("perf_event")
int walk(void *context)
{
	take_stack(context, false);
	return 0;
}

SEC("perf_event")
int walk_and_send(void *context)
{
	take_stack(context, true);
	return 0;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
