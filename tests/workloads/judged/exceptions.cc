// Throws through destructors, rethrows and catches, for the single-stepping judge.
static volatile int one = 1, destroyed;

struct Guard {
	~Guard()
	{
		destroyed = destroyed + 1;
	}
};

__attribute__((noinline)) static int thrower(int depth)
{
	Guard guard;

	if (depth == 0)
		throw 7;
	return thrower(depth - one) + 1;
}

__attribute__((noinline)) static int rethrower()
{
	try {
		return thrower(one);
	} catch (...) {
		throw;
	}
}

int main()
{
	try {
		rethrower();
	} catch (int thrown) {
		return thrown != 7 || destroyed != 2;
	}
	return 1;
}
