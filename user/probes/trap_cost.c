#include "user/probes/trap_cost.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/mapped_file.h"
#include "user/bpf/programs.h"
#include "user/probes/uprobes.h"

#define ROUNDS 7
#define TRAPS_PER_ROUND 100
#define READ_PATIENCE (2 * SECOND)
#define STOP_PATIENCE (10 * SECOND)

/* Functions whose first instruction the kernel emulates, and single-steps. */
__attribute__((visibility("hidden"))) void trap_cost_emulated(long), trap_cost_stepped(long);

#ifdef __aarch64__
#define JUMP "b"
#define MOVE "mov x9, x10"
#else
#define JUMP "jmp"
#define MOVE "mov %rdx, %rax"
#endif

#define FUNCTION(name, code)                                                     \
	".pushsection .text\n.balign 16\n.type " name ", %function\n" name ":\n" \
	".cfi_startproc\n" code "\nret\n.cfi_endproc\n.size " name ", . - " name "\n.popsection\n"

__asm__(FUNCTION("trap_cost_emulated", JUMP " 1f\n1:") FUNCTION("trap_cost_stepped", MOVE));

/* Turns the probe's address into an offset in our own file, which is the first to be listed. */
static int find_offset(struct dl_phdr_info *info, size_t size, void *context)
{
	struct probe *probe = context;
	uint64_t address = probe->offset - info->dlpi_addr;

	(void)size;
	for (size_t i = 0; i < info->dlpi_phnum; i++) {
		const Elf64_Phdr *header = &info->dlpi_phdr[i];

		if (header->p_type == PT_LOAD && address - header->p_vaddr < header->p_filesz) {
			probe->offset = address - header->p_vaddr + header->p_offset;
			return 1;
		}
	}
	return -1;
}

static int attach(const struct trap_meter *meter, struct uprobes *uprobes)
{
	struct probe probes[] = { { (uintptr_t)trap_cost_emulated, meter->cookie },
				  { (uintptr_t)trap_cost_stepped, meter->cookie } };
	probe_list list = { probes, ARRAY_SIZE(probes), ARRAY_SIZE(probes) };
	struct mapped_file *file;
	int fd, err;

	vector__for_each(&list, probe)
		if (dl_iterate_phdr(find_offset, probe) != 1)
			return -ENOENT;
	fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	err = mapped_file__open(fd, &file);
	close(fd);
	if (err)
		return err;
	err = uprobes__attach(uprobes, meter->program, file, &list,
			      programs__use_multi_links() ? getpid() : gettid());
	mapped_file__put(file);
	return err;
}

static int compare_times(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static double time_traps(bool stepped)
{
	uint64_t times[ROUNDS], median;

	for (size_t round = 0; round < ROUNDS; round++) {
		uint64_t start = clock__read(CLOCK_THREAD_CPUTIME_ID);

		for (int i = 0; i < TRAPS_PER_ROUND; i++) {
			if (stepped)
				trap_cost_stepped(0);
			else
				trap_cost_emulated(0);
		}
		times[round] = clock__read(CLOCK_THREAD_CPUTIME_ID) - start;
	}
	qsort(times, ROUNDS, sizeof(*times), compare_times);
	median = times[ROUNDS / 2];
	return (double)median / TRAPS_PER_ROUND;
}

static void measure(void *argument)
{
	struct trap_meter *meter = argument;
	struct uprobes uprobes = {};
	struct trap_cost cost = {};
	int err = attach(meter, &uprobes);

	if (!err)
		cost = (struct trap_cost){ time_traps(false), time_traps(true) };
	pthread_mutex_lock(&meter->thread.lock);
	meter->result = err;
	meter->cost = cost;
	pthread_cond_broadcast(&meter->thread.changed);
	pthread_mutex_unlock(&meter->thread.lock);
	uprobes__detach(&uprobes);
}

struct trap_meter trap_meter__new(const struct bpf_program *program, uint64_t cookie)
{
	return (struct trap_meter){ program, cookie, THREAD_INITIALIZER, .result = -EINPROGRESS };
}

int trap_meter__read(struct trap_meter *meter, struct trap_cost *out)
{
	uint64_t deadline = clock__monotonic();
	int err = 0;

	if (meter->thread.state == THREAD_IDLE) {
		deadline += READ_PATIENCE;
		err = thread__start(&meter->thread, "trap-cost", measure, meter);
	}
	if (err)
		return err;
	pthread_mutex_lock(&meter->thread.lock);
	while (meter->result == -EINPROGRESS && thread__wait(&meter->thread, deadline))
		;
	err = meter->result;
	*out = meter->cost;
	pthread_mutex_unlock(&meter->thread.lock);
	return err;
}

bool trap_meter__stop(struct trap_meter *meter)
{
	return thread__stop(&meter->thread, STOP_PATIENCE);
}
