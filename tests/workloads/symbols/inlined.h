#pragma once

static inline __attribute__((always_inline)) unsigned long innermost(unsigned long value)
{
	for (volatile int i = 0; i < 1000; i++)
		value = value * 31 + (value >> 7);
	return value;
}
