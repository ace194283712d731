#include "user/events/rss/direct_map.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "kernel/abi/rss.h"
#include "user/bpf/programs.h"

/* Wherever it begins, it has a whole window. */
#define ZEROS_AREA (2 * WINDOW_BYTES)

static enum trial_result run_trial(int program_fd, const struct direct_map_trial *trial)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = trial, .ctx_size_in = sizeof(*trial));

	return bpf_prog_test_run_opts(program_fd, &run) ? TRIAL_WRONG_LEVELS : run.retval;
}

/*
 * Reads new memory that asks for a huge page, and returns where. Once we have had the huge zero
 * page, the kernel keeps it at its place until we exit.
 */
static uintptr_t read_zeros(char *area)
{
	char *window = area + -(uintptr_t)area % WINDOW_BYTES;

	madvise(window, WINDOW_BYTES, MADV_HUGEPAGE);
	(void)*(volatile char *)window;
	return (uintptr_t)window;
}

/* Outwards from the likeliest place, so that no read strays further than the memory's size. */
static bool search(int program_fd, volatile uint64_t *word, uintptr_t zeros)
{
	uint64_t now = clock__monotonic();
	struct direct_map_trial trial = { .address = (uintptr_t)word,
					  .word = hash__bytes(&now, sizeof(now)),
					  .zeros = zeros };
	bool is_wrong[MOST_TABLE_LEVELS + 1] = {};

	for (int step = 0; step <= 2 * MOST_DIRECT_MAP_STEPS; step++) {
		trial.distance = step % 2 ? (step + 1) / 2 : -step / 2;
		for (trial.levels = 2; trial.levels <= MOST_TABLE_LEVELS; trial.levels++) {
			enum trial_result result;

			if (is_wrong[trial.levels])
				continue;
			/* Each time, in case the page was swapped out. */
			*word = trial.word;
			result = run_trial(program_fd, &trial);
			if (result == TRIAL_RIGHT) {
				log_debug("page tables have %llu levels", trial.levels);
				return true;
			}
			is_wrong[trial.levels] = result == TRIAL_WRONG_LEVELS;
		}
	}
	return false;
}

int direct_map__locate(const struct programs *programs)
{
	/* A shared page is never part of a huge one, nor copied after a fork. */
	void *word = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	char *area;
	bool found;

	if (word == MAP_FAILED)
		return log__cannot_start("to read page tables", -errno);
	area = mmap(NULL, ZEROS_AREA, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	found = search(bpf_program__fd(programs__find(programs, "try_direct_map")), word,
		       area == MAP_FAILED ? 0 : read_zeros(area));
	munmap(word, 1);
	if (area != MAP_FAILED)
		munmap(area, ZEROS_AREA);
	if (found)
		return 0;
	log_error("-e rss cannot read this kernel's page tables, as in a Xen PV guest.\n"
		  "Use -e faults, which shows where memory is first touched.");
	return -ENOTSUP;
}
