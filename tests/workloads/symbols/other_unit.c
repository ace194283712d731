/* A second unit, whose code is all in one piece, with inlined calls that are not. */
#include "inlined.h"

static inline unsigned long scattered(unsigned long value)
{
	if (__builtin_expect(value % 97 == 0, 0))
		return innermost(value + 1) * innermost(value + 2);
	return value / 3;
}

unsigned long other_unit(unsigned long value)
{
	return scattered(value) + scattered(value * value) * 11;
}

unsigned long never_called(unsigned long value)
{
	return innermost(value) + scattered(value);
}
