/*
 * Times the cheapest trap: a uprobe on a jump of its own, with a BPF program that does nothing.
 * Before Linux 6.6, which has no multi-links, a perf event counts the hits instead.
 */
#include <err.h>
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "repeat.h"

#define ATTACH_UPROBE_MULTI 48

#ifdef __aarch64__
__asm__(".pushsection .text\n.balign 4\njump: b 1f\n1: ret\n.popsection");
#else
__asm__(".pushsection .text\njump: jmp 1f\n1: ret\n.popsection");
#endif

__attribute__((visibility("hidden"))) void jump(void);

/* The linker gives code the same distance from the ELF header in the file as in memory. */
extern const char __ehdr_start[];

static const char path[] = "/proc/self/exe";

static long attach_link(uint64_t offset)
{
	struct bpf_insn nothing[] = { { .code = BPF_ALU64 | BPF_MOV },
				      { .code = BPF_JMP | BPF_EXIT } };
	static union bpf_attr load;
	struct {
		uint32_t program_fd, target_fd, attach_type, flags;
		uint64_t path, offsets, reference_counters, cookies;
		uint32_t count, probe_flags, pid, unused;
	} link = { .attach_type = ATTACH_UPROBE_MULTI,
		   .path = (uintptr_t)path,
		   .offsets = (uintptr_t)&offset,
		   .count = 1,
		   .pid = (uint32_t)getpid() };

	load.prog_type = BPF_PROG_TYPE_KPROBE;
	load.expected_attach_type = ATTACH_UPROBE_MULTI;
	load.insn_cnt = 2;
	load.insns = (uintptr_t)nothing;
	load.license = (uintptr_t) "";
	link.program_fd = (uint32_t)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	return syscall(SYS_bpf, BPF_LINK_CREATE, &link, sizeof(link));
}

static long attach_counter(uint64_t offset)
{
	struct perf_event_attr counter = { .size = sizeof(counter),
					   .uprobe_path = (uintptr_t)path,
					   .probe_offset = offset };
	FILE *type = fopen("/sys/bus/event_source/devices/uprobe/type", "re");

	if (!type || fscanf(type, "%u", &counter.type) != 1)
		return -1;
	fclose(type);
	return syscall(SYS_perf_event_open, &counter, 0, -1, -1, 0);
}

static int jump_once(void)
{
	jump();
	return 1;
}

int main(void)
{
	uint64_t offset = (uintptr_t)jump - (uintptr_t)__ehdr_start;

	if (attach_link(offset) < 0 && attach_counter(offset) < 0)
		err(1, "cannot set a uprobe");
	return repeat(jump_once);
}
