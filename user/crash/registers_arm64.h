/* A signal's context on arm64, in DWARF's numbering. */
#pragma once

#include <stdint.h>
#include <ucontext.h>

#define CRASH_REGISTER_COUNT 32

/* Returns the program counter. */
static inline uint64_t registers__read(const ucontext_t *context, uint64_t *registers)
{
	for (int i = 0; i < 31; i++)
		registers[i] = context->uc_mcontext.regs[i];
	registers[31] = context->uc_mcontext.sp;
	return context->uc_mcontext.pc;
}

/* libdw takes a signed return address as it is, so strip the pointer authentication code. */
#define CRASH_STACK_WORD(word) ((word) & ((UINT64_C(1) << 48) - 1))
