/* The source of rules that runs DWARF's call frame instructions. */
#pragma once

#include "base/vector.h"
#include "unwind_tables/builder.h"
#include "unwind_tables/cfi_entries.h"

struct cfi_findings {
	/* Functions with a rule that no shortcut expresses: roots, trampolines, stack switches. */
	VECTOR(struct address_range) unusual;
	size_t malformed;
};

/* Adds to `findings`, whose vector the caller frees. */
int cfi__add_rules(struct unwind_builder *builder, const struct cfi_section *section,
		   struct cfi_findings *findings);
