/* Which package a file is from, and so what to install for its debug data. */
#pragma once

#include <stddef.h>

#include "base/pool.h"

struct root;

enum package_manager {
	PACKAGES_UNKNOWN,
	PACKAGES_DPKG,
	PACKAGES_APK,
	PACKAGES_RPM,
};

struct package {
	char name[96];
};

/* A zeroed one is empty. */
struct packages {
	enum package_manager manager;
	struct pool paths;
	/* For each path; "" if no package has it. */
	VECTOR(struct package) owners;
};

/* Name the files first, so that the root's package database is read once for all of them. */
void packages__want(struct packages *packages, const char *path);
void packages__read(struct packages *packages, struct root *root);
void packages__free(struct packages *packages);

/* Whole sentences. `build_id` may be "". */
void packages__cure(const struct packages *packages, const char *path, const char *build_id,
		    char *cure, size_t size);
