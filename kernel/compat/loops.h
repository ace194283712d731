/*
 * Loops of many turns, of which the verifier checks one. After
 *
 *	INLINE long TURN(__u32 number, struct walk *walk)
 *
 * DEFINE_LOOP(NAME, TURN) defines a walk_loop, which calls TURN until that returns true, at most
 * so many times, and never more than MOST_TURNS.
 */
#pragma once

#include "kernel/compat/walker_maps.h"

struct walk {
	struct walker *walker;
	struct task_struct *task;
};

typedef void walk_loop(__u32 turns, struct walk *walk);

#ifdef BASELINE

/*
 * Before Linux 5.17 the verifier follows every turn of a loop. With two nested loops, each around a
 * global function, it follows the sum of their lengths and they run for the product.
 */
#define TURNS_PER_ROUND 1024
#define MOST_TURNS (128 * TURNS_PER_ROUND)

#define DEFINE_LOOP(name, turn)                                                            \
	VERIFIED_ONCE int name##_turn(__u64 walker, __u64 task, __u32 number, __u32 turns) \
	{                                                                                  \
		struct walk walk = { walker__around(walker), (struct task_struct *)task }; \
                                                                                           \
		return !walk.walker || number >= turns || turn(number, &walk);             \
	}                                                                                  \
	VERIFIED_ONCE int name##_round(__u64 walker, __u64 task, __u32 first, __u32 turns) \
	{                                                                                  \
		CLANG_LOOP("clang loop unroll(disable)")                                   \
		for (__u32 i = 0; i < TURNS_PER_ROUND; i++)                                \
			if (name##_turn(walker, task, first + i, turns))                   \
				return true;                                               \
		return false;                                                              \
	}                                                                                  \
	INLINE void name(__u32 turns, struct walk *walk)                                   \
	{                                                                                  \
		__u64 walker = pointer__address(walk->walker);                             \
		__u64 task = pointer__address(walk->task);                                 \
                                                                                           \
		/* Or the compiler drops the constant bound, where it knows more. */       \
		barrier_var(turns);                                                        \
		CLANG_LOOP("clang loop unroll(disable)")                                   \
		for (__u32 first = 0; first < MOST_TURNS && first < turns;                 \
		     first += TURNS_PER_ROUND)                                             \
			if (name##_round(walker, task, first, turns))                      \
				break;                                                     \
	}                                                                                  \
	static walk_loop name

_Static_assert(MOST_TURNS > MAX_STACK_WORDS(MAX_USER_FRAMES), "enough for the deepest stack");

#else

#define MOST_TURNS (1 << 22)

#define DEFINE_LOOP(name, turn)                          \
	INLINE void name(__u32 turns, struct walk *walk) \
	{                                                \
		bpf_loop(turns, turn, walk, 0);          \
	}                                                \
	static walk_loop name

#endif
