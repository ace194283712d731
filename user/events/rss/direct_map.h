/* Finds where the kernel maps physical memory, so that the programs can read page tables. */
#pragma once

struct programs;

/* Logs why it fails. */
int direct_map__locate(const struct programs *programs);
