#include "base/hash.h"

#include <string.h>
#include <sys/auxv.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static uint64_t seed;
uint64_t hash__word_seed;

__attribute__((constructor)) static void choose_seed(void)
{
	const void *random = (const void *)getauxval(AT_RANDOM);

	if (random)
		seed = XXH3_64bits(random, 16);
	hash__word_seed = XXH3_64bits(&seed, sizeof(seed));
}

uint64_t hash__bytes(const void *bytes, size_t size)
{
	return XXH3_64bits_withSeed(bytes, size, seed);
}
