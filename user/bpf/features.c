#include "user/bpf/features.h"

#include <bpf/btf.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/macros.h"
#include "user/bpf/kernel_types.h"

#define WITHOUT_VARIABLE "EBPFPROF_DEV_WITHOUT"
#define BIT(feature) (1U << (feature))

/*
 * A feature is known by a name in the BTF's strings, which take a fraction of the time to search
 * that its types take to parse. A helper's name is its function's: a vendor may take the header
 * that numbers it, and no more.
 */
static const struct probe {
	const char *name, *sign;
	unsigned int needs; /* earlier features, without which we cannot use it */
	bool sign_is_of_its_lack;
} probes[FEATURE_COUNT] = {
	[FEATURE_MEMCG_ACCOUNTING] = { "memcg-accounting", .sign = "bpf_map_memory",
				       .sign_is_of_its_lack = true },
	[FEATURE_TASK_REGISTERS] = { "task-registers", .sign = "bpf_task_pt_regs" },
	[FEATURE_COOKIES] = { "cookies", .sign = "bpf_get_attach_cookie_trace" },
	[FEATURE_LOOP] = { "loop", .sign = "bpf_loop",
			   .needs = BIT(FEATURE_TASK_REGISTERS) | BIT(FEATURE_COOKIES) },
	/* This one also has its type looked at. */
	[FEATURE_SWITCH_STATE] = { "switch-state", .sign = "btf_trace_sched_switch" },
	[FEATURE_SLEEPABLE_ITERATORS] = { "sleepable-iterators", .sign = "bpf_copy_from_user_task",
					  .needs = BIT(FEATURE_LOOP) },
	[FEATURE_ONE_TASK_ITERATORS] = { "one-task-iterators", .sign = "bpf_iter_task_type",
					 .needs = BIT(FEATURE_SLEEPABLE_ITERATORS) },
	[FEATURE_MAP_ALLOCATOR] = { "map-allocator", .sign = "bpf_mem_alloc_init" },
	[FEATURE_MAPLE_TREE] = { "maple-tree", .sign = "mm_mt" },
	[FEATURE_RDONLY_CAST] = { "rdonly-cast", .sign = "bpf_rdonly_cast" },
	[FEATURE_VMA_LOCKS] = { "vma-locks", .sign = "lock_vma_under_rcu" },
	/* These two changes left no name behind, so each is known by one of the same release. */
	[FEATURE_MULTI_UPROBES] = { "multi-uprobes", .sign = "BPF_TRACE_KPROBE_SESSION",
				    .needs = BIT(FEATURE_COOKIES) },
	[FEATURE_MULTI_UPROBES_OF_GROUP] = { "multi-uprobes-of-group",
					     .sign = "uprobe_unregister_sync",
					     .needs = BIT(FEATURE_MULTI_UPROBES) },
};

static unsigned int present;
static bool switch_has_state;

static bool has_string(struct bytes strings, const char *string)
{
	char whole[64] = "";
	size_t length = strlen(string);

	memcpy(whole + 1, string, length + 1);
	return memmem(strings.data, strings.size, whole, length + 2);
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
	struct kernel_types types = {};
	bool is_known = !kernel_types__open(&types);
	unsigned int off = forced_off();

	for (unsigned int i = 0; i < FEATURE_COUNT; i++) {
		const struct probe *probe = &probes[i];

		if (!(off & BIT(i)) && !(probe->needs & ~present) &&
		    (!is_known ||
		     has_string(types.strings, probe->sign) != probe->sign_is_of_its_lack))
			present |= BIT(i);
		else
			log_debug("kernel feature: no %s", probe->name);
	}
	kernel_types__close(&types);
}

/* A tracepoint's type is a pointer to a function, whose first parameter is not the event's. */
static void probe_switch(void)
{
	struct btf *btf = btf__parse_raw(KERNEL_TYPES_PATH);
	int id = btf ? btf__find_by_name_kind(btf, probes[FEATURE_SWITCH_STATE].sign,
					      BTF_KIND_TYPEDEF)
		     : -1;

	if (id > 0) {
		const struct btf_type *pointer =
			btf__type_by_id(btf, btf__type_by_id(btf, (__u32)id)->type);

		switch_has_state =
			btf_is_ptr(pointer) && btf_vlen(btf__type_by_id(btf, pointer->type)) > 4;
	}
	btf__free(btf);
}

bool features__has(enum feature feature)
{
	static pthread_once_t all = PTHREAD_ONCE_INIT, of_switch = PTHREAD_ONCE_INIT;

	pthread_once(&all, probe_all);
	if (feature != FEATURE_SWITCH_STATE || !(present & BIT(feature)))
		return present & BIT(feature);
	pthread_once(&of_switch, probe_switch);
	return switch_has_state;
}
