/* Which upstream release a kernel really is, and whether we can run on it. */
#pragma once

#include <stdbool.h>

#include "user/host/host.h"

struct kernel_version {
	unsigned int major, minor, patch;
	unsigned int rhel_build, rhel_update; /* 362 and 8 in 5.14.0-362.8.1.el9_3; elsewhere 0 */
};

/*
 * From `uname -r`, `uname -v` and /proc/version_signature ("" if there is none). All zero if the
 * release holds no version.
 */
struct kernel_version kernel_version__parse(const char *release, const char *build,
					    const char *signature);

void kernel_version__judge(struct kernel_version version, bool allow_unsafe,
			   struct host_finding *finding);
