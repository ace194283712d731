#include "user/symbols/residency.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"

#define ALLOWANCE (12 * MIB)
#define LOOK_EVERY (200 * MICROSECOND)

/* The third number in statm. */
static size_t resident_file_bytes(void)
{
	int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
	char text[128] = "", *next = text;
	size_t pages = 0;

	if (fd < 0)
		return 0;
	if (read(fd, text, sizeof(text) - 1) > 0)
		for (int i = 0; i < 3; i++)
			pages = strtoul(next, &next, 10);
	close(fd);
	return pages * (size_t)getpagesize();
}

bool residency__has_grown(struct residency *residency, size_t file_bytes)
{
	uint64_t now = file_bytes > ALLOWANCE ? clock__monotonic() : 0;
	size_t resident;

	if (!now || now < residency->next_look)
		return false;
	residency->next_look = now + LOOK_EVERY;
	resident = resident_file_bytes();
	if (!residency->least || resident < residency->least)
		residency->least = resident;
	return resident - residency->least > ALLOWANCE;
}
