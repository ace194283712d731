/* Fills memory, so that exec or exit has much to tear down; then runs its arguments, if any. */
#include <sys/mman.h>
#include <unistd.h>

#include "hard/burn.h"

#define SIZE (256 << 20)

FRAME void before_exec(void)
{
	char *memory = mmap(NULL, SIZE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(memory, SIZE, MADV_NOHUGEPAGE);
	for (long i = 0; i < SIZE; i += 4096)
		memory[i] = 1;
	burn(50);
	STAY();
}

int main(int count, char **arguments)
{
	before_exec();
	return count > 1 ? execv(arguments[1], arguments + 1) : 0;
}
