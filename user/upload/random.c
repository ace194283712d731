#include "user/upload/random.h"

#include <linux/random.h>
#include <stdio.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/hash.h"

void random__fill(void *bytes, size_t size)
{
	if (getrandom(bytes, size, GRND_INSECURE) == (ssize_t)size)
		return;
	for (size_t i = 0; i < size; i++) {
		uint64_t seed[] = { clock__unix(), i };

		((uint8_t *)bytes)[i] = (uint8_t)hash__bytes(seed, sizeof(seed));
	}
}

uint64_t random__up_to(uint64_t limit)
{
	uint64_t value;

	random__fill(&value, sizeof(value));
	return limit == UINT64_MAX ? value : value % (limit + 1);
}

void random__uuid(char text[UUID_SIZE])
{
	uint16_t words[8];

	random__fill(words, sizeof(words));
	snprintf(text, UUID_SIZE, "%04x%04x-%04x-4%03x-%04x-%04x%04x%04x", words[0], words[1],
		 words[2], words[3] & 0xfff, (words[4] & 0x3fff) | 0x8000, words[5], words[6],
		 words[7]);
}
