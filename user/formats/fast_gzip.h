/*
 * gzip for the hundreds of pprof messages that an agent sends each interval. It takes half the time
 * of gzip__compress(), and gives about 8% more bytes. Other data may grow by half.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Returns 0 or a negative errno. The caller frees *out. */
int fast_gzip__compress(const void *bytes, size_t size, uint8_t **out, size_t *out_size);
