/* A function in which the rule changes three million times. */
#include "hard/burn.h"

void many_rows(void);
__asm__(".text\n"
	".type many_rows, %function\n"
	"many_rows:\n"
	".cfi_startproc\n"
	".rept 1500000\n"
#ifdef __x86_64__
	"push %rax\n.cfi_adjust_cfa_offset 8\n"
	"pop %rax\n.cfi_adjust_cfa_offset -8\n"
#else
	"sub sp, sp, 16\n.cfi_adjust_cfa_offset 16\n"
	"add sp, sp, 16\n.cfi_adjust_cfa_offset -16\n"
#endif
	".endr\n"
	"ret\n"
	".cfi_endproc\n"
	".size many_rows, . - many_rows\n");

int main(void)
{
	while (cpu_milliseconds() < 300)
		many_rows();
	return 0;
}
