/* The BPF object, for a kernel with all that Linux 6.2 has. */
#include "kernel/programs.h"
