/* A task's registers on arm64. */
#pragma once

#include "kernel/walk/stack.h"

#define PSR_MODE32_BIT 0x10
#define PC_REGISTER pc
#define SYSCALL_SIZE 4
#define SYSCALL_SIGRETURN 139
#define SYSCALL_BPF 280
#define UPROBE_SLOT_SIZE 4
/* What a return takes off the stack. */
#define RETURN_SIZE 0

/* The start of struct pt_regs. */
struct registers {
	__u64 x[31], sp, pc, pstate;
	__u64 orig_x0;
	__s32 syscall;
};

/* As it was when the task was made, or last left a CPU. */
INLINE __u64 task__thread_pointer(const struct task_struct *task)
{
	return FIELD(task, thread.uw.tp_value);
}

INLINE __u64 registers__pc(const struct registers *registers)
{
	return registers->pc;
}

/* From a tick's context, which can be read only at constant offsets, and ends with pstate. */
INLINE void registers__copy_interrupted(struct registers *to, const struct registers *context)
{
	CLANG_LOOP("unroll")
	for (__u32 i = 0; i < __builtin_offsetof(struct registers, orig_x0) / 8; i++)
		((__u64 *)to)[i] = ((const volatile __u64 *)context)[i];
	to->syscall = -1;
}

INLINE bool registers__are_64_bit(const struct registers *registers)
{
	return !(registers->pstate & PSR_MODE32_BIT);
}

/* exec keeps the system call's number, and clears the registers. */
INLINE bool registers__in_syscall(const struct registers *registers)
{
	return registers->syscall >= 0 && registers->x[8] == (__u64)registers->syscall;
}

INLINE bool registers__are_of_syscall(const struct registers *registers, __u32 number, __u32 first)
{
	return registers__in_syscall(registers) && registers->x[8] == number &&
	       (__u32)registers->orig_x0 == first;
}

INLINE bool task__is_in_syscall(struct task_struct *task)
{
	const struct registers *registers = task__registers(task);
	__s32 number = FIELD(registers, syscall);

	return number >= 0 && FIELD(registers, x[8]) == (__u64)number;
}

/* A return from a signal handler has put back some of them, and not yet all. */
INLINE bool registers__are_torn(const struct registers *registers)
{
	return registers->syscall == SYSCALL_SIGRETURN && !registers__in_syscall(registers);
}

INLINE void registers__to_frame(const struct registers *registers, struct unwind_frame *frame)
{
	for (int number = 0; number < 31; number++)
		frame->value[number] = registers->x[number];
	frame->value[UNWIND_SP] = registers->sp;
}

INLINE __u64 registers__argument(const struct registers *registers, int number)
{
	return registers->x[number];
}

INLINE __u64 registers__frame_pointer(const struct registers *registers)
{
	return registers->x[29];
}

/* Before the function has made a call. `sp` is that of its first instruction. */
INLINE __u64 registers__return_address(const struct registers *registers,
				       __u64 sp __attribute__((unused)))
{
	return UNWIND_CODE_ADDRESS(registers->x[30]);
}

/* No probe has a condition here, since the kernel emulates the return instruction itself. */
INLINE bool registers__meet(const struct registers *registers __attribute__((unused)),
			    __u32 condition __attribute__((unused)))
{
	return true;
}

/* A breakpoint leaves the pc on itself. */
INLINE void registers__undo_breakpoint(struct registers *registers __attribute__((unused)))
{
}

/* The trampoline of return probes is one breakpoint. */
INLINE __u64 trampoline__stack_use(__u64 offset __attribute__((unused)))
{
	return 0;
}

INLINE bool trampoline__has_return_address(__u64 offset __attribute__((unused)))
{
	return false;
}
