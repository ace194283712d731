/* Switches to a Boost.Context fiber and back, for the single-stepping judge. */
#include <stddef.h>
#include <sys/mman.h>

struct transfer {
	void *context;
	void *data;
};

void *make_fcontext(void *stack_top, size_t size, void (*function)(struct transfer));
struct transfer jump_fcontext(void *context, void *data);

static volatile int visits;

__attribute__((noinline)) static void visit(void)
{
	visits++;
}

static void in_fiber(struct transfer from)
{
	for (;;) {
		visit();
		from = jump_fcontext(from.context, NULL);
	}
}

int main(void)
{
	char *area =
		mmap(NULL, 8 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void *fiber = make_fcontext(area + (4 << 20), 64 << 10, in_fiber);

	for (int i = 0; i < 3; i++)
		fiber = jump_fcontext(fiber, NULL).context;
	return visits != 3;
}
