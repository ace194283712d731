/*
 * Allocates blocks of many sizes through each entry point, to take an allocator's many ways out,
 * before and after it has had a second thread. It frees every other block, and prints for each
 * function the bytes that it asked for and those that it kept.
 */
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define ROUNDS 12

static const size_t sizes[] = { 64, 128, 512, 1024, 4096, 65536, 1 << 20 };
static void *volatile block, *volatile nothing;

#define SITE(name, allocation)                                                        \
	__attribute__((noinline)) static void name(void)                              \
	{                                                                             \
		size_t asked = 0, kept = 0;                                           \
                                                                                      \
		for (int i = 0; i < ROUNDS; i++) {                                    \
			for (size_t s = 0; s < sizeof(sizes) / sizeof(*sizes); s++) { \
				size_t size = sizes[s];                               \
				void *got = NULL;                                     \
                                                                                      \
				allocation;                                           \
				block = got;                                          \
				asked += size;                                        \
				if (i % 2)                                            \
					kept += size;                                 \
				else                                                  \
					free(block);                                  \
			}                                                             \
		}                                                                     \
		printf("%s %zu %zu\n", #name, asked, kept);                           \
	}

SITE(by_malloc, got = malloc(size))
SITE(by_calloc, got = calloc(4, size / 4))
SITE(by_realloc, got = realloc(nothing, size))
SITE(by_growing, block = malloc(size / 2); asked += size / 2; got = realloc(block, size))
SITE(by_shrinking, block = malloc(size * 2); asked += size * 2; got = realloc(block, size))
SITE(by_posix_memalign, if (posix_memalign(&got, 16 << i % 3, size)) abort())
SITE(by_aligned_alloc, got = aligned_alloc(16 << i % 3, size))

static void *all_sites(void *unused)
{
	by_malloc();
	by_calloc();
	by_realloc();
	by_growing();
	by_shrinking();
	by_posix_memalign();
	by_aligned_alloc();
	return unused;
}

int main(void)
{
	pthread_t thread;

	puts("site asked kept");
	all_sites(NULL);
	return pthread_create(&thread, NULL, all_sites, NULL) || pthread_join(thread, NULL);
}
