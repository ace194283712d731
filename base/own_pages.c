#include "base/own_pages.h"

#include <link.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"

/* The loader has written to such an object's code, so the file has other bytes. */
static bool has_text_relocations(const struct dl_phdr_info *object)
{
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const Elf64_Phdr *header = &object->dlpi_phdr[i];
		const Elf64_Dyn *entry = (const Elf64_Dyn *)(object->dlpi_addr + header->p_vaddr);

		for (; header->p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++)
			if (entry->d_tag == DT_TEXTREL ||
			    (entry->d_tag == DT_FLAGS && entry->d_un.d_val & DF_TEXTREL))
				return true;
	}
	return false;
}

static int release_object(struct dl_phdr_info *object, size_t size, void *context)
{
	size_t page_size = (size_t)getpagesize();

	(void)size, (void)context;
	if (has_text_relocations(object))
		return 0;
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const Elf64_Phdr *header = &object->dlpi_phdr[i];
		uintptr_t address = object->dlpi_addr + header->p_vaddr;
		/* Whole pages only: a writable segment may share the first or the last. */
		uintptr_t start = ROUND_UP(address, page_size);
		uintptr_t end = (address + header->p_filesz) / page_size * page_size;

		if (header->p_type == PT_LOAD && !(header->p_flags & PF_W) && start < end)
			madvise((void *)start, end - start, MADV_DONTNEED);
	}
	return 0;
}

void own_pages__release(void)
{
	dl_iterate_phdr(release_object, NULL);
}
