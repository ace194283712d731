/*
 * usage: many_rules [MILLISECONDS]
 * main, then burn. Its table takes about MEGABYTES, and each VARIANT has one of its own.
 */
#include <stdlib.h>

#include "hard/burn.h"

#define TEXT(number) #number
#define ROUNDS(megabytes) TEXT(megabytes) " * 256"

#ifdef __aarch64__
#define NOP "nop\n"
#else
#define NOP ".byte 0x90\n"
#endif

#define TWO_ROWS NOP ".cfi_escape 0x0e, 16\n" NOP ".cfi_escape 0x0e, 32\n"

__asm__(".text\n.rept " ROUNDS(MEGABYTES) "\n.cfi_startproc\n.rept 1024\n" TWO_ROWS
					  ".endr\n.cfi_endproc\n.endr\n");

int main(int count, char **arguments)
{
	burn((count > 1 ? atoi(arguments[1]) : 300) + VARIANT);
	STAY();
	return 0;
}
