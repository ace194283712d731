/* Walks a stopped task's stack with the profiler's own tables and step. It never guesses. */
#pragma once

#include "tests/judge/machine.h"
#include "tests/judge/space.h"

#define WALK_MAX_DEPTH 96

enum walk_end {
	WALK_AT_ROOT,
	/* The walk knows that it is not whole. */
	WALK_MARKED,
	/* A shortcut forgot a register, so the profiler would begin again with full rules. */
	WALK_NEEDS_RULES,
};

struct walk {
	enum walk_end end;
	size_t depth;
	struct {
		uint64_t pc, sp;
	} callers[WALK_MAX_DEPTH];
};

void walk__run(struct walk *walk, struct space *space, const struct registers *registers,
	       bool with_shortcuts);
