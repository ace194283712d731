/* The BPF object, for Linux 6.2 and later. */
#include "kernel/programs.h"
