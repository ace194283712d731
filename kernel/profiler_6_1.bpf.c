/*
 * The same object for a kernel without bpf_rdonly_cast or the maple tree. A weak reference would
 * not do: libbpf then looks for it in the modules, which takes CAP_SYS_ADMIN.
 */
#define WITHOUT_RDONLY_CAST
#include "kernel/programs.h"
