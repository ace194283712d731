/*
 * usage: own_functions [destroy]
 * Calls the functions that only one allocator has: build it with -DMIMALLOC, -DJEMALLOC or
 * -DTCMALLOC. Each site asks for COUNT blocks of SIZE bytes and frees every other one. Its name is
 * printed. With "destroy", mimalloc then frees a heap whole.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SIZE 1024
#define COUNT 40

static void *volatile block, *volatile nothing;

#define SITE(name, allocation, release)               \
	__attribute__((noipa)) static void name(void) \
	{                                             \
		for (int i = 0; i < COUNT; i++) {     \
			block = allocation;           \
			if (i % 2)                    \
				release;              \
		}                                     \
		puts(#name);                          \
	}
#define CALL(name, allocation, release) name();

#if defined(MIMALLOC)
#include <mimalloc.h>

/* It is too large to be kept for SIZE bytes. */
__attribute__((noipa)) static void *seed(void)
{
	return block = mi_malloc(16 * (size_t)SIZE);
}

#define HEAP mi_heap_get_default()
#define SITES(X)                                                                           \
	X(from_malloc, mi_malloc(SIZE), mi_free(block))                                    \
	X(from_zalloc, mi_zalloc(SIZE), mi_free_size(block, SIZE))                         \
	X(from_small, mi_malloc_small(SIZE), mi_cfree(block))                              \
	X(from_mallocn, mi_mallocn(4, SIZE / 4), mi_free(block))                           \
	X(from_aligned, mi_malloc_aligned(SIZE, 4096), mi_free_aligned(block, 4096))       \
	X(from_zeroed_aligned, mi_zalloc_aligned(SIZE, 16), mi_free(block))                \
	X(from_calloc_aligned, mi_calloc_aligned(4, SIZE / 4, 64), mi_free(block))         \
	X(from_memalign, mi_memalign(64, SIZE), mi_free_size_aligned(block, SIZE, 64))     \
	X(from_realloc_aligned, mi_realloc_aligned(nothing, SIZE, 64), mi_free(block))     \
	X(from_moved_aligned, mi_realloc_aligned(seed(), SIZE, 64), mi_free(block))        \
	X(from_moved_zeroed, mi_recalloc_aligned(seed(), 4, SIZE / 4, 64), mi_free(block)) \
	X(from_reallocf, mi_reallocf(seed(), SIZE), mi_free(block))                        \
	X(from_heap_new, mi_heap_alloc_new(HEAP, SIZE), mi_free(block))                    \
	X(from_reallocn, mi_reallocn(nothing, 4, SIZE / 4), mi_free(block))                \
	X(from_new, mi_new(SIZE), mi_free(block))                                          \
	X(from_heap, mi_heap_malloc(HEAP, SIZE), mi_free(block))                           \
	X(from_heap_calloc, mi_heap_calloc(HEAP, 4, SIZE / 4), mi_free(block))             \
	X(from_heap_realloc, mi_heap_realloc(HEAP, nothing, SIZE), mi_free(block))         \
	X(from_heap_reallocn, mi_heap_reallocn(HEAP, nothing, 4, SIZE / 4), mi_free(block))
#elif defined(JEMALLOC)
#include <jemalloc/jemalloc.h>

/* rallocx takes no NULL, so the site grows a block of another. */
__attribute__((noipa)) static void *seed(void)
{
	return block = mallocx(8, 0);
}

#define SITES(X)                                                              \
	X(from_mallocx, mallocx(SIZE, 0), dallocx(block, 0))                  \
	X(from_zeroed, mallocx(SIZE, MALLOCX_ZERO), sdallocx(block, SIZE, 0)) \
	X(from_rallocx, rallocx(seed(), SIZE, 0), free(block))
#else
void *tc_malloc(size_t size);
void *tc_malloc_skip_new_handler(size_t size);
void *tc_memalign(size_t alignment, size_t size);
void *tc_new(size_t size);
void tc_free(void *pointer);
void tc_free_sized(void *pointer, size_t size);
void tc_delete(void *pointer);

#define SITES(X)                                                             \
	X(from_malloc, tc_malloc(SIZE), tc_free_sized(block, SIZE))          \
	X(from_no_handler, tc_malloc_skip_new_handler(SIZE), tc_free(block)) \
	X(from_memalign, tc_memalign(64, SIZE), tc_free(block))              \
	X(from_new, tc_new(SIZE), tc_delete(block))
#endif

SITES(SITE)

int main(int count, char **words)
{
	/* Or the first site would allocate its buffer. */
	setvbuf(stdout, NULL, _IONBF, 0);
	SITES(CALL)
	if (count > 1 && !strcmp(words[1], "destroy")) {
#if defined(MIMALLOC)
		mi_heap_destroy(mi_heap_new());
#endif
	}
	return 0;
}
