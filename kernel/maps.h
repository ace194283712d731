/* The maps and variables that the programs share. User space sizes the maps before the load. */
#pragma once

#include "vmlinux/vmlinux.h"

#ifdef __bpf__
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#else
#include "kernel/compat/host.h"
#endif

#include "kernel/abi/keys.h"
#include "kernel/abi/records.h"
#include "kernel/compat/baseline.h"

#define INLINE static inline __attribute__((always_inline))

#ifdef __bpf__
#define CLANG_LOOP(hint) _Pragma(hint)
#define judge__note_pc(depth, pc) ((void)(pc))
#else
#define CLANG_LOOP(hint)
#endif

/* Newer versions of libbpf have these. */
#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif

#ifdef __bpf__
const volatile struct program_settings settings = {};
#else
struct program_settings settings;
#endif

/* For the events that cannot be attached and detached at an instant. */
bool sampling;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} samples SEC(".maps");

/* Files and cgroups that user space should look at now. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} notices SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, TALLY_COUNT);
	__type(key, __u32);
	__type(value, __u64);
} tallies SEC(".maps");

/* Whether `then` is set, and within `period` of now. Another CPU's time may be a little later. */
INLINE bool coarse_time__is_recent(__u32 then, __u32 now, __u32 period)
{
	return then && now - then + period < 2 * period;
}

/* From clang 20 on, only a relaxed add is one that Linux 5.10 has. See compat/atomics.h. */
#ifdef BASELINE
#define counter__add(counter, amount) ((void)__atomic_fetch_add(counter, amount, __ATOMIC_RELAXED))
#else
#define counter__add(counter, amount) ((void)__sync_fetch_and_add(counter, amount))
#endif

INLINE void tally(__u32 which)
{
	__u64 *count = bpf_map_lookup_elem(&tallies, &which);

	if (count)
		counter__add(count, 1);
}
