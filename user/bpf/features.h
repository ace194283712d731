/*
 * What the running kernel can do. Vendors backport, so a version says little: each feature is
 * looked for in the kernel's BTF, which takes no privilege and loads no program.
 */
#pragma once

#include <stdbool.h>

/* With the release that brought each upstream. */
enum feature {
	FEATURE_MEMCG_ACCOUNTING,       /* 5.11: BPF memory is outside RLIMIT_MEMLOCK */
	FEATURE_TASK_REGISTERS,         /* 5.15: bpf_task_pt_regs, bpf_get_current_task_btf */
	FEATURE_COOKIES,                /* 5.15: bpf_get_attach_cookie */
	FEATURE_LOOP,                   /* 5.17: bpf_loop, and so the verifier of 5.12 */
	FEATURE_SWITCH_STATE,           /* 5.18: sched_switch's fourth argument */
	FEATURE_SLEEPABLE_ITERATORS,    /* 5.18: with bpf_copy_from_user_task */
	FEATURE_ONE_TASK_ITERATORS,     /* 6.1: an iterator over one thread or process */
	FEATURE_MAP_ALLOCATOR,          /* 6.1: hash maps that allocate, in any program */
	FEATURE_MAPLE_TREE,             /* 6.1: before it, mappings are in a red-black tree */
	FEATURE_RDONLY_CAST,            /* 6.2: bpf_rdonly_cast */
	FEATURE_VMA_LOCKS,              /* 6.4: a fault does not take mmap_lock */
	FEATURE_MULTI_UPROBES,          /* 6.10: many uprobes in one link, for all threads */
	FEATURE_MULTI_UPROBES_OF_GROUP, /* 6.12: also after the main thread has ended */
	FEATURE_COUNT,
};

/*
 * Any thread may ask. For tests, those that are named in
 * EBPFPROF_DEV_WITHOUT=loop,cookies count as missing.
 */
bool features__has(enum feature feature);
