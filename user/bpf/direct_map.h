/* Finds where the kernel maps physical memory, so that the programs can read page tables. */
#pragma once

#include <stdbool.h>

struct bpf_program;

/*
 * Runs try_direct_map. Looking for the huge zero page has the kernel make it, and keep it until we
 * exit. Returns 0, -ENOTSUP if no place is right, or another negative errno.
 */
int direct_map__locate(const struct bpf_program *program, bool with_huge_zero_page);
