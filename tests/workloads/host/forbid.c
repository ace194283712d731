/* forbid bpf|perf_event_open|ptrace errno|kill COMMAND...: runs the command under a seccomp filter.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int number_of(const char *call)
{
	if (!strcmp(call, "bpf"))
		return SYS_bpf;
	return strcmp(call, "ptrace") ? SYS_perf_event_open : SYS_ptrace;
}

int main(int argc, char **argv)
{
	if (argc < 4)
		return 2;

	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number_of(argv[1]), 0, 1),
		BPF_STMT(BPF_RET | BPF_K, strcmp(argv[2], "kill") ? SECCOMP_RET_ERRNO | EPERM
								  : SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof(rules) / sizeof(rules[0]), rules };

	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
		return 3;
	execv(argv[3], argv + 3);
	return 4;
}
