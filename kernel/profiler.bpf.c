/* The one BPF object. User space loads only the programs that a run needs. */
#include "kernel/alloc.h"
#include "kernel/cpu.h"
#include "kernel/follow.h"
#include "kernel/identify.h"
#include "kernel/offcpu.h"
#include "kernel/sleepers.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
