#include "user/doctor/packages.h"

#include <dirent.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "base/macros.h"
#include "user/processes/root.h"

#define DPKG_FOLDER "/var/lib/dpkg/info"
#define APK_DATABASE "/lib/apk/db/installed"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-._"
/* The database may be a container's, and so be anything. */
#define MAX_LINES (8 * MIB)
#define MAX_LISTS 100000

struct reader {
	struct packages *packages;
	struct root *root;
	size_t lines;
	char line[PATH_MAX];
};

/* Packages still say /lib where the file is reached as /usr/lib. */
static const char *without_usr(const char *path)
{
	return strncmp(path, "/usr/", 5) ? path : path + 4;
}

static struct package *owner_of(const struct packages *packages, const char *path)
{
	int id = pool__find(&packages->paths, without_usr(path), strlen(without_usr(path)));

	return id >= 0 && (size_t)id < packages->owners.count ? &packages->owners.items[id] : NULL;
}

void packages__want(struct packages *packages, const char *path)
{
	if (pool__add_string(&packages->paths, without_usr(path)) == (int)packages->owners.count)
		(void)vector__push(&packages->owners, (struct package){});
}

/* The name goes into a command that people will paste, so it ends at the first odd character. */
static void note_owner(struct packages *packages, const char *path, const char *name)
{
	struct package *owner = owner_of(packages, path);

	if (owner && name[0] != '-')
		snprintf(owner->name, sizeof(owner->name), "%.*s",
			 (int)strspn(name, NAME_CHARACTERS), name);
}

static FILE *open_text(const struct reader *reader, const char *path)
{
	int fd = root__open(reader->root, path);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");

	if (!file && fd >= 0)
		close(fd);
	return file;
}

static bool next_line(struct reader *reader, FILE *file)
{
	if (reader->lines > MAX_LINES || !fgets(reader->line, sizeof(reader->line), file))
		return false;
	/* A sparse file is one endless line. */
	reader->lines += strchr(reader->line, '\n') ? 1 : sizeof(reader->line) / 64;
	reader->line[strcspn(reader->line, "\n")] = '\0';
	return true;
}

/* "libc6:amd64.list" has a path a line. */
static void read_dpkg_list(struct reader *reader, char *name)
{
	char *suffix = strrchr(name, '.'), path[sizeof(DPKG_FOLDER) + NAME_MAX + 1];
	FILE *file;

	if (!suffix || strcmp(suffix, ".list") != 0)
		return;
	snprintf(path, sizeof(path), DPKG_FOLDER "/%s", name);
	file = open_text(reader, path);
	if (!file)
		return;
	*suffix = '\0';
	while (next_line(reader, file))
		note_owner(reader->packages, reader->line, name);
	fclose(file);
}

static bool read_dpkg(struct reader *reader)
{
	int fd = root__open_directory(reader->root, DPKG_FOLDER);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	struct dirent *entry;

	if (!folder) {
		if (fd >= 0)
			close(fd);
		return false;
	}
	for (int i = 0; i < MAX_LISTS && (entry = readdir(folder)); i++)
		read_dpkg_list(reader, entry->d_name);
	closedir(folder);
	return true;
}

/* "o:" is the source package, which the -dbg package is named for; "F:" a folder; "R:" a file. */
static bool read_apk(struct reader *reader)
{
	char origin[sizeof(struct package)] = "", folder[PATH_MAX] = "", path[2 * PATH_MAX + 2];
	FILE *file = open_text(reader, APK_DATABASE);
	const char *value = reader->line + 2;

	if (!file)
		return false;
	while (next_line(reader, file)) {
		if (!strncmp(reader->line, "o:", 2)) {
			snprintf(origin, sizeof(origin), "%.*s", (int)sizeof(origin) - 1, value);
		} else if (!strncmp(reader->line, "F:", 2)) {
			snprintf(folder, sizeof(folder), "%s", value);
		} else if (!strncmp(reader->line, "R:", 2)) {
			snprintf(path, sizeof(path), "/%s/%s", folder, value);
			note_owner(reader->packages, path, origin);
		}
	}
	fclose(file);
	return true;
}

static bool has_rpm(struct root *root)
{
	int fd = root__open_directory(root, "/var/lib/rpm");

	return fd >= 0 && !close(fd);
}

void packages__read(struct packages *packages, struct root *root)
{
	struct reader reader = { .packages = packages, .root = root };

	if (read_dpkg(&reader))
		packages->manager = PACKAGES_DPKG;
	else if (read_apk(&reader))
		packages->manager = PACKAGES_APK;
	else if (has_rpm(root))
		packages->manager = PACKAGES_RPM;
}

void packages__free(struct packages *packages)
{
	pool__free(&packages->paths);
	vector__free(&packages->owners);
}

void packages__cure(const struct packages *packages, const char *path, const char *build_id,
		    char *cure, size_t size)
{
	const struct package *owner = owner_of(packages, path);
	const char *name = owner ? owner->name : "";

	if (packages->manager == PACKAGES_DPKG && !strcmp(name, "libc6"))
		snprintf(cure, size, "Run `apt install libc6-dbg`.");
	else if (packages->manager == PACKAGES_DPKG && name[0])
		snprintf(cure, size,
			 "Run `apt install %s-dbgsym` with the debug archive enabled, or set "
			 "DEBUGINFOD_URLS.",
			 name);
	else if (packages->manager == PACKAGES_APK && name[0])
		snprintf(cure, size, "Run `apk add %s-dbg`.", name);
	else if (packages->manager == PACKAGES_RPM && !strncmp(path, "/usr/", 5) && build_id[0])
		snprintf(cure, size,
			 "Run `dnf --enablerepo='*debug*' install "
			 "/usr/lib/debug/.build-id/%.2s/%s.debug`, or set DEBUGINFOD_URLS.",
			 build_id, build_id + 2);
	else
		snprintf(cure, size,
			 "Build it with -g and do not strip it, or put its debug file in a "
			 "--debug-dir.");
}
