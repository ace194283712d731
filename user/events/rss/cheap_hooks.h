/* Whether tracepoints can take the place of perf's fault events, which cost several times more. */
#pragma once

#include <stdbool.h>

bool cheap_hooks__suffice(void);
