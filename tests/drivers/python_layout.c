/* Usage: python_layout FILE. Prints the offsets that ebpfprof takes for that build of CPython. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "kernel/abi/python.h"
#include "user/runtimes/interpreters/examine.h"

int main(int argc, char **argv)
{
	int fd = argc == 2 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
	struct interpreter_file file;
	struct python_layout layout;
	struct elf_file *elf;
	enum file_role role;

	if (fd < 0 || elf_file__open_fd(fd, &elf))
		return 2;
	close(fd);
	role = interpreter_file__examine(elf, &file);
	elf_file__free(elf);
	if (role != FILE_INTERPRETER)
		return 1;
	memcpy(&layout, file.described.layout, sizeof(layout));
#define X(name) printf(#name " %u\n", layout.name);
	FOR_EACH_PYTHON_OFFSET(X)
#undef X
	printf("code_counter %d\n", layout.code_counter);
	printf("may_restart %u\n", layout.may_restart);
	return 0;
}
