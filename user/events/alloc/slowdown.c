#include "user/events/alloc/slowdown.h"

#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/metric.h"
#include "kernel/abi/alloc.h"
#include "user/bpf/programs.h"
#include "user/events/alloc/places/conventions.h"
#include "user/formats/quantity.h"

/* It is not worth measuring unless these rough costs come to a twentieth of a CPU. */
#define ROUGH_EMULATED_COST MICROSECOND
#define ROUGH_STEPPED_COST (10 * MICROSECOND)
#define NOTICEABLE_PARTS 20

/* A running thread's CPU time advances only at the scheduler's ticks. */
#define LEAST_CPU_TIME (50 * MILLISECOND)

/*
 * The slowdown is 1 / (1 - share), which a small error in a larger share would change much. The
 * trial runs with warm caches, so a real program's traps cost about a tenth more.
 */
#define LARGEST_SURE_SHARE (2.0 / 3)

#ifdef __aarch64__
#define OWN_MACHINE EM_AARCH64
#else
#define OWN_MACHINE EM_X86_64
#endif

/* The program does what it does for malloc(0), which is never sampled. */
static uint64_t trial_cookie(void)
{
	const struct conventions *own = conventions__for(OWN_MACHINE);
	union probe_cookie cookie = { .is_trial = true, .call = CALL_MALLOC };

	cookie.first = own->saved_at(own->arguments[0]);
	return cookie.bits;
}

void slowdown__init(struct slowdown *slowdown, const struct programs *programs)
{
	*slowdown = (struct slowdown){
		.programs = programs,
		.meter = trap_meter__new(programs__find(programs, "note_call"), trial_cookie()),
		.last.time = clock__monotonic(),
	};
	slowdown->traps = metric__counter("alloc_traps", "Probes that the targets have run into.");
	slowdown->stepped_traps = metric__counter(
		"alloc_stepped_traps", "Those on an instruction that the kernel must single-step.");
}

static void describe_effect(struct trap_counts recent, struct trap_cost cost, char *text,
			    size_t size)
{
	double each =
		((double)recent.emulated * cost.emulated + (double)recent.stepped * cost.stepped) /
		(double)(recent.emulated + recent.stepped);
	double share = each * (double)recent.timed_traps / (double)recent.timed_cpu;
	bool is_sure = share <= LARGEST_SURE_SHARE;

	share = is_sure ? share : LARGEST_SURE_SHARE;
	snprintf(
		text, size,
		"at a measured %.2f µs each. That is %s %.0f%% of the CPU time of its threads that "
		"allocate, so they need %s %.*f times as much as without probes",
		each / MICROSECOND, is_sure ? "about" : "over", 100 * share,
		is_sure ? "about" : "over", is_sure, 1 / (1 - share));
}

static void warn(struct slowdown *slowdown, struct trap_counts recent)
{
	double rate = (double)(recent.emulated + recent.stepped) * SECOND / (double)recent.time;
	struct trap_cost cost;
	int err = trap_meter__read(&slowdown->meter, &cost);
	char effect[256];

	if (err == -EINPROGRESS)
		return;
	if (err)
		snprintf(effect, sizeof(effect), "at a cost that could not be measured: %s",
			 strerror(-err));
	else
		describe_effect(recent, cost, effect, sizeof(effect));
	log_warn("the target runs into the allocator's probes %s times a second, %s.\n"
		 "A larger --alloc-interval does not help; a shorter run does, and -e rss needs no "
		 "probes.",
		 quantity__count((uint64_t)rate).text, effect);
	slowdown->is_settled = true;
}

void slowdown__update(struct slowdown *slowdown)
{
	const struct programs *programs = slowdown->programs;
	struct trap_counts last = slowdown->last, now, recent;
	uint64_t rough_cost;

	now = (struct trap_counts){
		clock__monotonic(),
		programs__tally(programs, TALLY_EMULATED_TRAPS),
		programs__tally(programs, TALLY_STEPPED_TRAPS),
		programs__tally(programs, TALLY_TIMED_SPANS) * TRAPS_PER_TIMED_SPAN,
		programs__tally(programs, TALLY_TIMED_CPU),
	};
	recent = (struct trap_counts){ now.time - last.time + 1, now.emulated - last.emulated,
				       now.stepped - last.stepped,
				       now.timed_traps - last.timed_traps,
				       now.timed_cpu - last.timed_cpu };
	rough_cost = recent.emulated * ROUGH_EMULATED_COST + recent.stepped * ROUGH_STEPPED_COST;
	slowdown->last = now;
	metric__set(slowdown->traps, now.emulated + now.stepped);
	metric__set(slowdown->stepped_traps, now.stepped);
	if (!slowdown->is_settled && rough_cost * NOTICEABLE_PARTS > recent.time &&
	    recent.timed_cpu >= LEAST_CPU_TIME)
		warn(slowdown, recent);
}

bool slowdown__stop(struct slowdown *slowdown)
{
	slowdown->is_settled = true;
	return trap_meter__stop(&slowdown->meter);
}
