/* Sets of runtimes, as bits of an unsigned int. */
#pragma once

#include "kernel/abi/runtimes.h"

#define RUNTIME_BIT(id) (1U << (id))
#define ALL_RUNTIMES (RUNTIME_BIT(RUNTIME_ID_LIMIT) - RUNTIME_BIT(RUNTIME_NONE + 1))
