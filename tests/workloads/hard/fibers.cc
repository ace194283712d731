// Two kinds of fiber, each on a stack that is full of plausible return addresses.
#include <boost/context/detail/fcontext.hpp>
#include <ucontext.h>

#include "hard/burn.h"

namespace context = boost::context::detail;

static void *stack[1 << 14];

extern "C" {

FRAME void decoy(void)
{
	burn(0);
	STAY();
}

FRAME void ucontext_fiber(void)
{
	burn(100);
	STAY();
}

FRAME void boost_fiber(context::transfer_t from)
{
	burn(100);
	context::jump_fcontext(from.fctx, nullptr);
}
}

static void fill_stack()
{
	for (unsigned int i = 0; i < sizeof(stack) / sizeof(*stack); i += 2) {
		stack[i] = &stack[i] + 2;
		stack[i + 1] = (char *)decoy + 4;
	}
}

int main()
{
	ucontext_t self, fiber;

	fill_stack();
	getcontext(&fiber);
	fiber.uc_stack = { stack, 0, sizeof(stack) / 2 };
	fiber.uc_link = &self;
	makecontext(&fiber, ucontext_fiber, 0);
	swapcontext(&self, &fiber);

	fill_stack();
	context::jump_fcontext(context::make_fcontext((char *)stack + sizeof(stack) / 2,
						      sizeof(stack) / 2, boost_fiber),
			       nullptr);
}
