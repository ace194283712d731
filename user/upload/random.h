/* For ids and jitter, not for keys: it never waits for entropy. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define UUID_SIZE 37

void random__fill(void *bytes, size_t size);

/* From 0 to limit, both included. */
uint64_t random__up_to(uint64_t limit);

void random__uuid(char text[UUID_SIZE]);
