#include "user/host/setting.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

char *setting__text(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);

	if (fd >= 0)
		close(fd);
	if (length > 0 && text[length - 1] == '\n')
		length--;
	text[length > 0 ? length : 0] = '\0';
	return text;
}

long long setting__number(const char *path, long long fallback)
{
	char text[32], *end;
	long long number = strtoll(setting__text(path, text, sizeof(text)), &end, 10);

	return end == text ? fallback : number;
}
