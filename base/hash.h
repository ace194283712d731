#pragma once

#include <stddef.h>
#include <stdint.h>

/* Seeded anew in each run, since profiled processes choose many of our keys. Never store it. */
uint64_t hash__bytes(const void *bytes, size_t size);
