/* Which huge pages this machine may give to a fault. */
#pragma once

#include <stdbool.h>

/* Whether hugetlb and multi-size huge pages are both off. False if /sys does not say. */
bool huge_pages__have_one_size(void);

/* Whether anonymous memory gets them without MADV_HUGEPAGE. */
bool huge_pages__are_default(void);
