/*
 * The three BPF objects that are compiled from kernel/, and which of them this kernel gets. They
 * have the same programs, so the newest one's skeleton serves for all; their variables lie apart.
 */
#pragma once

#include <bpf/libbpf.h>
#include <stdbool.h>
#include <stddef.h>

/* The map that holds all walkers in the baseline, which has no map for each event's. */
#define ALL_WALKERS "all_walkers"

/* Whether it is the one of kernel/compat/baseline.h. */
bool object__is_baseline(void);

/* Whether a program of it may be a staged_program. */
bool object__can_be_staged(void);

/* Whether it has kernel/runtimes/direct_reads.h. */
bool object__can_read_directly(void);

/*
 * Makes the newest object's skeleton that of this kernel's object, and opens it. *types_fd is for
 * object__load; the caller closes it, even after a failure. Returns 0 or a negative errno.
 */
int object__open(struct bpf_object_skeleton *skeleton, int *types_fd);

/* Returns 0 or a negative errno. At the debug level it logs how much the verifier had to do. */
int object__load(struct bpf_object_skeleton *skeleton, int types_fd);

/* How many instructions the verifier went through; 0 before Linux 5.16. */
unsigned long object__verified_count(int program_fd);

struct btf_type;

/* The variables of one section, such as ".bss". */
struct object_section {
	const struct btf *btf;
	const struct btf_type *type;
	char *bytes;
};

struct object_section object__section(const struct bpf_object *object, const char *name,
				      void *bytes);

/* It must exist. */
void *object_section__variable(const struct object_section *section, const char *name);
