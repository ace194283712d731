/* Which waits are sampled, and how many each stands for. */
#pragma once

#include "kernel/abi/offcpu.h"
#include "kernel/compat/task.h"
#include "kernel/walk/walker.h"

/* Rates are counted in windows of about 130 ms. */
#define RATE_WINDOW_SHIFT 27
#define RATE_SITE_BITS 10
#define RARE_WAITS_PER_SITE 8
#define EXACT_WAITS_PER_SITE 32
/* A site this busy begins its next window at an eighth of its count, which saves most walks. */
#define BUSY_SITE_WAITS (8 * EXACT_WAITS_PER_SITE)
#define EXACT_WALKS_PER_CPU 1024
#define EXACT_LATE_WALKS_PER_CPU 256
#define MOST_HALVINGS 12

/*
 * A thread at one instruction and stack pointer. Many callers may share it. Of each run of `weight`
 * waits, one is chosen at random, so their number comes out nearly exact.
 */
struct wait_site {
	__u16 tag, waits;
	__u32 window;
	__u32 weight, left, chosen; /* the chosen one has so many left after it */
};

struct wait_rates {
	__u32 window;
	/* Counted apart, so that busy sites do not crowd out the rare ones. */
	__u32 rare_walks, busy_walks, late_walks;
	struct wait_site sites[1 << RATE_SITE_BITS];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct wait_rates);
} wait_rates SEC(".maps");

INLINE void *only_entry(void *map)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(map, &zero);
}

INLINE struct wait_rates *wait_rates__at(__u64 time)
{
	__u32 window = time >> RATE_WINDOW_SHIFT;
	struct wait_rates *rates = only_entry(&wait_rates);

	if (rates && rates->window != window) {
		rates->window = window;
		rates->rare_walks = rates->busy_walks = rates->late_walks = 0;
	}
	return rates;
}

INLINE __u32 weight__halve(__u32 halvings)
{
	return 1 << (halvings < MOST_HALVINGS ? halvings : MOST_HALVINGS);
}

INLINE __u64 wait__site(struct task_struct *task)
{
	const struct registers *registers = task__registers(task);

	return (FIELD(registers, PC_REGISTER) * 31 + FIELD(registers, sp) + FIELD(task, pid)) *
	       GOLDEN_RATIO;
}

INLINE void wait_site__renew(struct wait_site *site, __u16 tag, __u32 window)
{
	bool is_busy =
		site->tag == tag && site->window + 1 == window && site->waits >= BUSY_SITE_WAITS;

	*site = (struct wait_site){ tag, is_busy ? site->waits / 8 : 0, .window = window };
}

/* Returns how many waits this one stands for, or 0. The odds are fixed first, so it is fair. */
INLINE __u32 wait__draw(__u64 hash, __u64 time)
{
	struct wait_rates *rates = wait_rates__at(time);
	struct wait_site *site;
	__u32 *walks;

	if (!rates)
		return 0;
	site = &rates->sites[hash >> (64 - RATE_SITE_BITS)];
	if (unlikely(site->tag != (__u16)(hash >> 32) || site->window != rates->window))
		wait_site__renew(site, hash >> 32, rates->window);
	walks = site->waits < RARE_WAITS_PER_SITE ? &rates->rare_walks : &rates->busy_walks;
	if (!site->left) {
		site->left = site->weight = weight__halve(*walks / EXACT_WALKS_PER_CPU) *
					    (site->waits / EXACT_WAITS_PER_SITE + 1);
		site->chosen = bpf_get_prandom_u32() % site->weight;
	}
	site->waits += site->waits < 0xffff;
	if (--site->left != site->chosen)
		return 0;
	++*walks;
	return site->weight;
}

/*
 * The same for a long wait that has ended. One of length L is sampled with the odds L / T, where T
 * starts at LONG_WAIT and doubles as the CPU samples more: the longest always count as themselves.
 */
VERIFIED_ONCE int wait__draw_late(__u64 length, __u64 time)
{
	struct wait_rates *rates = wait_rates__at(time);
	__u64 threshold;
	__u32 weight;

	if (!rates)
		return 0;
	threshold = (__u64)LONG_WAIT * weight__halve(rates->late_walks / EXACT_LATE_WALKS_PER_CPU);
	weight = (threshold + length - 1) / length;
	if (bpf_get_prandom_u32() % weight)
		return 0;
	rates->late_walks++;
	return (int)weight;
}
