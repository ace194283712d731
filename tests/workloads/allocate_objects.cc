// Allocates through each kind of operator new, leaks through one, and with an argument has one
// throw.
#include <cstdio>
#include <new>

#define FRAME __attribute__((noipa))

struct plain {
	char bytes[4096];
};

struct alignas(256) aligned {
	char bytes[4096];
};

static void *volatile sink;
static const int count = 2000;

#define SITE(name, allocation, release)           \
	extern "C" FRAME void name()              \
	{                                         \
		for (int i = 0; i < count; i++) { \
			auto *got = allocation;   \
			sink = got;               \
			release;                  \
		}                                 \
	}

SITE(from_new, new plain, delete got)
SITE(from_array, new char[4096], delete[] got)
SITE(from_nothrow, new(std::nothrow) plain, delete got)
SITE(from_aligned, new aligned, delete got)
SITE(leak, new char[4096], )

int main(int argc, char **)
{
	static volatile size_t absurd = size_t{ 1 } << 60;

	from_new();
	from_array();
	from_nothrow();
	from_aligned();
	leak();
	if (argc == 1)
		return 0;
	try {
		sink = new char[absurd];
	} catch (const std::bad_alloc &) {
		std::puts("caught");
	}
}
