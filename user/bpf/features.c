#include "user/bpf/features.h"

#include <bpf/btf.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/macros.h"

#define WITHOUT_VARIABLE "EBPFPROF_DEV_WITHOUT"
#define BIT(feature) (1U << (feature))

struct probe {
	const char *name;
	/* The feature is there if the BTF has this type, and the type passes the test, if any. */
	const char *type;
	bool (*test)(const struct btf *btf, const struct btf_type *type, const char *part);
	const char *part;
	unsigned int kind;
	unsigned int needs; /* earlier features, without which we cannot use it */
};

static bool has_member(const struct btf *btf, const struct btf_type *type, const char *name)
{
	const struct btf_member *member = btf_members(type);

	for (int i = 0; i < btf_vlen(type); i++, member++) {
		const struct btf_type *inner = btf__type_by_id(btf, member->type);

		if (!strcmp(btf__name_by_offset(btf, member->name_off), name) ||
		    (!member->name_off && btf_is_composite(inner) && has_member(btf, inner, name)))
			return true;
	}
	return false;
}

static bool lacks_member(const struct btf *btf, const struct btf_type *type, const char *name)
{
	return !has_member(btf, type, name);
}

static bool has_value(const struct btf *btf, const struct btf_type *type, const char *name)
{
	for (int i = 0; i < btf_vlen(type); i++) {
		if (!strcmp(btf__name_by_offset(btf, btf_enum(type)[i].name_off), name))
			return true;
	}
	return false;
}

/* A tracepoint's type is a pointer to a function, whose first parameter is not the event's. */
static bool has_four_arguments(const struct btf *btf, const struct btf_type *type,
			       const char *unused __attribute__((unused)))
{
	const struct btf_type *pointer = btf__type_by_id(btf, type->type);

	return btf_is_ptr(pointer) && btf_vlen(btf__type_by_id(btf, pointer->type)) > 4;
}

/* A helper is known by its function: a vendor may take the header that numbers it, and no more. */
#define FUNCTION(name) .kind = BTF_KIND_FUNC, .type = (name)
#define TYPE(of_kind, name, its_test, of_part) \
	.kind = BTF_KIND_##of_kind, .type = (name), .test = (its_test), .part = (of_part)

static const struct probe probes[FEATURE_COUNT] = {
	[FEATURE_MEMCG_ACCOUNTING] = { "memcg-accounting",
				       TYPE(STRUCT, "bpf_map", lacks_member, "memory") },
	[FEATURE_TASK_REGISTERS] = { "task-registers", FUNCTION("bpf_task_pt_regs") },
	[FEATURE_COOKIES] = { "cookies", FUNCTION("bpf_get_attach_cookie_trace") },
	[FEATURE_LOOP] = { "loop", FUNCTION("bpf_loop"),
			   .needs = BIT(FEATURE_TASK_REGISTERS) | BIT(FEATURE_COOKIES) },
	[FEATURE_SWITCH_STATE] = { "switch-state", TYPE(TYPEDEF, "btf_trace_sched_switch",
							has_four_arguments, NULL) },
	[FEATURE_SLEEPABLE_ITERATORS] = { "sleepable-iterators",
					  FUNCTION("bpf_copy_from_user_task"),
					  .needs = BIT(FEATURE_LOOP) },
	[FEATURE_ONE_TASK_ITERATORS] = { "one-task-iterators",
					 TYPE(UNION, "bpf_iter_link_info", has_member, "task"),
					 .needs = BIT(FEATURE_SLEEPABLE_ITERATORS) },
	[FEATURE_MAP_ALLOCATOR] = { "map-allocator", FUNCTION("bpf_mem_alloc_init") },
	[FEATURE_MAPLE_TREE] = { "maple-tree", TYPE(STRUCT, "mm_struct", has_member, "mm_mt") },
	[FEATURE_RDONLY_CAST] = { "rdonly-cast", FUNCTION("bpf_rdonly_cast") },
	/* The links came in 6.6, but saw only a process's first thread until this value's release.
	 */
	[FEATURE_MULTI_UPROBES] = { "multi-uprobes",
				    TYPE(ENUM, "bpf_attach_type", has_value,
					 "BPF_TRACE_KPROBE_SESSION"),
				    .needs = BIT(FEATURE_COOKIES) },
	/* The change left no type behind; this function came with it. */
	[FEATURE_MULTI_UPROBES_OF_GROUP] = { "multi-uprobes-of-group",
					     FUNCTION("uprobe_unregister_sync"),
					     .needs = BIT(FEATURE_MULTI_UPROBES) },
};

static unsigned int present;

static bool passes(const struct probe *probe, const struct btf *btf)
{
	int id = btf__find_by_name_kind(btf, probe->type, probe->kind);

	return id > 0 &&
	       (!probe->test || probe->test(btf, btf__type_by_id(btf, (__u32)id), probe->part));
}

static unsigned int forced_off(void)
{
	const char *at = getenv(WITHOUT_VARIABLE);
	unsigned int features = 0;

	while (at && *at) {
		size_t length = strcspn(at, ","), i = 0;

		while (i < FEATURE_COUNT && (strlen(probes[i].name) != length ||
					     memcmp(at, probes[i].name, length) != 0))
			i++;
		if (i < FEATURE_COUNT)
			features |= BIT(i);
		else
			log_warn("%s: there is no feature '%.*s'", WITHOUT_VARIABLE, (int)length,
				 at);
		at += length + (at[length] == ',');
	}
	return features;
}

/* Without the BTF nothing loads, and that failure is explained: no feature is blamed for it. */
static void probe_all(void)
{
	struct btf *btf = btf__parse_raw("/sys/kernel/btf/vmlinux");
	unsigned int off = forced_off();

	for (unsigned int i = 0; i < FEATURE_COUNT; i++) {
		if (!(off & BIT(i)) && !(probes[i].needs & ~present) &&
		    (!btf || passes(&probes[i], btf)))
			present |= BIT(i);
		else
			log_debug("kernel feature: no %s", probes[i].name);
	}
	btf__free(btf);
}

bool features__has(enum feature feature)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, probe_all);
	return present & BIT(feature);
}

const char *features__name(enum feature feature)
{
	return probes[feature].name;
}
