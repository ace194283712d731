/* Stacks that cannot be walked to their root. */
#include "hard/burn.h"

FRAME void victim(void)
{
	burn(80);
	STAY();
}

/* Asking for the frame's address makes the compiler keep a frame record. */
FRAME void smashes_return_address(void)
{
	void *volatile *record = __builtin_frame_address(0);
	void *saved = record[1];

	record[1] = (void *)0x414141414140;
	victim();
	record[1] = saved;
}

FRAME void *return_address(void)
{
	STAY();
	return __builtin_return_address(0);
}

FRAME void links_frame_to_itself(void)
{
	void *volatile *record = __builtin_frame_address(0);
	void *saved[] = { record[0], record[1] };

	record[0] = (void *)record;
	record[1] = return_address();
	victim();
	record[0] = saved[0];
	record[1] = saved[1];
}

/* Its CFI says that it is its own caller, with the same stack pointer. */
void has_looping_cfi(void);
__asm__(".text\n"
	".type has_looping_cfi, %function\n"
	"has_looping_cfi:\n"
	".cfi_startproc\n"
#ifdef __x86_64__
	"push %rax\n"
	".cfi_def_cfa_offset 0\n"
	"call victim\n"
	"pop %rax\n"
#else
	"str x30, [sp, -32]!\n"
	"adr x0, 1f\n"
	"str x0, [sp, 8]\n"
	".cfi_offset 30, 8\n"
	"bl victim\n"
	"1: ldr x30, [sp], 32\n"
#endif
	"ret\n"
	".cfi_endproc\n"
	".size has_looping_cfi, . - has_looping_cfi\n");

int main(void)
{
	smashes_return_address();
	links_frame_to_itself();
	has_looping_cfi();
	return 0;
}
