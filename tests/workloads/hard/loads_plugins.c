/* Usage: keep|close MILLISECONDS LIBRARY... Prints the address at which each one ran. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hard/burn.h"

FRAME void use(void *library, int milliseconds)
{
	void (*run)(int) = (void (*)(int))dlsym(library, "run");

	run(milliseconds);
	printf("%p\n", (void *)run);
}

int main(int count, char **arguments)
{
	int keep = !strcmp(arguments[1], "keep");
	void *libraries[count];

	for (int i = 3; i < count; i++) {
		libraries[i] = dlopen(arguments[i], RTLD_NOW);
		if (!libraries[i])
			return 1;
		if (!keep) {
			use(libraries[i], atoi(arguments[2]));
			dlclose(libraries[i]);
		}
	}
	for (int i = 3; keep && i < count; i++)
		use(libraries[i], atoi(arguments[2]));
	return 0;
}
