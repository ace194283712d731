/* A task's registers on x86-64. */
#pragma once

#include "kernel/walk/stack.h"

#define USER_CS 0x33
#define USER_CS_XEN 0xe033
#define PC_REGISTER ip
#define SYSCALL_SIZE 2
#define SYSCALL_SIGRETURN 15
#define SYSCALL_BPF 321
#define INT3 0xcc
#define UPROBE_SLOT_SIZE 128
/* What a return takes off the stack. */
#define RETURN_SIZE 8

/* The start of struct pt_regs, whose layout is part of the kernel's interface. */
struct registers {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	__u64 orig_ax, ip, cs, flags, sp;
};

INLINE __u64 task__thread_pointer(const struct task_struct *task)
{
	return FIELD(task, thread.fsbase);
}

INLINE __u64 registers__pc(const struct registers *registers)
{
	return registers->ip;
}

/* From a tick's context, which can be read only at constant offsets. */
INLINE void registers__copy_interrupted(struct registers *to, const struct registers *context)
{
	CLANG_LOOP("unroll")
	for (__u32 i = 0; i < sizeof(*to) / 8; i++)
		((__u64 *)to)[i] = ((const volatile __u64 *)context)[i];
}

INLINE bool registers__are_64_bit(const struct registers *registers)
{
	return (__u16)registers->cs == USER_CS || (__u16)registers->cs == USER_CS_XEN;
}

/* Signal delivery and exec change ip and leave orig_ax, but the instruction put ip in rcx too. */
INLINE bool registers__in_syscall(const struct registers *registers)
{
	return (__s64)registers->orig_ax >= 0 && registers->cx == registers->ip;
}

INLINE bool registers__are_of_syscall(const struct registers *registers, __u32 number, __u32 first)
{
	return registers__are_64_bit(registers) && registers->orig_ax == number &&
	       (__u32)registers->di == first;
}

INLINE bool task__is_in_syscall(struct task_struct *task)
{
	const struct registers *registers = task__registers(task);

	return (__s64)FIELD(registers, orig_ax) >= 0 &&
	       FIELD(registers, cx) == FIELD(registers, ip);
}

/* A return from a signal handler has put back some of them, and not yet all. */
INLINE bool registers__are_torn(const struct registers *registers)
{
	return registers->orig_ax == SYSCALL_SIGRETURN && !registers__in_syscall(registers);
}

INLINE void registers__to_frame(const struct registers *registers, struct unwind_frame *frame)
{
	frame->value[0] = registers->ax;
	frame->value[1] = registers->dx;
	frame->value[2] = registers->cx;
	frame->value[3] = registers->bx;
	frame->value[4] = registers->si;
	frame->value[5] = registers->di;
	frame->value[6] = registers->bp;
	frame->value[7] = registers->sp;
	frame->value[8] = registers->r8;
	frame->value[9] = registers->r9;
	frame->value[10] = registers->r10;
	frame->value[11] = registers->r11;
	frame->value[12] = registers->r12;
	frame->value[13] = registers->r13;
	frame->value[14] = registers->r14;
	frame->value[15] = registers->r15;
}

INLINE __u64 registers__argument(const struct registers *registers, int number)
{
	return number == 0 ? registers->di : number == 1 ? registers->si : registers->dx;
}

INLINE __u64 registers__frame_pointer(const struct registers *registers)
{
	return registers->bp;
}

/* Before the function has made a call. `sp` is that of its first instruction. */
INLINE __u64 registers__return_address(const struct registers *registers __attribute__((unused)),
				       __u64 sp)
{
	__u64 address;

	bpf_probe_read_user(&address, sizeof(address), (void *)sp);
	return address;
}

/* Whether a jump with this condition code is taken. Each odd code negates the one before it. */
INLINE bool registers__meet(const struct registers *registers, __u32 condition)
{
	__u64 flags = registers->flags;
	__u32 carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1;
	__u32 sign = flags >> 7 & 1, overflow = flags >> 11 & 1, less = sign ^ overflow;
	__u32 even_codes = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
			   parity << 5 | less << 6 | (less | zero) << 7;

	return (even_codes >> (condition >> 1 & 7) ^ condition) & 1;
}

/* A breakpoint leaves ip after itself, until the kernel has found its uprobe. */
INLINE void registers__undo_breakpoint(struct registers *registers)
{
	__u8 opcode;

	if ((__s64)registers->orig_ax < 0 &&
	    !bpf_probe_read_user(&opcode, 1, (void *)(registers->ip - 1)) && opcode == INT3)
		registers->ip--;
}

/*
 * Since Linux 6.11 the trampoline of return probes is "push rax; push rcx; push r11; mov; syscall;
 * pop r11; pop rcx; ret", and the call puts the return address in place of rax. It was one int3.
 */
INLINE __u64 trampoline__stack_use(__u64 offset)
{
	if (offset < 4)
		return 8 * (offset < 2 ? offset : 2);
	return offset < 15 ? 24 : offset == 15 ? 16 : 8;
}

INLINE bool trampoline__has_return_address(__u64 offset)
{
	return offset >= 13;
}
