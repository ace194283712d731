/* Sizes and times as people write them. Both return 0, -EINVAL or -ERANGE, and log nothing. */
#pragma once

#include <stdint.h>

/* "4096", "512K", "1.5G", "64 MiB": every unit is binary. */
int quantity__parse_size(const char *text, uint64_t *bytes);

/* "10" (seconds), "500ms", "1.5m", "2h", "1m30s". */
int quantity__parse_time(const char *text, uint64_t *nanoseconds);
