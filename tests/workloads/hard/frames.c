/* Frames of awkward shapes, each under main. */
#include <alloca.h>
#include <unistd.h>

#include "hard/burn.h"

static volatile int size = 1000, rare = 1;

FRAME void touch(volatile char *bytes)
{
	*bytes = 1;
}

FRAME void realigned(void)
{
	char aligned[64] __attribute__((aligned(64)));
	char variable[size];

	touch(aligned);
	touch(variable);
	burn(80);
	touch(variable);
}

FRAME void grows_in_a_loop(void)
{
	for (int i = 0; i < 4; i++) {
		touch(alloca(size));
		burn(20);
	}
}

FRAME void huge(int levels)
{
	char bytes[256 << 10];

	touch(bytes);
	if (levels > 1)
		huge(levels - 1);
	else
		burn(80);
	touch(bytes);
}

/* Nearly all prologue and epilogue. */
FRAME void saves_registers(void)
{
	char bytes[40];

#ifdef __x86_64__
	__asm__ volatile("" ::: "rbx", "r12", "r13", "r14", "r15");
#else
	__asm__ volatile("" ::: "x19", "x20", "x21", "x22", "x23", "x24");
#endif
	touch(bytes);
}

FRAME void calls_often(void)
{
	FOR_MILLISECONDS(120)
	{
		for (int i = 0; i < 20; i++)
			saves_registers();
	}
}

FRAME __attribute__((cold)) void unlikely(void)
{
	burn(80);
	STAY();
}

FRAME int has_cold_part(void)
{
	char bytes[40];

	touch(bytes);
	if (rare) {
		unlikely();
		touch(bytes + 1);
	}
	return bytes[0];
}

FRAME int switches(int choice)
{
	char bytes[40];

	touch(bytes);
	switch (choice) {
	case 0:
		burn(16);
		return bytes[1];
	case 1:
		burn(17);
		return bytes[2] + 1;
	case 2:
		burn(18);
		return bytes[3] * 3;
	case 3:
		burn(19);
		return bytes[4] - 7;
	case 4:
		burn(20);
		return bytes[5] ^ 9;
	default:
		return 0;
	}
}

FRAME __attribute__((noreturn)) void never_returns(void)
{
	burn(80);
	_exit(0);
}

FRAME __attribute__((noreturn)) void ends_in_a_call(void)
{
	char bytes[200];

	touch(bytes);
	never_returns();
}

int main(void)
{
	realigned();
	grows_in_a_loop();
	huge(4);
	calls_often();
	has_cold_part();
	for (int choice = 0; choice < 5; choice++)
		switches(choice);
	ends_in_a_call();
}
