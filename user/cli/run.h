/* From options to a profiling session. */
#pragma once

#include "user/cli/options.h"

/* Returns the exit status. */
int run__profile(const struct options *options);
