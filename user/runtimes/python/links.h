/* Finds where the loop of 3.11 or 3.12 may make a frame the current one before it links it. */
#pragma once

#include "base/elf/elf_file.h"
#include "kernel/abi/python.h"

/* Adds those of one part of the loop, given in file offsets, to `layout` while that has room. */
void python_links__find(const struct elf_file *elf, struct address_range part,
			struct python_layout *layout);
