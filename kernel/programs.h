/* Every program. User space loads only those that a run needs. */
#pragma once

#include "kernel/direct_map.h"
#include "kernel/identify.h"
#include "kernel/locate_memory.h"
#include "kernel/read_memory.h"
#include "kernel/targets/follow.h"

/* Generated: it includes each file of kernel/events/. */
#include "kernel/all_events.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
