#include "base/page_gates.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"

#define LEAST_PART (256 * KIB)
#define OPEN_TIME (100 * MILLISECOND)

struct fetch {
	void *address;
	size_t size;
	bool unmaps;
};

static size_t page_size(void)
{
	return (size_t)getpagesize();
}

static bool seems_resident(const char *address, size_t size)
{
	unsigned char pages[256];
	size_t step = sizeof(pages) * page_size();

	for (size_t at = 0; at < size; at += step) {
		size_t length = MIN(size - at, step);

		if (mincore((void *)(address + at), length, pages))
			return false;
		for (size_t i = 0; i * page_size() < length; i++)
			if (!(pages[i] & 1))
				return false;
	}
	return true;
}

/* To the others it says that every page is in memory, even one far past the end. */
void page_source__probe(struct page_source *source, int fd)
{
	void *beyond = mmap(NULL, page_size(), PROT_NONE, MAP_SHARED, fd,
			    (off_t)ROUND_UP(source->size + GIB, page_size()));

	source->shows_residency = beyond != MAP_FAILED && !seems_resident(beyond, page_size());
	if (beyond != MAP_FAILED)
		munmap(beyond, page_size());
}

/* This call reads its word and does not wait. Unlike a load of ours, it raises no signal. */
static void touch_pages(const struct fetch *fetch)
{
	const struct timespec no_time = {};

	for (size_t offset = 0; offset < fetch->size; offset += page_size())
		syscall(SYS_futex, (char *)fetch->address + offset, FUTEX_WAIT_BITSET_PRIVATE, 0,
			&no_time, NULL, FUTEX_BITSET_MATCH_ANY);
}

/* A page that cannot be read is left to raise SIGBUS. */
static long run_fetch(void *data)
{
	const struct fetch *fetch = data;

	/* That advice came in Linux 5.14. */
	if (madvise(fetch->address, fetch->size, MADV_POPULATE_READ) && errno == EINVAL)
		touch_pages(fetch);
	if (fetch->unmaps)
		munmap(fetch->address, fetch->size);
	return 0;
}

static int send_fetch(const struct page_source *source, struct fetch fetch)
{
	struct errand errand = { &source->subject, run_fetch, .data = &fetch,
				 .size = sizeof(fetch) };
	int err = (int)errand__run(&errand);

	if (!errand.sent && fetch.unmaps)
		munmap(fetch.address, fetch.size);
	return err;
}

bool page_source__has_page(const struct page_source *source, const void *address)
{
	return (source->shows_residency && seems_resident(address, 1)) ||
	       !send_fetch(source, (struct fetch){ (void *)address, page_size(), false });
}

bool page_source__has_private_page(const struct page_source *source, const void *address)
{
	return seems_resident(address, 1) || page_source__has_page(source, address);
}

/* The worker gets a mapping of its own, which may outlive all of ours. */
static int fetch_part(const struct page_source *source, size_t offset, size_t size)
{
	void *own;

	if (source->shows_residency && seems_resident(source->address + offset, size))
		return 0;
	own = mremap(source->address + offset, 0, size, MREMAP_MAYMOVE);
	return own == MAP_FAILED ? -errno : send_fetch(source, (struct fetch){ own, size, true });
}

int page_gates__init(struct page_gates *gates, const struct page_source *source, void *view)
{
	*gates = (struct page_gates){ .source = source, .view = view };
	/* Or a fault on a page that is in memory could read ahead, and wait for that. */
	if (madvise(view, source->size, MADV_RANDOM) || mprotect(view, source->size, PROT_NONE))
		return -errno;
	return 0;
}

int page_gates__open(struct page_gates *gates, size_t offset)
{
	const struct page_source *source = gates->source;
	size_t part = ROUND_UP(source->size / PAGE_GATES + 1, LEAST_PART), number = offset / part;
	size_t start = number * part, size = MIN(part, source->size - start);
	uint64_t bit = 1ULL << number % 64;
	int err;

	if (gates->open[number / 64] & bit)
		return -EFAULT;
	err = fetch_part(source, start, size);
	if (err)
		return err;
	if (mprotect(gates->view + start, size, PROT_READ))
		return -errno;
	gates->open[number / 64] |= bit;
	gates->open_since = gates->open_since ?: clock__monotonic();
	return 0;
}

void page_gates__close_old(struct page_gates *gates)
{
	if (!gates->open_since || clock__monotonic() < gates->open_since + OPEN_TIME)
		return;
	memset(gates->open, 0, sizeof(gates->open));
	gates->open_since = 0;
	mprotect(gates->view, gates->source->size, PROT_NONE);
}
