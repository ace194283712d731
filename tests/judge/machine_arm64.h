#pragma once

#include <string.h>

/* A call pushes nothing. */
#define RETURN_ADDRESS_SIZE 0

static inline struct registers machine__registers(const struct user_regs_struct *raw)
{
	struct registers registers = { .pc = raw->pc,
				       .sp = raw->sp,
				       .syscall_number = raw->regs[8] };

	memcpy(registers.by_column, raw->regs, sizeof(raw->regs));
	registers.by_column[31] = raw->sp;
	return registers;
}

static inline struct instruction machine__decode(const __u8 *code, size_t size)
{
	struct instruction result = { .size = 4 };
	__u32 word = 0;

	memcpy(&word, code, size < sizeof(word) ? size : sizeof(word));
	if (word >> 26 == 0x25 || (word & 0xfefff000) == 0xd63f0000)
		result.transfer = TRANSFER_CALL;
	/* longjmp and Boost.Context return with br x30 or with ret through another register. */
	else if ((word & 0xfffff000) == 0xd65f0000 || word == 0xd61f03c0)
		result.transfer = TRANSFER_RETURN;
	else if ((word & 0xfefff000) == 0xd61f0000)
		result.transfer = TRANSFER_INDIRECT_JUMP;
	else if (word == 0xd4000001)
		result.transfer = TRANSFER_SYSCALL;
	return result;
}
