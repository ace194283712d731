/* Before Linux 5.11, BPF maps and programs count against RLIMIT_MEMLOCK, summed over the user. */
#pragma once

#include <stdbool.h>

/* On such a kernel, raises the limit as far as we may. */
void locked_memory__raise_limit(void);

/* If the limit may be why a load has failed with `error`, logs that and returns true. */
bool locked_memory__explain(int error);
