#include "user/events/alloc/allocators.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/elf/symbols.h"
#include "base/macros.h"

/* clang-format off */
#define NAMED(symbol, name, call, rank) { symbol, name, call, rank, { 0, 1, 2 } }
#define C_FUNCTION(name, call, rank) NAMED(name, name, call, rank)
#define FUNCTION(name, call) NAMED(name, name, call, 0)
#define TAKING(name, call, ...) { name, name, call, 0, { __VA_ARGS__ } }
#define NEW(symbol, name, rank) NAMED(symbol, name, CALL_MALLOC, rank)
#define DELETE(symbol) NAMED(symbol, NULL, CALL_FREE, 0)

/* jemalloc can be built with any prefix. */
#define JEMALLOC(prefix) \
	NAMED(prefix "malloc", "malloc", CALL_MALLOC, 0), \
	NAMED(prefix "calloc", "calloc", CALL_CALLOC, 0), \
	NAMED(prefix "realloc", "realloc", CALL_REALLOC, 1), \
	NAMED(prefix "posix_memalign", "posix_memalign", CALL_POSIX_MEMALIGN, 0), \
	NAMED(prefix "aligned_alloc", "aligned_alloc", CALL_MEMALIGN, 1), \
	NAMED(prefix "memalign", "memalign", CALL_MEMALIGN, 2), \
	NAMED(prefix "valloc", "valloc", CALL_MALLOC, 3), \
	NAMED(prefix "mallocx", "mallocx", CALL_MALLOC, 0), \
	NAMED(prefix "rallocx", "rallocx", CALL_REALLOC, 0), \
	DELETE(prefix "free"), \
	DELETE(prefix "free_sized"), \
	DELETE(prefix "free_aligned_sized"), \
	DELETE(prefix "dallocx"), \
	DELETE(prefix "sdallocx")
/* clang-format on */

const struct entry_point entry_points[] = {
	/* Without a prefix, most of these are every C library's. */
	JEMALLOC(""),
	C_FUNCTION("reallocarray", CALL_REALLOCARRAY, 2),
	C_FUNCTION("pvalloc", CALL_MALLOC, 3),
	DELETE("cfree"),
	NEW("_Znwm", "operator new", 4),
	NEW("_Znam", "operator new[]", 5),
	NEW("_ZnwmRKSt9nothrow_t", "operator new", 6),
	NEW("_ZnamRKSt9nothrow_t", "operator new[]", 7),
	NEW("_ZnwmSt11align_val_t", "operator new", 4),
	NEW("_ZnamSt11align_val_t", "operator new[]", 5),
	NEW("_ZnwmSt11align_val_tRKSt9nothrow_t", "operator new", 6),
	NEW("_ZnamSt11align_val_tRKSt9nothrow_t", "operator new[]", 7),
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
	DELETE("_ZdlPvSt11align_val_tRKSt9nothrow_t"),
	DELETE("_ZdaPvSt11align_val_tRKSt9nothrow_t"),

	JEMALLOC("je_"),       /* Redis, Valkey and others */
	JEMALLOC("_rjem_"),    /* Rust */
	JEMALLOC("je_arrow_"), /* Apache Arrow */

	/* gperftools' tcmalloc. Its tc_new and tc_delete are other names of the operators. */
	FUNCTION("tc_malloc", CALL_MALLOC),
	FUNCTION("tc_malloc_skip_new_handler", CALL_MALLOC),
	FUNCTION("tc_valloc", CALL_MALLOC),
	FUNCTION("tc_pvalloc", CALL_MALLOC),
	FUNCTION("tc_calloc", CALL_CALLOC),
	FUNCTION("tc_realloc", CALL_REALLOC),
	FUNCTION("tc_memalign", CALL_MEMALIGN),
	FUNCTION("tc_posix_memalign", CALL_POSIX_MEMALIGN),
	DELETE("tc_free"),
	DELETE("tc_free_sized"),
	DELETE("tc_cfree"),

	/* mimalloc */
	FUNCTION("mi_malloc", CALL_MALLOC),
	FUNCTION("mi_zalloc", CALL_MALLOC),
	FUNCTION("mi_malloc_small", CALL_MALLOC),
	FUNCTION("mi_zalloc_small", CALL_MALLOC),
	FUNCTION("mi_malloc_aligned", CALL_MALLOC),
	FUNCTION("mi_zalloc_aligned", CALL_MALLOC),
	FUNCTION("mi_malloc_aligned_at", CALL_MALLOC),
	FUNCTION("mi_zalloc_aligned_at", CALL_MALLOC),
	FUNCTION("mi_valloc", CALL_MALLOC),
	FUNCTION("mi_new", CALL_MALLOC),
	FUNCTION("mi_new_nothrow", CALL_MALLOC),
	FUNCTION("mi_new_aligned", CALL_MALLOC),
	FUNCTION("mi_new_aligned_nothrow", CALL_MALLOC),
	FUNCTION("mi_wmalloc_small", CALL_WORDS),
	FUNCTION("mi_wzalloc_small", CALL_WORDS),
	FUNCTION("mi_calloc", CALL_CALLOC),
	FUNCTION("mi_mallocn", CALL_CALLOC),
	FUNCTION("mi_calloc_aligned", CALL_CALLOC),
	FUNCTION("mi_calloc_aligned_at", CALL_CALLOC),
	FUNCTION("mi_new_n", CALL_CALLOC),
	FUNCTION("mi_memalign", CALL_MEMALIGN),
	FUNCTION("mi_aligned_alloc", CALL_MEMALIGN),
	FUNCTION("mi_posix_memalign", CALL_POSIX_MEMALIGN),
	FUNCTION("mi_realloc", CALL_REALLOC),
	FUNCTION("mi_reallocf", CALL_REALLOC),
	FUNCTION("mi_rezalloc", CALL_REALLOC),
	FUNCTION("mi_realloc_aligned", CALL_REALLOC),
	FUNCTION("mi_realloc_aligned_at", CALL_REALLOC),
	FUNCTION("mi_rezalloc_aligned", CALL_REALLOC),
	FUNCTION("mi_rezalloc_aligned_at", CALL_REALLOC),
	FUNCTION("mi_new_realloc", CALL_REALLOC),
	FUNCTION("mi_new_reallocn", CALL_REALLOCARRAY),
	FUNCTION("mi_reallocn", CALL_REALLOCARRAY),
	FUNCTION("mi_recalloc", CALL_REALLOCARRAY),
	FUNCTION("mi_recalloc_aligned", CALL_REALLOCARRAY),
	FUNCTION("mi_recalloc_aligned_at", CALL_REALLOCARRAY),
	FUNCTION("mi_aligned_recalloc", CALL_REALLOCARRAY),
	FUNCTION("mi_aligned_offset_recalloc", CALL_REALLOCARRAY),
	FUNCTION("mi_reallocarray", CALL_REALLOCARRAY),
	TAKING("mi_rezalloc_sized", CALL_REALLOC, 0, 2),
	TAKING("mi_rezalloc_aligned_sized", CALL_REALLOC, 0, 2),
	TAKING("mi_heap_malloc", CALL_MALLOC, 1),
	TAKING("mi_heap_zalloc", CALL_MALLOC, 1),
	TAKING("mi_heap_malloc_small", CALL_MALLOC, 1),
	TAKING("mi_heap_malloc_aligned", CALL_MALLOC, 1),
	TAKING("mi_heap_zalloc_aligned", CALL_MALLOC, 1),
	TAKING("mi_heap_malloc_aligned_at", CALL_MALLOC, 1),
	TAKING("mi_heap_zalloc_aligned_at", CALL_MALLOC, 1),
	TAKING("mi_heap_alloc_new", CALL_MALLOC, 1),
	TAKING("mi_theap_malloc", CALL_MALLOC, 1),
	TAKING("mi_theap_zalloc", CALL_MALLOC, 1),
	TAKING("mi_theap_malloc_small", CALL_MALLOC, 1),
	TAKING("mi_theap_zalloc_small", CALL_MALLOC, 1),
	TAKING("mi_theap_malloc_aligned", CALL_MALLOC, 1),
	TAKING("mi_theap_zalloc_aligned", CALL_MALLOC, 1),
	TAKING("mi_theap_alloc_new", CALL_MALLOC, 1),
	TAKING("mi_theap_alloc_new_nothrow", CALL_MALLOC, 1),
	TAKING("mi_theap_wmalloc_small", CALL_WORDS, 1),
	TAKING("mi_theap_wzalloc_small", CALL_WORDS, 1),
	TAKING("mi_heap_calloc", CALL_CALLOC, 1, 2),
	TAKING("mi_heap_mallocn", CALL_CALLOC, 1, 2),
	TAKING("mi_heap_calloc_aligned", CALL_CALLOC, 1, 2),
	TAKING("mi_heap_calloc_aligned_at", CALL_CALLOC, 1, 2),
	TAKING("mi_heap_alloc_new_n", CALL_CALLOC, 1, 2),
	TAKING("mi_theap_calloc", CALL_CALLOC, 1, 2),
	TAKING("mi_theap_alloc_new_n", CALL_CALLOC, 1, 2),
	TAKING("mi_heap_realloc", CALL_REALLOC, 1, 2),
	TAKING("mi_heap_reallocf", CALL_REALLOC, 1, 2),
	TAKING("mi_heap_rezalloc", CALL_REALLOC, 1, 2),
	TAKING("mi_heap_realloc_aligned", CALL_REALLOC, 1, 2),
	TAKING("mi_heap_realloc_aligned_at", CALL_REALLOC, 1, 2),
	TAKING("mi_heap_rezalloc_aligned", CALL_REALLOC, 1, 2),
	TAKING("mi_heap_rezalloc_aligned_at", CALL_REALLOC, 1, 2),
	TAKING("mi_theap_realloc", CALL_REALLOC, 1, 2),
	TAKING("mi_theap_realloc_aligned", CALL_REALLOC, 1, 2),
	TAKING("mi_theap_rezalloc_sized", CALL_REALLOC, 1, 3),
	TAKING("mi_theap_rezalloc_aligned_sized", CALL_REALLOC, 1, 3),
	TAKING("mi_heap_reallocn", CALL_REALLOCARRAY, 1, 2, 3),
	TAKING("mi_heap_recalloc", CALL_REALLOCARRAY, 1, 2, 3),
	TAKING("mi_heap_recalloc_aligned", CALL_REALLOCARRAY, 1, 2, 3),
	TAKING("mi_heap_recalloc_aligned_at", CALL_REALLOCARRAY, 1, 2, 3),
	NAMED("mi_heap_destroy", NULL, CALL_FREE_HEAP, 0),
	DELETE("mi_free"),
	DELETE("mi_cfree"),
	DELETE("mi_ufree"),
	DELETE("mi_free_size"),
	DELETE("mi_free_sized"),
	DELETE("mi_free_aligned"),
	DELETE("mi_free_size_aligned"),
	DELETE("mi_free_sized_aligned"),
	DELETE("mi_free_aligned_sized"),
	DELETE("mi_free_small"),
	DELETE("mi_free_small_nonnull"),
	DELETE("mi_free_small_local"),
	DELETE("mi_free_small_local_nonnull"),

	/* snmalloc */
	FUNCTION("sn_malloc", CALL_MALLOC),
	FUNCTION("sn_calloc", CALL_CALLOC),
	FUNCTION("sn_realloc", CALL_REALLOC),
	FUNCTION("sn_posix_memalign", CALL_POSIX_MEMALIGN),
	FUNCTION("sn_aligned_alloc", CALL_MEMALIGN),
	FUNCTION("sn_memalign", CALL_MEMALIGN),
	FUNCTION("sn_rust_alloc", CALL_MEMALIGN),
	FUNCTION("sn_rust_alloc_zeroed", CALL_MEMALIGN),
	TAKING("sn_rust_realloc", CALL_REALLOC, 0, 3),
	DELETE("sn_free"),
	DELETE("sn_rust_dealloc"),

	/* rpmalloc */
	FUNCTION("rpmalloc", CALL_MALLOC),
	FUNCTION("rpcalloc", CALL_CALLOC),
	FUNCTION("rprealloc", CALL_REALLOC),
	FUNCTION("rpposix_memalign", CALL_POSIX_MEMALIGN),
	FUNCTION("rpaligned_alloc", CALL_MEMALIGN),
	FUNCTION("rpmemalign", CALL_MEMALIGN),
	TAKING("rpaligned_calloc", CALL_CALLOC, 1, 2),
	TAKING("rpaligned_realloc", CALL_REALLOC, 0, 2),
	DELETE("rpfree"),

	/* Julia's pools. Its big objects and its arrays' buffers come from malloc. */
	TAKING("ijl_gc_small_alloc", CALL_JULIA_POOL, 2),
	TAKING("ijl_gc_pool_alloc", CALL_JULIA_POOL, 2),
	TAKING("ijl_gc_pool_alloc_instrumented", CALL_JULIA_POOL, 2),
	TAKING("jl_gc_small_alloc_noinline", CALL_JULIA_POOL, 2),
	TAKING("jl_gc_pool_alloc_noinline", CALL_JULIA_POOL, 2),
	TAKING("jl_gc_alloc", CALL_JULIA_OBJECT, 1),
	TAKING("jl_gc_alloc_", CALL_JULIA_OBJECT, 1),
};

const size_t entry_point_count = ARRAY_SIZE(entry_points);

_Static_assert(ARRAY_SIZE(entry_points) <= MAX_ENTRY_POINTS, "raise MAX_ENTRY_POINTS");

/* The indices of the entry points, in the order of their symbols. */
static uint16_t by_symbol[ARRAY_SIZE(entry_points)];

static int compare_symbol(const void *symbol, const void *index)
{
	return strcmp(symbol, entry_points[*(const uint16_t *)index].symbol);
}

static int compare_indices(const void *left, const void *right)
{
	return compare_symbol(entry_points[*(const uint16_t *)left].symbol, right);
}

static void sort_symbols(void)
{
	for (size_t e = 0; e < entry_point_count; e++)
		by_symbol[e] = (uint16_t)e;
	qsort(by_symbol, entry_point_count, sizeof(by_symbol[0]), compare_indices);
}

const struct entry_point *entry_point__find(const char *symbol)
{
	static pthread_once_t sorted = PTHREAD_ONCE_INIT;
	const uint16_t *index;

	pthread_once(&sorted, sort_symbols);
	index = bsearch(symbol, by_symbol, entry_point_count, sizeof(*index), compare_symbol);
	return index ? &entry_points[*index] : NULL;
}

/* CPython compiles mimalloc together with its callers. An inlined free would pass for a leak. */
bool entry_point__is_inlined_in(const struct entry_point *entry, const struct elf_file *elf)
{
	return !strncmp(entry->symbol, "mi_", 3) && elf_symbols__exported(elf, "PyObject_Malloc");
}
