/* The rule for arm64 code that has no table, read from the instructions around the pc. */
#pragma once

#include "unwind_tables/format.h"

static inline struct unwind_shortcut jit_code__shortcut(const struct jit_code *code,
							bool interrupted)
{
	if (interrupted && *(const __u32 *)&code->bytes[JIT_CODE_BEFORE] == 0xd65f03c0)
		return (struct unwind_shortcut){ .kind = UNWIND_FROM_SP };
	return UNWIND_FRAME_POINTER_SHORTCUT;
}
