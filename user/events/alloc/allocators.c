#include "user/events/alloc/allocators.h"

#include <string.h>

#include "base/macros.h"

#define C_FUNCTION(name, call, rank)          \
	{                                     \
		name, name, call, rank, false \
	}
#define NEW(symbol, name, rank)                       \
	{                                             \
		symbol, name, CALL_MALLOC, rank, true \
	}
#define DELETE(symbol)                            \
	{                                         \
		symbol, NULL, CALL_FREE, 0, false \
	}

const struct entry_point entry_points[] = {
	C_FUNCTION("malloc", CALL_MALLOC, 0),
	C_FUNCTION("calloc", CALL_CALLOC, 0),
	C_FUNCTION("realloc", CALL_REALLOC, 1),
	C_FUNCTION("reallocarray", CALL_REALLOCARRAY, 2),
	C_FUNCTION("posix_memalign", CALL_POSIX_MEMALIGN, 0),
	C_FUNCTION("aligned_alloc", CALL_MEMALIGN, 1),
	C_FUNCTION("memalign", CALL_MEMALIGN, 2),
	C_FUNCTION("valloc", CALL_MALLOC, 3),
	/* Rust's jemalloc has a prefix. */
	{ "_rjem_malloc", "malloc", CALL_MALLOC, 0, false },
	{ "_rjem_mallocx", "mallocx", CALL_MALLOC, 0, false },
	{ "_rjem_calloc", "calloc", CALL_CALLOC, 0, false },
	{ "_rjem_realloc", "realloc", CALL_REALLOC, 1, false },
	{ "_rjem_rallocx", "rallocx", CALL_REALLOC, 0, false },
	NEW("_Znwm", "operator new", 4),
	NEW("_Znam", "operator new[]", 5),
	NEW("_ZnwmRKSt9nothrow_t", "operator new", 6),
	NEW("_ZnamRKSt9nothrow_t", "operator new[]", 7),
	NEW("_ZnwmSt11align_val_t", "operator new", 4),
	NEW("_ZnamSt11align_val_t", "operator new[]", 5),
	NEW("_ZnwmSt11align_val_tRKSt9nothrow_t", "operator new", 6),
	NEW("_ZnamSt11align_val_tRKSt9nothrow_t", "operator new[]", 7),
	DELETE("free"),
	DELETE("free_sized"),
	DELETE("free_aligned_sized"),
	DELETE("sdallocx"),
	DELETE("_rjem_free"),
	DELETE("_rjem_sdallocx"),
	DELETE("_ZdlPv"),
	DELETE("_ZdaPv"),
	DELETE("_ZdlPvm"),
	DELETE("_ZdaPvm"),
	DELETE("_ZdlPvRKSt9nothrow_t"),
	DELETE("_ZdaPvRKSt9nothrow_t"),
	DELETE("_ZdlPvSt11align_val_t"),
	DELETE("_ZdaPvSt11align_val_t"),
	DELETE("_ZdlPvmSt11align_val_t"),
	DELETE("_ZdaPvmSt11align_val_t"),
};

const size_t entry_point_count = ARRAY_SIZE(entry_points);

_Static_assert(ARRAY_SIZE(entry_points) <= MAX_ENTRY_POINTS, "raise MAX_ENTRY_POINTS");

const struct entry_point *entry_point__find(const char *symbol)
{
	for (size_t e = 0; e < entry_point_count; e++)
		if (symbol[0] == entry_points[e].symbol[0] &&
		    !strcmp(symbol, entry_points[e].symbol))
			return &entry_points[e];
	return NULL;
}
