#include "base/own_pages.h"

#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"

#define PAGES_PER_READ 512
/* In an entry of pagemap: the page is resident, and is its file's own. */
#define PAGE_OF_FILE (UINT64_C(1) << 63 | UINT64_C(1) << 61)

/*
 * A page that a relocation, a breakpoint or a live patch has written to is a private copy, as is
 * code that was unpacked or moved to large pages. Such bytes would not come back.
 */
static void release_pages(int pagemap, size_t first, size_t count)
{
	size_t page_size = (size_t)getpagesize();
	uint64_t entries[PAGES_PER_READ];
	size_t size = count * sizeof(*entries);

	if (pread(pagemap, entries, size, (off_t)(first * sizeof(*entries))) != (ssize_t)size)
		return;
	for (size_t start = 0, end = 0; end <= count; end++) {
		if (end < count && (entries[end] & PAGE_OF_FILE) == PAGE_OF_FILE)
			continue;
		if (start < end)
			madvise((void *)((first + start) * page_size), (end - start) * page_size,
				MADV_DONTNEED);
		start = end + 1;
	}
}

static int release_object(struct dl_phdr_info *object, size_t size, void *pagemap)
{
	size_t page_size = (size_t)getpagesize();

	(void)size;
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const Elf64_Phdr *header = &object->dlpi_phdr[i];
		uintptr_t address = object->dlpi_addr + header->p_vaddr;
		/* Whole pages only: a writable segment may share the first or the last. */
		size_t page = ROUND_UP(address, page_size) / page_size;
		size_t end = (address + header->p_filesz) / page_size;

		if (header->p_type != PT_LOAD || header->p_flags & PF_W)
			continue;
		for (; page < end; page += PAGES_PER_READ)
			release_pages(*(int *)pagemap, page, MIN(end - page, PAGES_PER_READ));
	}
	return 0;
}

void own_pages__release(void)
{
	int pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);

	if (pagemap < 0)
		return;
	dl_iterate_phdr(release_object, &pagemap);
	close(pagemap);
}
