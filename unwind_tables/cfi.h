/* The source of rules that runs DWARF's call frame instructions. */
#pragma once

#include "base/vector.h"
#include "unwind_tables/builder.h"
#include "unwind_tables/cfi_entries.h"

struct cfi_findings {
	/* Functions with a rule that no shortcut expresses: roots, trampolines, stack switches. */
	VECTOR(struct address_range) unusual;
	/* Functions that save register 0, as those do that pass an exception to its handler. */
	VECTOR(struct address_range) throwers;
	size_t malformed;
};

void cfi_findings__release(struct cfi_findings *findings);

/* Adds to `findings`, which the caller releases. */
int cfi__add_rules(struct unwind_builder *builder, const struct cfi_section *section,
		   struct cfi_findings *findings);
