/* How many descriptors and how much memory we may use. */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "user/host/host.h"
#include "user/host/setting.h"
#include "user/processes/cgroup_list.h"

uint64_t host__raise_file_limit(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	if (setrlimit(RLIMIT_NOFILE, &limit))
		getrlimit(RLIMIT_NOFILE, &limit);
	return limit.rlim_cur;
}

/*
 * Any ancestor's limit binds us. The climb also finds ours in a container that has its own cgroup
 * mounted at the top, yet is shown the host's path for it.
 */
static uint64_t lowest_limit(const char *controller, const char *mount, const char *file,
			     uint64_t lowest)
{
	char list[8192], cgroup[PATH_MAX], path[PATH_MAX + 64], *slash;

	setting__text("/proc/self/cgroup", list, sizeof(list));
	if (!cgroup_list__find(list, controller, cgroup, sizeof(cgroup)))
		return lowest;
	do {
		long long limit;

		snprintf(path, sizeof(path), "%s%s/%s", mount, cgroup, file);
		limit = setting__number(path, 0);
		if (limit > 0 && (uint64_t)limit < lowest)
			lowest = (uint64_t)limit;
		slash = strrchr(cgroup, '/');
		if (slash)
			*slash = '\0';
	} while (slash);
	return lowest;
}

uint64_t host__default_memory_limit(void)
{
	uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);

	memory = lowest_limit(NULL, "/sys/fs/cgroup", "memory.max", memory);
	memory = lowest_limit("memory", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", memory);
	return memory / 4;
}
