#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/macros.h"
#include "base/own_pages.h"

/* Wide enough that a fault on what lies beside them does not map their middle. */
static const char constants[8 * MIB] = { 1 };

static volatile char *page_in_the_middle(int number)
{
	uintptr_t size = (uintptr_t)getpagesize();

	return (char *)(((uintptr_t)&constants[sizeof(constants) / 2] / size + number) * size);
}

static bool is_resident(const volatile char *page)
{
	int pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
	uint64_t entry = 0;
	off_t place = (off_t)((uintptr_t)page / getpagesize() * sizeof(entry));

	assert_int_equal(pread(pagemap, &entry, sizeof(entry), place), sizeof(entry));
	close(pagemap);
	return entry >> 63;
}

static void a_patched_page_keeps_its_bytes_while_its_neighbours_go(void **state)
{
	volatile char *before = page_in_the_middle(-1), *after = page_in_the_middle(1);
	volatile char *patched = page_in_the_middle(0);

	(void)state;
	assert_int_equal(mprotect((void *)patched, 1, PROT_READ | PROT_WRITE), 0);
	*patched = 42;
	assert_int_equal(mprotect((void *)patched, 1, PROT_READ), 0);
	assert_int_equal(*before + *after, 0);
	own_pages__release();
	assert_false(is_resident(before) || is_resident(after));
	assert_int_equal(*patched, 42);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_patched_page_keeps_its_bytes_while_its_neighbours_go),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
