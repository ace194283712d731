/* The rule for x86-64 code that has no table, read from the instructions around the pc. */
#pragma once

#include "unwind_tables/format.h"

static inline struct unwind_shortcut jit_code__shortcut(const struct jit_code *code,
							bool interrupted)
{
	__u8 next = code->bytes[JIT_CODE_BEFORE];

	if (interrupted && (next == 0x55 || next == 0xc3))
		return (struct unwind_shortcut){ .kind = UNWIND_FROM_SP,
						 .cfa_slots = 1,
						 .ra_slot = -1 };
	return UNWIND_FRAME_POINTER_SHORTCUT;
}
