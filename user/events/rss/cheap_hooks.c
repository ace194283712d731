#include "user/events/rss/cheap_hooks.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "user/host/kernel_version.h"
#include "user/host/setting.h"

#define HUGE_PAGES "/sys/kernel/mm/transparent_hugepage/"

/*
 * Only x86-64 has a tracepoint at a fault's start. Since Linux 6.10 each fault updates the resident
 * size once, and a file's does so after it has set its entries.
 */
static bool kernel_suffices(void)
{
	struct kernel_version version;
	struct utsname system;

	if (uname(&system) || strcmp(system.machine, "x86_64") != 0)
		return false;
	version = kernel_version__parse(system.release, system.version, "");
	return version.major > 6 || (version.major == 6 && version.minor >= 10);
}

static bool has_multi_size_huge_pages(void)
{
	glob_t found = {};
	bool has = false;
	char text[128];

	glob(HUGE_PAGES "hugepages-*/enabled", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		has |= !strstr(found.gl_pathv[i], "-2048kB") &&
		       !strstr(setting__text(found.gl_pathv[i], text, sizeof(text)), "[never]");
	globfree(&found);
	return has;
}

/* A hugetlb fault updates no such size. One of a multi-size huge page does, but too early. */
static bool has_only_plain_pages(void)
{
	char text[8192];
	const char *total = strstr(setting__text("/proc/meminfo", text, sizeof(text)), "Hugetlb:");

	if ((total && strtoull(total + strlen("Hugetlb:"), NULL, 10)) ||
	    setting__number("/proc/sys/vm/nr_overcommit_hugepages", 0))
		return false;
	return *setting__text(HUGE_PAGES "enabled", text, sizeof(text)) &&
	       !has_multi_size_huge_pages();
}

bool cheap_hooks__suffice(void)
{
	return kernel_suffices() && has_only_plain_pages();
}
