/* The small text files of /proc and /sys. */
#pragma once

#include <stddef.h>

/* The file's start, without a final newline; "" if it cannot be read. Returns `text`. */
char *setting__text(const char *path, char *text, size_t size);

/* The number that the file begins with, or the fallback. */
long long setting__number(const char *path, long long fallback);
