/* Lives for a millisecond, and has an unwind table and symbols of some weight. */
#include <time.h>

static volatile unsigned long sink;

#define ONE(n)                                      \
	__attribute__((noipa)) void step_##n(void)  \
	{                                           \
		volatile char frame[n % 500 + 200]; \
		frame[0] = 0;                       \
		sink += clock() + frame[0];         \
	}
#define TEN(n)    \
	ONE(n##0) \
	ONE(n##1) ONE(n##2) ONE(n##3) ONE(n##4) ONE(n##5) ONE(n##6) ONE(n##7) ONE(n##8) ONE(n##9)
#define HUNDRED(n) \
	TEN(n##0)  \
	TEN(n##1) TEN(n##2) TEN(n##3) TEN(n##4) TEN(n##5) TEN(n##6) TEN(n##7) TEN(n##8) TEN(n##9)

/* clang-format off */
HUNDRED(10) HUNDRED(11) HUNDRED(12) HUNDRED(13) HUNDRED(14)
HUNDRED(15) HUNDRED(16) HUNDRED(17) HUNDRED(18) HUNDRED(19)

int main(void)
/* clang-format on */
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 1000; clock() < end;) {
		step_1000();
		step_1999();
	}
	return 0;
}
