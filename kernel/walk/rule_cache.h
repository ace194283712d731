/*
 * Remembers the step from a frame. File ids are not used again, so a file's steps never go stale.
 * Those of generated code are kept by process and address, and outlast code that is replaced.
 *
 * An entry is one word: 40 bits of its key's hash, and a shortcut in 24. With the 10 bits that
 * chose the set, no two offsets of one file can be confused, and two files' once in 2^38 misses.
 */
#pragma once

#include "kernel/walk/stack.h"

#define RULE_CACHE_BITS 10
#define RULE_CACHE_WAYS 4
#define PACKED_BITS 24
#define PACKED_MASK ((1U << PACKED_BITS) - 1)
#define PACKED_SLOT_BITS 11
#define PACKED_SLOT_MASK ((1U << PACKED_SLOT_BITS) - 1)

/* A packed step: bits 0 to 10 are cfa_slots, bits 11 to 21 are -fp_slot, and these follow. */
#define PACKED_FROM_FP (1U << 22)
#define PACKED_GUESS (1U << 23) /* no rule says so; it holds only for a return address */

#define PACKED_NOTHING 0
#define PACKED_ROOT PACKED_FROM_FP
#define PACKED_FRAME_POINTER (PACKED_GUESS | PACKED_FROM_FP | 2 << PACKED_SLOT_BITS | 2)

struct rule_cache {
	__u64 sets[1 << RULE_CACHE_BITS][RULE_CACHE_WAYS];
} __attribute__((aligned(32)));

/* The return address is on top of its frame on x86-64, and above the frame pointer on arm64. */
INLINE int packed__ra_slot(int fp_slot)
{
	return UNWIND_RECORD_FLOATS ? fp_slot + 1 : -1;
}

/* PACKED_NOTHING if it does not fit. */
INLINE __u32 shortcut__pack(struct unwind_shortcut shortcut)
{
	__u32 cfa = shortcut.cfa_slots, fp = -shortcut.fp_slot;

	if (shortcut.kind == UNWIND_ROOT)
		return PACKED_ROOT;
	if (shortcut.kind < UNWIND_FROM_SP || !cfa || (cfa | fp) > PACKED_SLOT_MASK ||
	    shortcut.ra_slot != packed__ra_slot(shortcut.fp_slot))
		return PACKED_NOTHING;
	return (shortcut.kind == UNWIND_FROM_FP ? PACKED_FROM_FP : 0) | fp << PACKED_SLOT_BITS |
	       cfa;
}

INLINE struct unwind_shortcut shortcut__unpack(__u32 packed)
{
	int fp_slot = -(int)(packed >> PACKED_SLOT_BITS & PACKED_SLOT_MASK);

	return (struct unwind_shortcut){
		.kind = packed & PACKED_FROM_FP ? UNWIND_FROM_FP : UNWIND_FROM_SP,
		.cfa_slots = packed & PACKED_SLOT_MASK,
		.ra_slot = packed__ra_slot(fp_slot),
		.fp_slot = fp_slot,
	};
}

INLINE __u64 rule_cache__tag(__u64 hash)
{
	return hash << RULE_CACHE_BITS >> PACKED_BITS << PACKED_BITS;
}

INLINE __u32 rule_cache__find(const struct rule_cache *cache, __u64 key)
{
	__u64 hash = key * GOLDEN_RATIO, tag = rule_cache__tag(hash);
	const __u64 *set = cache->sets[hash >> (64 - RULE_CACHE_BITS)];
	__u64 found = 0;

	/* Which way has it is a coin toss, so there is no branch. */
	CLANG_LOOP("unroll")
	for (int way = 0; way < RULE_CACHE_WAYS; way++) {
		__u64 rest = set[way] ^ tag, others = (rest >> PACKED_BITS) - 1;

		barrier_var(others);
		found |= rest & (__s64)others >> 63;
	}
	return found;
}

/* For a key that it does not have. */
INLINE void rule_cache__insert(struct rule_cache *cache, __u64 key, __u32 packed)
{
	__u64 hash = key * GOLDEN_RATIO;
	__u64 *set = cache->sets[hash >> (64 - RULE_CACHE_BITS)];

	CLANG_LOOP("unroll")
	for (int way = RULE_CACHE_WAYS - 1; way > 0; way--)
		set[way] = set[way - 1];
	set[0] = rule_cache__tag(hash) | packed;
}

VERIFIED_ONCE int rule_cache__add(struct rule_cache *cache, __u64 key, __u32 packed)
{
	if (cache && !rule_cache__find(cache, key))
		rule_cache__insert(cache, key, packed);
	return 0;
}

/*
 * Each step waits for its entry before it knows the next, and by the next sample most entries have
 * left the CPU's caches. Reading them all in order costs about as much as ten such waits.
 */
INLINE void rule_cache__warm(const struct rule_cache *cache)
{
	const volatile __u64 *words = &cache->sets[0][0];

	CLANG_LOOP("clang loop unroll_count(16)")
	for (__u32 line = 0; line < sizeof(*cache) / 64; line++)
		(void)words[line * 8];
}
