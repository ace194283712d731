/* Runs a command as user 1000 with CAP_BPF and CAP_PERFMON alone. busybox's setpriv cannot. */
#define _GNU_SOURCE
#include <err.h>
#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	__u32 mask = CAP_TO_MASK(CAP_BPF) | CAP_TO_MASK(CAP_PERFMON);
	struct __user_cap_data_struct sets[] = { {}, { mask, mask, mask } };

	if (prctl(PR_SET_KEEPCAPS, 1) || setgroups(0, NULL) || setgid(1000) || setuid(1000) ||
	    syscall(SYS_capset, &header, sets) ||
	    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_BPF, 0, 0) ||
	    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_PERFMON, 0, 0))
		err(1, "cannot drop privileges");
	execv(argv[1], argv + 1);
	err(1, "%s", argv[1]);
}
