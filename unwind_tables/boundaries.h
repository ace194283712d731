/* Where a walk must stop, though the CFI does not say so. */
#pragma once

#include "unwind_tables/cfi.h"

/* Marks an entry point that has no rule as a root. */
int boundaries__add_entry(struct unwind_builder *builder);

/* For a correcting pass: the roots of fibers, and the end of an exception's unwinding. */
int boundaries__correct(struct unwind_builder *builder, const struct cfi_findings *findings);
