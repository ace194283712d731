/*
 * Says when the pages of mapped files should be given back. Counting reads would not do: one read
 * brings in anything from a page to 2 MiB, depending on the kernel and the file system.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed one is ready. */
struct residency {
	uint64_t next_look;
	/* The least that has been resident, or 0 before the first look. */
	size_t least;
};

/* Cheap enough to call between any two reads of files that are `file_bytes` long together. */
bool residency__has_grown(struct residency *residency, size_t file_bytes);
