/* What a profile lacks on an older kernel, in words for `doctor` and the start-up line. */
#pragma once

#include <stdbool.h>

#define SHORTFALLS_SIZE 256

/*
 * Lists what a run of these events (of EVENT_BIT()) goes without, as the object of "this kernel
 * gives no". Returns false, with an empty text, if that is nothing.
 */
bool shortfalls__list(unsigned int events, bool reads_runtimes, char out[SHORTFALLS_SIZE]);
