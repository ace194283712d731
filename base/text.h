/* Text that came from a profiled process, made safe to show. */
#pragma once

#include <stddef.h>

/* The length of the well-formed UTF-8 character at the start of `text`, or 0. */
size_t text__character_length(const char *text, size_t size);

/* Replaces each control character, and each byte that is not UTF-8, by '?'. */
void text__neutralize(char *text);
