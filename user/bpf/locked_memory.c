#include "user/bpf/locked_memory.h"

#include <errno.h>
#include <sys/resource.h>

#include "base/log.h"
#include "base/macros.h"
#include "user/bpf/features.h"

void locked_memory__raise_limit(void)
{
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

	if (features__has(FEATURE_MEMCG_ACCOUNTING) || !setrlimit(RLIMIT_MEMLOCK, &limit) ||
	    getrlimit(RLIMIT_MEMLOCK, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_MEMLOCK, &limit);
}

bool locked_memory__explain(int error)
{
	struct rlimit limit;

	if (error != -EPERM || features__has(FEATURE_MEMCG_ACCOUNTING) ||
	    getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur == RLIM_INFINITY)
		return false;
	log_error(
		"cannot load the BPF program: this kernel counts it as locked memory, of which we "
		"may have only %llu KiB.\nAdd CAP_SYS_RESOURCE, or lift the limit: `ulimit -l "
		"unlimited`, or Docker's --ulimit memlock=-1.",
		(unsigned long long)(limit.rlim_cur / KIB));
	return true;
}
