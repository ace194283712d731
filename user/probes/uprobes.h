/* Private to this folder: attaches a program to places in a file, for one process. */
#pragma once

#include <sys/types.h>

#include "user/probes/plan.h"

struct bpf_program;

/* The probes last for as long as these are open, so they end with us, however we end. */
struct uprobes {
	VECTOR(int) fds;
	VECTOR(struct bpf_link *) links;
};

int uprobes__attach(struct uprobes *uprobes, const struct bpf_program *program,
		    const struct mapped_file *file, const probe_list *probes, pid_t pid);

/*
 * The kernel keeps a probe's breakpoint in the memory of one task, which for uprobes__attach() with
 * multi-links is the main thread. These events run no program: they only keep the breakpoints in
 * the memory of thread `tid`.
 */
int uprobes__anchor(struct uprobes *uprobes, const struct mapped_file *file,
		    const probe_list *probes, pid_t tid);

void uprobes__detach(struct uprobes *uprobes);
