/*
 * The state of a walk. It lives in a map, whose contents the verifier does not track, so a loop
 * over it is verified in one turn. One event can interrupt another, so each has walkers of its own.
 */
#pragma once

#include "kernel/abi/sites.h"
#include "kernel/abi/spawns.h"
#include "kernel/walk/files.h"
#include "kernel/walk/interpreted.h"
#include "kernel/walk/processes.h"
#include "kernel/walk/rule_cache.h"
#include "kernel/walk/trails.h"
#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#include "kernel/walk/arm64.h"
#else
#include "kernel/walk/x86_64.h"
#endif

#define RECENT_MAPPINGS 8
#define RUNTIME_STATE_WORDS 16
#define RUNTIME_COPIES 3
#define RUNTIME_CACHE_WORDS 2048
#define HOTSPOT_CACHE_WORDS 3072

struct mapping {
	__u64 start, size;
	__u64 base; /* an address plus this is its frame */
	struct file_entry file;
	struct vma_stamp stamp;
	bool is_shared; /* set only for generated code */
};

/* While all of this is the same, so are the mappings that were found. */
struct mappings_version {
	__u64 process, mm;
	__u32 changes, entries;
};

/* The last sample of a clock, if its stack was deep. */
struct deep_tick {
	__u64 stay;          /* names a thread's stay on a CPU; 0 if the stack was not deep */
	__u64 counted_until; /* half a period after the last tick that is accounted for */
};

/* Of a run of cached steps, what need not take one of BPF's few registers, nor its small stack. */
struct run_state {
	__u64 most_steps;
	__u64 most_top; /* the highest offset in the window that it may reach */
	__u64 first_fp; /* the frame pointer at its start */
	__u64 fp_at;    /* the offset at which that was last saved, or 0 */
};

/* What every step touches comes first. NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding) */
struct walker {
	/* The current mapping, or its part that is all a runtime's code or none of it. */
	__u64 start, size, base;
	/* The same mapping, to cached steps: see walk__prepare_keys. */
	__u64 key_mask, chain_mask;
	struct run_state run;
	__u32 depth;
	__u32 guessed_depth; /* the depth after the last step without a rule */
	/* That as a runtime's turn left it. A runtime's frame pointers are its rule, not a guess.
	 */
	__u32 runtime_guess;
	bool is_runtimes_turn, has_guessed;
	__u32 exact_depth; /* up to here use whole rules, which keep every callee-saved register */
	bool may_rescue;   /* it began in generated code, so after a bad guess try pcre.h */
	bool in_runtime;   /* start and size are those of a runtime's code */
	bool awaits_description; /* it has met a runtime's code, and user space has yet to answer */
	bool has_interrupts_off; /* its event says so after sample__begin: see direct_reads.h */
	__u8 reason;

	struct mappings_version version;
	__u64 mappings_expiry;
	__u32 mapping_count, current;
	__u32 switches;
	__u64 switch_pc, switch_sp; /* an earlier change of stacks, to notice a loop */

	__u64 uprobe_task, uprobe_page, return_instance;

	__u64 deadline;
	__u64 paid_until;   /* see sample__walk */
	__u64 cgroup_stamp; /* of the thread and cgroups that have cgroup_token */
	__u32 cgroup_token;
	__u32 lookups;     /* in the rule cache, by cached steps: see walk__warm_rules */
	__u32 clock_depth; /* where the walk next looks at the clock */
	__u32 unannounced_bytes;
	__u32 busy; /* for events whose programs can preempt each other: one is using it */
	__u64 dice; /* the state of a random number generator */
	struct deep_tick deep_tick;

	struct process_key process_key;
	/* For kernel/runtimes/runtime.h. */
	__u64 run_frames; /* that this call of NAME__step has added */
	__u64 renamed_frame;
	bool has_runtime_state; /* if not, it is yet to be cleared */
	__u64 runtime_state[RUNTIME_STATE_WORDS];
	struct site site;

	struct interpreted_walk interpreted;

	struct registers registers;
	struct unwind_frame frame;
	struct mapping mappings[RECENT_MAPPINGS];
	struct unwind_stack stack;
	struct vma_search search;
	union {
		struct unwind_caller caller;
		struct jit_code code;
	};
	struct process_entry
		process; /* copied when a mapping of generated code or a runtime is found */
	struct rule_cache rules;
	struct trail_step trails[TRAILS][FRAMES_PER_RUN];
	union {
		__u64 runtime_copies[RUNTIME_COPIES * OBJECT_ROOM / 8];
		__u8 span_bytes[SPANS][SMALLEST_PAGE + LARGEST_SPAN_FRAME];
	};
	/* It outlasts a walk, and all processes share it: begin an entry's key with key__begin. */
	__u64 runtime_cache[RUNTIME_CACHE_WORDS];
	/* The same, for entries of other sizes, which could overwrite a value and leave its key. */
	__u64 hotspot_cache[HOTSPOT_CACHE_WORDS];

	struct spawn_chain spawns;
	__u64 event_state[8]; /* for the event whose walker it is */

	/* The map's value goes on, with room for the frames. */
	struct sample_record record;
};

#ifdef BASELINE
const volatile __u32 walker_size = sizeof(struct walker);
#endif

INLINE __u64 *walker__frames(struct walker *walker)
{
	return (__u64 *)(&walker->record + 1);
}

struct frame_run {
	__u64 frames[FRAMES_PER_RUN];
};

/* Where the next user frames go; NULL if the stack is as deep as it may be. */
INLINE struct frame_run *walker__next_frames(struct walker *walker)
{
	__u64 depth = walker->depth, slot = depth + walker->record.kernel_frames;
	__u64 most = settings.max_depth;

	if (unlikely(depth >= most))
		return NULL;
	/* Or clang joins the two tests in a flag, which costs the verifier a second pass. */
	barrier_var(slot);
	if (unlikely(slot >= MAX_STACK_WORDS(most)))
		return NULL;
	barrier_var(slot);
	return (struct frame_run *)(walker__frames(walker) + slot);
}

INLINE struct mapping *walker__mapping(struct walker *walker)
{
	return &walker->mappings[walker->current % RECENT_MAPPINGS];
}
