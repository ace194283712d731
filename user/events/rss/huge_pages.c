#include "user/events/rss/huge_pages.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "user/host/setting.h"

#define HUGE_PAGES "/sys/kernel/mm/transparent_hugepage/"
#define USUAL_SIZE "hugepages-2048kB"

static bool is_set_to(const char *path, const char *choice)
{
	char text[128];

	return strstr(setting__text(path, text, sizeof(text)), choice);
}

static bool has_other_sizes(void)
{
	glob_t found = {};
	bool has = false;

	glob(HUGE_PAGES "hugepages-*/*enabled", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		has |= !strstr(found.gl_pathv[i], USUAL_SIZE) &&
		       !is_set_to(found.gl_pathv[i], "[never]");
	globfree(&found);
	return has;
}

bool huge_pages__have_one_size(void)
{
	char text[8192];
	const char *total = strstr(setting__text("/proc/meminfo", text, sizeof(text)), "Hugetlb:");

	if ((total && strtoull(total + strlen("Hugetlb:"), NULL, 10)) ||
	    setting__number("/proc/sys/vm/nr_overcommit_hugepages", 0))
		return false;
	return *setting__text(HUGE_PAGES "enabled", text, sizeof(text)) && !has_other_sizes();
}

bool huge_pages__are_default(void)
{
	return is_set_to(HUGE_PAGES "enabled", "[always]") ||
	       is_set_to(HUGE_PAGES USUAL_SIZE "/enabled", "[always]");
}
