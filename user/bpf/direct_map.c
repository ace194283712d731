#include "user/bpf/direct_map.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/macros.h"
#include "kernel/abi/direct_map.h"

#define HUGE_PAGE (2 * MIB)
/* Wherever it begins, it has a whole huge page. */
#define ZEROS_AREA (2 * HUGE_PAGE)

static enum trial_result run_trial(int program_fd, const struct direct_map_trial *trial)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = trial, .ctx_size_in = sizeof(*trial));

	/* Each time, in case the page was swapped out. */
	*(volatile uint64_t *)(uintptr_t)trial->address = trial->word;
	return bpf_prog_test_run_opts(program_fd, &run) ? TRIAL_WRONG_LEVELS : run.retval;
}

#ifdef __aarch64__

/* Outwards from the likeliest place, so that no read strays further than the memory's size. */
static bool search(int program_fd, struct direct_map_trial *trial)
{
	bool is_wrong[MOST_TABLE_LEVELS + 1] = {};

	for (int step = 0; step <= 2 * MOST_DIRECT_MAP_STEPS; step++) {
		trial->distance = step % 2 ? (step + 1) / 2 : -step / 2;
		for (trial->levels = 2; trial->levels <= MOST_TABLE_LEVELS; trial->levels++) {
			enum trial_result result;

			if (is_wrong[trial->levels])
				continue;
			result = run_trial(program_fd, trial);
			if (result == TRIAL_RIGHT)
				return true;
			is_wrong[trial->levels] = result == TRIAL_WRONG_LEVELS;
		}
	}
	return false;
}

#else

/* The steps from physical address 0 to the end of the last zone; or else the most there can be. */
static int64_t steps_of_memory(void)
{
	FILE *file = fopen("/proc/zoneinfo", "re");
	uint64_t pages_per_step = DIRECT_MAP_STEP / (uint64_t)sysconf(_SC_PAGESIZE);
	uint64_t pages = 0, end = 0;
	char line[256];
	bool is_known;

	if (!file)
		return MOST_DIRECT_MAP_STEPS;
	while (fgets(line, sizeof(line), file)) {
		const char *field = line + strspn(line, " ");

		if (!strncmp(field, "spanned ", strlen("spanned ")))
			pages = strtoull(field + strlen("spanned "), NULL, 10);
		else if (!strncmp(field, "start_pfn:", strlen("start_pfn:")))
			end = MAX(end, strtoull(field + strlen("start_pfn:"), NULL, 10) + pages);
	}
	is_known = end && !ferror(file);
	fclose(file);
	return is_known ? (int64_t)MIN(end / pages_per_step + 1, MOST_DIRECT_MAP_STEPS)
			: MOST_DIRECT_MAP_STEPS;
}

/* Upwards, from where the map would begin if the root table were the last page of memory. */
static bool search(int program_fd, struct direct_map_trial *trial)
{
	enum trial_result result = TRIAL_UNMAPPED;

	for (trial->distance = -steps_of_memory(); trial->distance <= 0 && result == TRIAL_UNMAPPED;
	     trial->distance++)
		result = run_trial(program_fd, trial);
	return result == TRIAL_RIGHT;
}

#endif

/*
 * Reads new memory that asks for a huge page, and returns where. Once we have had the huge zero
 * page, the kernel keeps it at its place until we exit.
 */
static uintptr_t read_zeros(char *area)
{
	char *page = area + -(uintptr_t)area % HUGE_PAGE;

	madvise(page, HUGE_PAGE, MADV_HUGEPAGE);
	(void)*(volatile char *)page;
	return (uintptr_t)page;
}

int direct_map__locate(const struct bpf_program *program, bool with_huge_zero_page)
{
	/* A shared page is never part of a huge one, nor copied after a fork. */
	void *word = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	uint64_t now = clock__monotonic();
	struct direct_map_trial trial = { .address = (uintptr_t)word,
					  .word = hash__bytes(&now, sizeof(now)) | 1 };
	char *area = MAP_FAILED;
	bool found;

	if (word == MAP_FAILED)
		return -errno;
	if (with_huge_zero_page)
		area = mmap(NULL, ZEROS_AREA, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);
	if (area != MAP_FAILED)
		trial.zeros = read_zeros(area);
	found = search(bpf_program__fd(program), &trial);
	log_debug("the kernel's direct map is %s", found ? "found" : "not found");
	munmap(word, 1);
	if (area != MAP_FAILED)
		munmap(area, ZEROS_AREA);
	return found ? 0 : -ENOTSUP;
}
