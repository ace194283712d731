#include "user/host/kernel_version.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "user/host/finding.h"

#define UPSTREAM(major, minor, patch)     \
	{                                 \
		major, minor, patch, 0, 0 \
	}
#define RHEL_9_PREFIX "5.14.0-"
#define RHEL_9(build, update)           \
	{                               \
		5, 14, 0, build, update \
	}

static const struct kernel_version oldest = UPSTREAM(5, 10, 0);

/*
 * Releases with 0aef499f3172, "mm/usercopy: Detect vmalloc overruns", and without d319f344561d,
 * "mm: Fix copy_from_user_nofault()". The fix adds no symbol or type, so it cannot be probed.
 */
static const struct {
	struct kernel_version from, fixed;
} hangs[] = {
	{ UPSTREAM(5, 19, 0), UPSTREAM(6, 1, 36) },
	{ UPSTREAM(6, 2, 0), UPSTREAM(6, 3, 10) },
	/* RHEL 9.3's first kernels, and CentOS Stream's on the way to 9.3 and to 9.4. */
	{ RHEL_9(285, 0), RHEL_9(362, 24) },
	{ RHEL_9(363, 0), RHEL_9(427, 0) },
};

static bool is_before(struct kernel_version a, struct kernel_version b)
{
	if (a.major != b.major)
		return a.major < b.major;
	if (a.minor != b.minor)
		return a.minor < b.minor;
	if (a.patch != b.patch)
		return a.patch < b.patch;
	return a.rhel_build != b.rhel_build ? a.rhel_build < b.rhel_build
					    : a.rhel_update < b.rhel_update;
}

static struct kernel_version read_version(const char *text)
{
	unsigned int parts[3] = { 0 };
	char *end;

	for (int i = 0; i < 3 && isdigit((unsigned char)*text); i++) {
		parts[i] = (unsigned int)strtoul(text, &end, 10);
		if (*end != '.')
			break;
		text = end + 1;
	}
	return (struct kernel_version)UPSTREAM(parts[0], parts[1], parts[2]);
}

/* Takes the patch level from any word of the text that is a later release of the same series. */
static void refine(struct kernel_version *version, const char *text)
{
	for (const char *at = text; *at; at++) {
		struct kernel_version found;

		if (at != text && at[-1] != ' ' && at[-1] != ':')
			continue;
		found = read_version(at);
		if (found.major == version->major && found.minor == version->minor &&
		    found.patch > version->patch)
			version->patch = found.patch;
	}
}

struct kernel_version kernel_version__parse(const char *release, const char *build,
					    const char *signature)
{
	struct kernel_version version = read_version(release);

	if (!strncmp(release, RHEL_9_PREFIX, strlen(RHEL_9_PREFIX)) && strstr(release, ".el9")) {
		struct kernel_version numbers = read_version(release + strlen(RHEL_9_PREFIX));

		return (struct kernel_version)RHEL_9(numbers.major, numbers.minor);
	}
	/* Debian and Ubuntu keep the patch level at 0 for the whole life of a series. */
	if (version.major && !version.patch) {
		refine(&version, build);
		refine(&version, signature);
	}
	return version;
}

static bool can_hang(struct kernel_version version)
{
	for (size_t i = 0; i < ARRAY_SIZE(hangs); i++) {
		if (!is_before(version, hangs[i].from) && is_before(version, hangs[i].fixed))
			return true;
	}
	return false;
}

void kernel_version__judge(struct kernel_version version, bool allow_unsafe,
			   struct host_finding *finding)
{
	char name[80], build[32] = "";

	if (version.rhel_build)
		snprintf(build, sizeof(build), "-%u.%u", version.rhel_build, version.rhel_update);
	snprintf(name, sizeof(name), "Linux %u.%u.%u%s", version.major, version.minor,
		 version.patch, build);
	if (is_before(version, oldest))
		finding__set(
			finding, HOST_UNFIT,
			"Boot Linux 5.10 or later, such as the kernel of Debian 11, Ubuntu 22.04 "
			"or RHEL 9.",
			"%s is too old: unwinding needs the BPF of 5.10", name);
	else if (can_hang(version))
		finding__set(finding, allow_unsafe ? HOST_LIMITED : HOST_UNFIT,
			     "Boot a kernel with the fix: 6.1.36, 6.3.10 and later, or RHEL's "
			     "5.14.0-362.24 and "
			     "-427 and later. If yours has commit d319f344561d backported, pass "
			     "--allow-unsafe-kernel.",
			     "%s can deadlock when BPF reads user memory", name);
	else
		finding__set(finding, HOST_OK, "", "%s", name);
}
