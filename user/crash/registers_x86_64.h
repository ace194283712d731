/* A signal's context on x86-64, in DWARF's numbering. */
#pragma once

#include <stdint.h>
#include <ucontext.h>

#define CRASH_REGISTER_COUNT 17
#define CRASH_SP 7

/* Returns the program counter. */
static inline uint64_t registers__read(const ucontext_t *context, uint64_t *registers)
{
	static const int order[CRASH_REGISTER_COUNT] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
		REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
	};

	for (int i = 0; i < CRASH_REGISTER_COUNT; i++)
		registers[i] = (uint64_t)context->uc_mcontext.gregs[order[i]];
	return (uint64_t)context->uc_mcontext.gregs[REG_RIP];
}

/* Undoes a call that has only just been made. Returns its return address. */
static inline uint64_t registers__return(uint64_t *registers, uint64_t top_of_stack)
{
	registers[CRASH_SP] += sizeof(top_of_stack);
	return top_of_stack;
}

#define CRASH_STACK_WORD(word) (word)
