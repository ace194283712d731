/* Asks the kernel for the name of one of its addresses. User space runs it; no event does. */
#include "vmlinux/vmlinux.h"

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

__u64 address;
/* "function" or "function [module]"; for an address without a name, the number. */
char name[640];

SEC("syscall")
int look_up(void *context __attribute__((unused)))
{
	static const char format[] = "%ps";

	return bpf_snprintf(name, sizeof(name), format, &address, sizeof(address)) < 0;
}
