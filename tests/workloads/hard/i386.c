/* A 32-bit program that needs no 32-bit C library. */
__attribute__((noipa)) void inner(void)
{
	for (volatile int i = 0; i < 100000000; i++)
		;
}

__attribute__((noipa)) void outer(void)
{
	inner();
	__asm__ volatile("");
}

void _start(void)
{
	outer();
	__asm__ volatile("int $0x80" : : "a"(1), "b"(0));
}
