#include "user/processes/packages.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/macros.h"
#include "user/processes/root.h"
#include "user/processes/stream.h"

#define DPKG_FOLDER "/var/lib/dpkg/info"
#define APK_DATABASE "/lib/apk/db/installed"
/* Distributions name their debuginfod server here, for login shells to put in the variable. */
#define SERVER_FILES "/etc/debuginfod/*.urls"
/* It passes requests on to the servers of the larger distributions. */
#define FEDERATED_SERVER "https://debuginfod.elfutils.org/"
#define SERVER_SIZE 128
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-._"
/* The database may be a container's, and so be anything. */
#define MAX_COST (512 * MIB)
#define LINE_COST 64
#define MAX_LISTS 100000

struct text {
	int fd;
	size_t at, size;
	char block[16 * KIB];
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

/* The name goes into a command that people will paste, so an odd one is not used. */
static void note_owner(struct packages *packages, const char *path, const char *name, size_t length)
{
	struct package *owner = owner_of(packages, path);

	if (owner && length && length < sizeof(owner->name) && name[0] != '-' &&
	    strspn(name, NAME_CHARACTERS) == length)
		snprintf(owner->name, sizeof(owner->name), "%.*s", (int)length, name);
}

/* Returns whether it has a byte. */
static bool refill(struct packages *packages, struct text *text)
{
	ssize_t got;

	if (text->at < text->size)
		return true;
	got = TEMP_FAILURE_RETRY(read(text->fd, text->block, sizeof(text->block)));
	text->at = 0;
	text->size = (size_t)MAX(got, 0);
	/* A sparse file is one endless line. */
	packages->cost += text->size;
	return text->size && packages->cost <= MAX_COST;
}

/* A line that is too long, or holds a NUL, becomes "?". */
static bool next_line(struct packages *packages, struct text *text, char line[PATH_MAX])
{
	const char *newline = NULL;
	size_t length = 0;

	while (!newline && refill(packages, text)) {
		const char *start = text->block + text->at;
		size_t size = text->size - text->at;

		newline = memchr(start, '\n', size);
		size = newline ? (size_t)(newline - start) : size;
		if (length + size < PATH_MAX)
			memcpy(line + length, start, size);
		length += size;
		text->at += size + !!newline;
	}
	if (length >= PATH_MAX || memchr(line, '\0', length))
		memcpy(line, "?", 2);
	else
		line[length] = '\0';
	packages->cost += LINE_COST;
	return packages->cost <= MAX_COST && (newline || length);
}

void packages__read_dpkg_list(struct packages *packages, const char *name, int fd)
{
	size_t length = strcspn(name, ":");
	struct text text = { .fd = fd };
	char line[PATH_MAX];

	if (fd < 0)
		return;
	packages->manager = PACKAGES_DPKG;
	while (next_line(packages, &text, line))
		note_owner(packages, line, name, length);
	close(fd);
}

static bool lacks_owner(const struct packages *packages)
{
	vector__for_each(&packages->owners, owner)
		if (!owner->name[0])
			return true;
	return false;
}

static bool read_dpkg(struct packages *packages, struct root *root)
{
	int fd = root__open_directory(root, DPKG_FOLDER);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	struct dirent *entry;

	if (!folder) {
		if (fd >= 0)
			close(fd);
		return false;
	}
	for (int i = 0; i < MAX_LISTS && lacks_owner(packages) && (entry = readdir(folder)); i++) {
		char *suffix = strrchr(entry->d_name, '.'),
		     path[sizeof(DPKG_FOLDER) + NAME_MAX + 1];

		if (!suffix || strcmp(suffix, ".list") != 0)
			continue;
		snprintf(path, sizeof(path), DPKG_FOLDER "/%s", entry->d_name);
		*suffix = '\0';
		packages__read_dpkg_list(packages, entry->d_name, root__open(root, path));
	}
	closedir(folder);
	return true;
}

/*
 * "o:" is the source package, which the -dbg package is named for; "F:" a folder; "R:" a file. An
 * empty line ends a package.
 */
bool packages__read_apk(struct packages *packages, int fd)
{
	char line[PATH_MAX], origin[PATH_MAX] = "", folder[PATH_MAX] = "";
	char path[2 * PATH_MAX + 2];
	struct text text = { .fd = fd };
	const char *value = line + 2;

	if (fd < 0)
		return false;
	packages->manager = PACKAGES_APK;
	while (next_line(packages, &text, line)) {
		if (!line[0]) {
			origin[0] = folder[0] = '\0';
		} else if (!strncmp(line, "o:", 2)) {
			snprintf(origin, sizeof(origin), "%s", value);
		} else if (!strncmp(line, "F:", 2)) {
			snprintf(folder, sizeof(folder), "%s", value);
		} else if (!strncmp(line, "R:", 2)) {
			snprintf(path, sizeof(path), "/%s/%s", folder, value);
			note_owner(packages, path, origin, strlen(origin));
		}
	}
	close(fd);
	return true;
}

static bool has_rpm(struct root *root)
{
	int fd = root__open_directory(root, "/var/lib/rpm");

	return fd >= 0 && !close(fd);
}

void packages__read(struct packages *packages, struct root *root)
{
	if (read_dpkg(packages, root))
		packages->manager = PACKAGES_DPKG;
	else if (!packages__read_apk(packages, root__open(root, APK_DATABASE)) && has_rpm(root))
		packages->manager = PACKAGES_RPM;
}

void packages__free(struct packages *packages)
{
	pool__free(&packages->paths);
	vector__free(&packages->owners);
}

static void choose_server(char server[SERVER_SIZE])
{
	glob_t files;

	server[0] = '\0';
	if (!glob(SERVER_FILES, 0, NULL, &files))
		stream__text(root__open(NULL, files.gl_pathv[0]), server, SERVER_SIZE);
	globfree(&files);
	server[strspn(server, NAME_CHARACTERS ":/")] = '\0';
	if (strncmp(server, "http", strlen("http")) != 0)
		snprintf(server, SERVER_SIZE, FEDERATED_SERVER);
}

/* sudo drops the variable from its caller's environment, but takes it as an argument. */
static void offer_debuginfod(char *cure, size_t size)
{
	const char *asked = getenv("DEBUGINFOD_URLS");
	size_t used = strlen(cure);
	char server[SERVER_SIZE];

	if (asked && asked[0])
		return;
	choose_server(server);
	snprintf(cure + used, size - used, " Or download it: `%sDEBUGINFOD_URLS=%s ebpfprof ...`.",
		 getenv("SUDO_UID") ? "sudo " : "", server);
}

/* Most of Debian's packages have a NAME-dbgsym. These have one for all of their source's instead.
 */
static bool find_shared_debug_package(const char *name, char *out, size_t size)
{
	const char *python = name + (strncmp(name, "lib", 3) ? 0 : 3);

	if (!strcmp(name, "libc6"))
		snprintf(out, size, "libc6-dbg");
	else if (!fnmatch("python3.[0-9]*", python, 0))
		snprintf(out, size, "%.*s-dbg", (int)strcspn(python, "-"), python);
	else if (!fnmatch("openjdk-*-j[rd][ek]*", name, 0))
		snprintf(out, size, "%.*s-dbg", (int)(strstr(name, "-j") - name), name);
	else
		return false;
	return true;
}

void packages__cure(const struct packages *packages, const char *path, const char *build_id,
		    char *cure, size_t size)
{
	const struct package *owner = owner_of(packages, path);
	const char *name = owner ? owner->name : "";
	char shared[64];

	if (packages->manager == PACKAGES_DPKG &&
	    find_shared_debug_package(name, shared, sizeof(shared))) {
		snprintf(cure, size, "Run `apt install %s`.", shared);
	} else if (packages->manager == PACKAGES_DPKG && name[0]) {
		snprintf(cure, size, "Run `apt install %s-dbgsym` with the debug archive enabled.",
			 name);
		offer_debuginfod(cure, size);
	} else if (packages->manager == PACKAGES_APK && name[0]) {
		snprintf(cure, size, "Run `apk add %s-dbg`.", name);
	} else if (packages->manager == PACKAGES_RPM && !strncmp(path, "/usr/", 5) && build_id[0]) {
		snprintf(cure, size,
			 "Run `dnf --enablerepo='*debug*' install "
			 "/usr/lib/debug/.build-id/%.2s/%s.debug`.",
			 build_id, build_id + 2);
		offer_debuginfod(cure, size);
	} else {
		snprintf(cure, size, PACKAGES_REBUILD_CURE);
	}
}
