/* Symbols that are hard to choose among, or that must not lend their names. For x86-64. */
__asm__(".text\n"
	/* No size, as hand-written assembly often has; an FDE ends it. */
	".globl unsized\n.type unsized, @function\nunsized:\n"
	".cfi_startproc\nnop\nnop\nnop\nret\n.cfi_endproc\n"
	/* No symbol at all. */
	".cfi_startproc\nnop\nnop\nnop\nret\n.cfi_endproc\n"
	/* One symbol inside another. */
	".globl outer\n.type outer, @function\nouter:\nnop\n"
	".type inner, @function\ninner:\nnop\n.size inner, 1\nnop\nret\n.size outer, 4\n");

int allocate(int size)
{
	return size * 3;
}

extern int __library_allocate(int) __attribute__((alias("allocate")));
extern int allocate_again(int) __attribute__((alias("allocate"), weak));
static int al(int) __attribute__((alias("allocate"), used));

int main(void)
{
	return 0;
}
