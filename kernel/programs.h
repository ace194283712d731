/* Every program. User space loads only those that a run needs. */
#pragma once

#include "kernel/alloc.h"
#include "kernel/cpu.h"
#include "kernel/follow.h"
#include "kernel/identify.h"
#include "kernel/offcpu.h"
#include "kernel/sleepers.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
