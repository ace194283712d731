// An operator new of its own, which jumps to functions that the program also calls itself. Each
// from_* function asks for `count` blocks of `size` bytes, and frees none.
// With -DPOOL it serves small blocks itself. Without, it only wraps malloc.
#include <cstdlib>
#include <new>

#define FRAME extern "C" __attribute__((noipa))

static const int count = 100;
static const size_t size = 4096;

static void *volatile sink;
static volatile long calls;

FRAME void *calls_malloc(size_t bytes)
{
	void *block = malloc(bytes);

	if (!block)
		abort();
	return block;
}

FRAME void *jumps_to_malloc(size_t bytes)
{
	calls = calls + 1;
	return malloc(bytes);
}

#ifdef POOL
alignas(16) static char pool[64];
#define SERVE(bytes, otherwise) (bytes <= sizeof(pool) ? pool : otherwise(bytes))
#else
#define SERVE(bytes, otherwise) otherwise(bytes)
#endif

__attribute__((noipa)) void *operator new(size_t bytes)
{
	return SERVE(bytes, calls_malloc);
}

__attribute__((noipa)) void *operator new[](size_t bytes)
{
	return SERVE(bytes, jumps_to_malloc);
}

#define SITE(name, allocation)                  \
	FRAME void name()                       \
	{                                       \
		for (int i = 0; i < count; i++) \
			sink = allocation;      \
	}

SITE(from_new, operator new(size))
SITE(from_array, new char[size])
SITE(from_calling, calls_malloc(size))
SITE(from_jumping, jumps_to_malloc(size))

int main()
{
	from_new();
	from_array();
	from_calling();
	from_jumping();
}
