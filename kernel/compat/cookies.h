/*
 * A uprobe's cookie. Before Linux 5.15 there is no such thing, but the kernel keeps the path that
 * the probe was set by, so user space spells the cookie in front of it: two characters a bit, from
 * the lowest, "/." for 0 and "//" for 1. Neither changes where a path leads, and unlike entries of
 * a map they need no room and end with the probe.
 */
#pragma once

#include "kernel/compat/task.h"

#ifdef BASELINE

/* Of eight characters, the lowest bits of the odd ones. */
INLINE __u64 cookie__digit(__u64 text)
{
	return (text >> 8 & 1) | (text >> 23 & 2) | (text >> 38 & 4) | (text >> 53 & 8);
}

/* While it runs a probe's programs, the kernel points the task's `vaddr` at what it dispatches. */
VERIFIED_ONCE __u64 cookie__from_path(__u64 task)
{
	__u64 uprobe_task = READ_OPTIONAL(struct task_struct, task, utask);
	__u64 dispatch = READ_OPTIONAL(struct uprobe_task, uprobe_task, vaddr);
	__u64 probe = READ_OPTIONAL(struct uprobe_dispatch_data, dispatch, tu);
	__u64 path = READ_OPTIONAL(struct trace_uprobe, probe, filename), cookie = 0;

	for (__u64 i = 0; i < 16; i++)
		cookie |= cookie__digit(kernel__word(path + 8 * i)) << 4 * i;
	return cookie;
}

#endif

INLINE __u64 probe__cookie(void *context)
{
#ifdef BASELINE
	if (settings.cookies_in_paths)
		return cookie__from_path(bpf_get_current_task());
#endif
	return bpf_get_attach_cookie(context);
}
