/* A signal's context on arm64, in DWARF's numbering. */
#pragma once

#include <stdint.h>
#include <ucontext.h>

#define CRASH_REGISTER_COUNT 32
#define CRASH_LR 30
#define CRASH_SP 31

/* Returns the program counter. */
static inline uint64_t registers__read(const ucontext_t *context, uint64_t *registers)
{
	for (int i = 0; i < CRASH_SP; i++)
		registers[i] = context->uc_mcontext.regs[i];
	registers[CRASH_SP] = context->uc_mcontext.sp;
	return context->uc_mcontext.pc;
}

/* Undoes a call that has only just been made. Returns its return address. */
static inline uint64_t registers__return(const uint64_t *registers, uint64_t top_of_stack)
{
	(void)top_of_stack;
	return registers[CRASH_LR];
}

/* libdw takes a signed return address as it is, so strip the pointer authentication code. */
#define CRASH_STACK_WORD(word) ((word) & ((UINT64_C(1) << 48) - 1))
