#include "user/symbols/kallsyms.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "kernel/kallsyms.skel.h"

#define HIDDEN "kernel frames are shown as one [kernel]: "

struct kallsyms {
	bool tried;
	struct kallsyms_bpf *program;
};

struct kallsyms *kallsyms__new(void)
{
	return calloc(1, sizeof(struct kallsyms));
}

void kallsyms__free(struct kallsyms *kallsyms)
{
	if (kallsyms)
		kallsyms_bpf__destroy(kallsyms->program);
	free(kallsyms);
}

/* BPF would answer regardless, but the administrator decides who may know the kernel's layout. */
static bool may_see_addresses(void)
{
	FILE *file = fopen("/proc/kallsyms", "re");
	bool visible = false;
	char line[1024];

	/* Per-CPU variables may come first, and start at 0. */
	while (file && fgets(line, sizeof(line), file)) {
		char *type;

		visible = strtoull(line, &type, 16);
		if (visible || !strncmp(type, " T ", 3) || !strncmp(type, " t ", 3))
			break;
	}
	if (file)
		fclose(file);
	return visible;
}

bool kallsyms__is_hidden(struct kallsyms *kallsyms)
{
	if (kallsyms->tried)
		return !kallsyms->program;
	kallsyms->tried = true;
	if (!may_see_addresses()) {
		log_warn(HIDDEN "/proc/kallsyms hides the kernel's addresses; their names need "
				"CAP_SYSLOG, and kernel.kptr_restrict below 2.");
		return true;
	}
	kallsyms->program = kallsyms_bpf__open_and_load();
	if (!kallsyms->program)
		log_warn(HIDDEN "cannot load the BPF program that names them: %s.",
			 strerror(errno));
	return !kallsyms->program;
}

const char *kallsyms__name(struct kallsyms *kallsyms, uint64_t address)
{
	LIBBPF_OPTS(bpf_test_run_opts, run);
	struct kallsyms_bpf *program;
	char *name;

	if (kallsyms__is_hidden(kallsyms))
		return NULL;
	program = kallsyms->program;
	program->bss->address = address;
	if (bpf_prog_test_run_opts(bpf_program__fd(program->progs.look_up), &run) || run.retval)
		return NULL;
	name = program->bss->name;
	name[strcspn(name, " ")] = '\0';
	return name[0] && strncmp(name, "0x", 2) != 0 ? name : NULL;
}
