#pragma once

#include <stddef.h>
#include <stdint.h>

/* Seeded anew in each run, since profiled processes choose many of our keys. Never store it. */
uint64_t hash__bytes(const void *bytes, size_t size);

extern uint64_t hash__word_seed;

/* Much cheaper than hash__bytes() of the word, and not equal to it. */
static inline uint64_t hash__word(uint64_t word)
{
	__uint128_t product = (__uint128_t)(word ^ hash__word_seed) * 0x9e3779b97f4a7c15;

	product = (__uint128_t)(uint64_t)(product ^ product >> 64) * 0xd6e8feb86659fd93;
	return (uint64_t)(product ^ product >> 64);
}
