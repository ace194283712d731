/* The same object for a kernel that lacks more: see kernel/compat/baseline.h. */
#define BASELINE
#include "kernel/programs.h"
