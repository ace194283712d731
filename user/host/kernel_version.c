#include "user/host/kernel_version.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "user/host/finding.h"

/* RHEL 8 calls its kernel 4.18. It has many backports, and has never been tried. */
static const struct kernel_version oldest = { 5, 10, 0 };

/* Releases without d319f344561d, "mm: Fix copy_from_user_nofault()". */
static const struct {
	struct kernel_version from, fixed;
} hangs[] = {
	{ { 5, 19, 0 }, { 6, 1, 36 } },
	{ { 6, 2, 0 }, { 6, 3, 10 } },
};

static bool is_before(struct kernel_version a, struct kernel_version b)
{
	if (a.major != b.major)
		return a.major < b.major;
	return a.minor != b.minor ? a.minor < b.minor : a.patch < b.patch;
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
	return (struct kernel_version){ parts[0], parts[1], parts[2] };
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
	char name[48];

	snprintf(name, sizeof(name), "Linux %u.%u.%u", version.major, version.minor, version.patch);
	if (is_before(version, oldest))
		finding__set(
			finding, HOST_UNFIT,
			"Boot Linux 5.10 or later, such as the kernel of Debian 11, Ubuntu 22.04 "
			"or RHEL 9.",
			"%s is too old: unwinding needs the BPF of 5.10", name);
	else if (can_hang(version))
		finding__set(
			finding, allow_unsafe ? HOST_LIMITED : HOST_UNFIT,
			"Boot a kernel with the fix (6.1.36, or 6.3.10 and later). If yours has "
			"commit d319f344561d backported, pass --allow-unsafe-kernel.",
			"%s can deadlock when BPF reads user memory", name);
	else
		finding__set(finding, HOST_OK, "", "%s", name);
}
