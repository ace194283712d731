// Allocators of its own that are hard to probe, under names that libc does not call. Each from_*
// function asks for `count` blocks of `size` bytes, and frees none. It aborts if it is disturbed.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <execinfo.h>
#include <new>
#include <ucontext.h>

#define FRAME extern "C" __attribute__((noipa))

static const int count = 100;
static const size_t size = 4096;

static char heap[8 * count * size], stacks[2][1 << 16];
static size_t top;
static ucontext_t origin, fibers[2];
static int current;
static void *volatile sink;
static volatile bool odd;

FRAME void *take(size_t bytes)
{
	return heap + (top += bytes) - bytes;
}

// Yields to the other fiber.
FRAME void *valloc(size_t bytes) noexcept
{
	current ^= 1;
	swapcontext(&fibers[current ^ 1], &fibers[current]);
	return take(bytes);
}

FRAME void from_fiber()
{
	for (int i = 0; i < count / 2; i++)
		sink = valloc(size);
	// The other fiber is still in its last call.
	if (!current++)
		setcontext(&fibers[1]);
}

// Every other call throws, and the rest check the program's own backtrace.
FRAME void *_rjem_malloc(size_t bytes)
{
	void *frames[8];

	if ((odd = !odd))
		throw std::bad_alloc();
	if (backtrace(frames, 8) < 4 || frames[1] != __builtin_return_address(0))
		abort();
	return take(bytes);
}

FRAME void from_throwing()
{
	for (int i = 0; i < count; i++) {
		try {
			sink = _rjem_malloc(size);
		} catch (const std::bad_alloc &) {
			sink = nullptr;
		}
	}
}

// Every other call jumps to libstdc++'s operator new, which has no probe, and calls malloc.
__attribute__((noipa)) void *operator new[](size_t bytes)
{
	return (odd = !odd) ? operator new(bytes) : take(bytes);
}

FRAME void from_pool()
{
	for (int i = 0; i < count; i++)
		sink = new char[size];
}

FRAME void *hidden_take(size_t bytes) noexcept
{
	return heap + (top += bytes) - bytes;
}

static void *(*volatile hook)(size_t) noexcept = hidden_take;

// Leaves by a jump that cannot be followed.
FRAME void *memalign(size_t, size_t bytes) noexcept
{
	return hook(bytes);
}

FRAME void from_hook()
{
	for (int i = 0; i < count; i++)
		sink = memalign(16, size);
}

// The first has its first jump in a loop. The second has lost its size by then.
extern "C" void *_rjem_mallocx(size_t), *_rjem_calloc(size_t, size_t);

#define FUNCTION(name, code)                                                                    \
	asm(".pushsection .text\n.globl " name "\n.type " name ", %function\n.balign 16\n" name \
	    ":\n.cfi_startproc\n" code "\n.cfi_endproc\n.size " name ", . - " name              \
	    "\n.popsection")

#ifdef __aarch64__
FUNCTION("_rjem_mallocx", "mov x9, 3\n1: subs x9, x9, 1\nb.ne 1b\nb take");
FUNCTION("_rjem_calloc", "mul x0, x0, x1\nb take");
#else
FUNCTION("_rjem_mallocx", "mov $3, %ecx\n1: dec %ecx\njnz 1b\njmp take");
FUNCTION("_rjem_calloc", "imul %rsi, %rdi\njmp take");
#endif

FRAME void from_loop()
{
	for (int i = 0; i < count; i++)
		sink = _rjem_mallocx(size);
}

FRAME void from_product()
{
	for (int i = 0; i < count; i++)
		sink = _rjem_calloc(4, size / 4);
}

int main()
{
	backtrace(reinterpret_cast<void **>(stacks), 4);
	for (int i = 0; i < 2; i++) {
		getcontext(&fibers[i]);
		fibers[i].uc_stack = { stacks[i], 0, sizeof(stacks[i]) };
		fibers[i].uc_link = &origin;
		makecontext(&fibers[i], from_fiber, 0);
	}
	swapcontext(&origin, &fibers[0]);
	from_throwing();
	from_pool();
	from_hook();
	from_loop();
	from_product();
	std::printf("%zu blocks\n", top / size);
}
