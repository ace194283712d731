#include "base/mapped_file.h"

#include <errno.h>
#include <gelf.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/macros.h"

#define MAX_SECTION_HEADER_BYTES (64 * MIB)

struct mapped_file {
	void *address;
	size_t size;
	atomic_uint references;
};

struct page_range {
	size_t start, end;
};

/* The fault handler walks these without a lock, so they are reused and never freed. */
struct guarded_view {
	struct elf_view view;
	struct guarded_view *next;
	atomic_bool taken, damaged;
	_Atomic uintptr_t start, end;
	struct page_range copies[2];
};

static struct guarded_view *_Atomic views;
static struct sigaction previous_action;
static size_t page_size;

static bool replace_with_zeros(uintptr_t start, size_t size)
{
	return mmap((void *)start, size, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0) != MAP_FAILED;
}

static void pass_on(int number, siginfo_t *info, void *context)
{
	if (previous_action.sa_flags & SA_SIGINFO) {
		previous_action.sa_sigaction(number, info, context);
		return;
	}
	sigaction(number, &previous_action, NULL);
	raise(number);
}

static void on_bus_error(int number, siginfo_t *info, void *context)
{
	uintptr_t page = (uintptr_t)info->si_addr & ~(page_size - 1);
	int saved_errno = errno;

	for (struct guarded_view *view = views; view && info->si_code > 0; view = view->next) {
		uintptr_t end = view->end;

		if (page >= view->start && page < end && end == view->end &&
		    replace_with_zeros(page, end - page)) {
			view->damaged = true;
			errno = saved_errno;
			return;
		}
	}
	pass_on(number, info, context);
}

static void set_up(void)
{
	struct sigaction action = { .sa_sigaction = on_bus_error,
				    .sa_flags = SA_SIGINFO | SA_ONSTACK };

	page_size = (size_t)sysconf(_SC_PAGESIZE);
	elf_version(EV_CURRENT);
	sigaction(SIGBUS, &action, &previous_action);
}

static int adopt(void *address, size_t size, struct mapped_file **out)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct mapped_file *file = malloc(sizeof(*file));

	pthread_once(&once, set_up);
	if (!file) {
		munmap(address, size);
		return -ENOMEM;
	}
	*file = (struct mapped_file){ address, size, 1 };
	*out = file;
	return 0;
}

int mapped_file__open(int fd, struct mapped_file **out)
{
	struct stat status;
	void *address;

	if (fstat(fd, &status))
		return -errno;
	if (!S_ISREG(status.st_mode) || status.st_size <= 0)
		return -EINVAL;
	if ((uint64_t)status.st_size > MAPPED_FILE_MAX_SIZE)
		return -EFBIG;
	/* Only a shared mapping can be duplicated without its descriptor. */
	address = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, fd, 0);
	return address == MAP_FAILED ? -errno : adopt(address, (size_t)status.st_size, out);
}

int mapped_file__copy(const void *bytes, size_t size, struct mapped_file **out)
{
	void *address = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (address == MAP_FAILED)
		return -errno;
	memcpy(address, bytes, size);
	mprotect(address, size, PROT_READ);
	return adopt(address, size, out);
}

struct mapped_file *mapped_file__get(struct mapped_file *file)
{
	if (file)
		file->references++;
	return file;
}

void mapped_file__put(struct mapped_file *file)
{
	if (!file || --file->references)
		return;
	munmap(file->address, file->size);
	free(file);
}

size_t mapped_file__size(const struct mapped_file *file)
{
	return file->size;
}

const void *mapped_file__address(const struct mapped_file *file)
{
	return file->address;
}

static struct guarded_view *take_view(void)
{
	struct guarded_view *view;

	for (view = views; view; view = view->next)
		if (!view->taken && !atomic_exchange(&view->taken, true))
			return view;
	view = calloc(1, sizeof(*view));
	if (!view)
		return NULL;
	view->taken = true;
	view->next = views;
	while (!atomic_compare_exchange_weak(&views, &view->next, view))
		;
	return view;
}

static int copy_pages(struct guarded_view *view, size_t index, size_t start, size_t end)
{
	struct page_range range = { start & ~(page_size - 1), ROUND_UP(end, page_size) };
	size_t size = range.end - range.start;
	void *pages = (void *)(view->start + range.start);
	void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (copy == MAP_FAILED)
		return -ENOMEM;
	memcpy(copy, pages, size);
	if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, pages) == MAP_FAILED) {
		munmap(copy, size);
		return -ENOMEM;
	}
	view->copies[index] = range;
	return 0;
}

/* libelf uses headers in place, and rewrites one when it decompresses its section. */
static int copy_headers(struct guarded_view *guarded)
{
	const struct elf_view *view = &guarded->view;
	const Elf64_Ehdr *wide = (const Elf64_Ehdr *)view->data;
	const Elf32_Ehdr *narrow = (const Elf32_Ehdr *)view->data;
	size_t offset, count;
	int err;

	if (view->size < sizeof(*wide) || memcmp(view->data, ELFMAG, SELFMAG) != 0)
		return -ENOEXEC;
	err = copy_pages(guarded, 0, 0, sizeof(*wide));
	offset = wide->e_ident[EI_CLASS] == ELFCLASS64 ? wide->e_shoff : narrow->e_shoff;
	count = wide->e_ident[EI_CLASS] == ELFCLASS64 ? wide->e_shnum : narrow->e_shnum;
	if (err || !offset || offset >= view->size)
		return err;
	/* Without a count here, the first header has it; libelf allocates for each section. */
	if (!count && view->size - offset > MAX_SECTION_HEADER_BYTES)
		return -ENOEXEC;
	return copy_pages(guarded, 1, offset,
			  count ? MIN(offset + count * sizeof(Elf64_Shdr), view->size)
				: view->size);
}

int elf_view__open(const struct mapped_file *file, struct elf_view **out)
{
	void *address = mremap(file->address, 0, file->size, MREMAP_MAYMOVE);
	struct guarded_view *guarded;
	int err;

	if (address == MAP_FAILED)
		return -errno;
	guarded = take_view();
	if (!guarded) {
		munmap(address, file->size);
		return -ENOMEM;
	}
	guarded->view = (struct elf_view){ .data = address, .size = file->size };
	memset(guarded->copies, 0, sizeof(guarded->copies));
	guarded->damaged = false;
	guarded->start = (uintptr_t)address;
	guarded->end = (uintptr_t)address + ROUND_UP(file->size, page_size);

	err = copy_headers(guarded);
	if (!err)
		guarded->view.elf = elf_memory(address, file->size);
	if (!err && elf_kind(guarded->view.elf) != ELF_K_ELF)
		err = -ENOEXEC;
	if (err) {
		elf_view__close(&guarded->view);
		return err;
	}
	*out = &guarded->view;
	return 0;
}

void elf_view__close(struct elf_view *view)
{
	struct guarded_view *guarded = (struct guarded_view *)view;

	if (!view)
		return;
	elf_end(view->elf);
	guarded->end = 0;
	munmap((void *)view->data, view->size);
	guarded->taken = false;
}

bool elf_view__damaged(const struct elf_view *view)
{
	return ((const struct guarded_view *)view)->damaged;
}

static void release_range(const struct elf_view *view, size_t start, size_t end)
{
	if (start < end)
		madvise((void *)(view->data + start), end - start, MADV_DONTNEED);
}

void elf_view__release_pages(const struct elf_view *view)
{
	const struct page_range *copies = ((const struct guarded_view *)view)->copies;

	release_range(view, copies[0].end, copies[1].start);
	release_range(view, MAX(copies[0].end, copies[1].end), view->size);
}
