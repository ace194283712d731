// Times a new[] with its delete[], which in libstdc++ go through two functions each.
#include "repeat.h"

static int allocate_once()
{
	char *volatile block = new char[64];

	delete[] block;
	return 1;
}

int main()
{
	return repeat(allocate_once);
}
