#include "user/events/offcpu/preempt_count.h"

#include <bpf/btf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* HARDIRQ_MASK | NMI_MASK of linux/preempt.h. local_interrupt_disable() took their first place. */
#define INTERRUPT_BITS 0x00ff0000
#define LATER_INTERRUPT_BITS 0x7f000000

/* A per-CPU variable's offset in each CPU's area, or -1. */
static int64_t find_variable(const struct btf *btf, const char *name)
{
	int id = btf__find_by_name_kind(btf, ".data..percpu", BTF_KIND_DATASEC);
	const struct btf_type *section = id > 0 ? btf__type_by_id(btf, id) : NULL;

	for (int i = 0; section && i < btf_vlen(section); i++) {
		const struct btf_var_secinfo *variable = &btf_var_secinfos(section)[i];

		if (!strcmp(btf__name_by_offset(btf,
						btf__type_by_id(btf, variable->type)->name_off),
			    name))
			return variable->offset;
	}
	return -1;
}

#ifdef __aarch64__

/* It is in the task. */
static bool find_offset(const struct btf *btf, struct program_settings *settings)
{
	(void)btf;
	(void)settings;
	return true;
}

#else

static bool has_member(const struct btf *btf, const char *structure, const char *name)
{
	int id = btf__find_by_name_kind(btf, structure, BTF_KIND_STRUCT);
	const struct btf_type *type = id > 0 ? btf__type_by_id(btf, id) : NULL;

	for (int i = 0; type && i < btf_vlen(type); i++)
		if (!strcmp(btf__name_by_offset(btf, btf_members(type)[i].name_off), name))
			return true;
	return false;
}

/*
 * For BTF without variables, as Debian 11's. On such kernels they come before all code in the list
 * of symbols, by their offsets. -1 if it lacks that name, or hides its addresses from us.
 */
static int64_t find_symbol(const char *name)
{
	FILE *file = fopen("/proc/kallsyms", "re");
	int64_t offset = -1;
	char line[1024];

	while (file && offset < 0 && fgets(line, sizeof(line), file)) {
		char *type;
		int64_t address = (int64_t)strtoull(line, &type, 16);

		line[strcspn(line, "\n")] = '\0';
		if (strlen(type) < 3 || type[1] == 'T')
			break;
		if (address > 0 && !strcmp(type + 3, name))
			offset = address;
	}
	if (file)
		fclose(file);
	return offset;
}

static bool find_offset(const struct btf *btf, struct program_settings *settings)
{
	int64_t queue = find_variable(btf, "runqueues");
	int64_t count = find_variable(btf, "__preempt_count");

	/* From Linux 6.2 to 6.14. */
	if (count < 0)
		count = find_variable(btf, "pcpu_hot");
	if (queue < 0) {
		queue = find_symbol("runqueues");
		count = find_symbol("__preempt_count");
	}
	if (queue < 0 || count < 0 || !has_member(btf, "sched_entity", "cfs_rq"))
		return false;
	settings->preempt_count_offset = count - queue;
	return true;
}

#endif

bool preempt_count__locate(struct program_settings *settings)
{
	struct btf *btf = btf__load_vmlinux_btf();
	bool found = btf && find_offset(btf, settings);

	if (found)
		settings->interrupt_bits = find_variable(btf, "local_interrupt_disable_state") < 0
						   ? INTERRUPT_BITS
						   : LATER_INTERRUPT_BITS;
	btf__free(btf);
	return found;
}
