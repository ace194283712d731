#include "user/bpf/kernel_types.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/btf.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Into a mapping, since malloc would keep so large a block for itself. */
static void *read_whole(int fd, size_t size)
{
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	ssize_t got;

	for (size_t done = 0; copy != MAP_FAILED && done < size; done += (size_t)got) {
		got = read(fd, copy + done, size - done);
		if (got <= 0) {
			munmap(copy, size);
			return MAP_FAILED;
		}
	}
	return copy;
}

static bool find_sections(struct kernel_types *types)
{
	const struct btf_header *header = (const void *)types->file.data;
	struct bytes body;

	if (types->file.size < sizeof(*header) || header->magic != BTF_MAGIC)
		return false;
	body = bytes__from(types->file, header->hdr_len);
	types->types = bytes__slice(body, header->type_off, header->type_len);
	types->strings = bytes__slice(body, header->str_off, header->str_len);
	return types->strings.size && !types->strings.data[types->strings.size - 1];
}

int kernel_types__open(struct kernel_types *out)
{
	int fd = open(KERNEL_TYPES_PATH, O_RDONLY | O_CLOEXEC);
	struct stat status = {};
	void *data = MAP_FAILED;

	if (fd < 0)
		return -errno;
	/* It can be mapped since Linux 6.16. */
	if (!fstat(fd, &status))
		data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (data == MAP_FAILED)
		data = read_whole(fd, (size_t)status.st_size);
	close(fd);
	if (data == MAP_FAILED)
		return -EIO;
	*out = (struct kernel_types){ .file = { data, (size_t)status.st_size } };
	if (find_sections(out))
		return 0;
	kernel_types__close(out);
	return -ENOEXEC;
}

void kernel_types__close(struct kernel_types *types)
{
	if (types->file.data)
		munmap((void *)types->file.data, types->file.size);
	*types = (struct kernel_types){};
}
