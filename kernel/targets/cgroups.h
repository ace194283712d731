/* Gives each pair of cgroups a token, and tells user space their names at first sight. */
#pragma once

#include "kernel/compat/atomics.h"
#include "kernel/compat/task.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 16384);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, struct cgroup_key);
	__type(value, struct cgroup_entry);
} cgroups SEC(".maps");

#define HAS_CGROUPS bpf_core_field_exists(struct task_struct, cgroups)

__u32 last_cgroup_token;

VERIFIED_ONCE_IF_ABLE int cgroup__describe(struct cgroup_path *path, __u64 cgroup)
{
	if (!path)
		return 0;
	path->depth = 0;
	if (!HAS_CGROUPS)
		return 0;
	for (__u32 i = 0; i < CGROUP_MAX_DEPTH && cgroup; i++) {
		__u64 node = READ_FIELD(struct cgroup, cgroup, kn);

		path->ids[i] = READ_FIELD(struct kernfs_node, node, id);
		bpf_probe_read_kernel_str(path->names[i], CGROUP_NAME_SIZE,
					  (void *)READ_FIELD(struct kernfs_node, node, name));
		path->depth = i + 1;
		/* `self` is a cgroup's first field. */
		cgroup = READ_FIELD(struct cgroup, cgroup, self.parent);
	}
	return 0;
}

VERIFIED_ONCE_IF_ABLE int cgroup__announce(const struct cgroup_key *key, __u64 v2, __u64 v1,
					   __u32 pid)
{
	struct cgroup_entry entry = {};
	struct cgroup_record *record;
	struct cgroup_key copy;

	if (!key || !counter__take(&last_cgroup_token, &entry.token))
		return 0;
	copy = *key;
	record = bpf_ringbuf_reserve(&notices, sizeof(*record), 0);
	if (!record)
		return 0;
	entry.token++;
	if (bpf_map_update_elem(&cgroups, &copy, &entry, BPF_NOEXIST)) {
		bpf_ringbuf_discard(record, 0);
		return 0;
	}
	record->type = RECORD_CGROUP;
	record->pid = pid;
	record->token = entry.token;
	record->key = copy;
	cgroup__describe(&record->v2, v2);
	cgroup__describe(&record->v1, v1);
	bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
	return 0;
}

INLINE __u64 css_set__state(__u64 set, __u64 controller)
{
	return kernel__word(set + bpf_core_field_offset(struct css_set, subsys) + 8 * controller);
}

/* Controllers are numbered as the kernel was configured. */
static __u32 v1_controller_number;

INLINE void cgroups__find_v1_controller(struct task_struct *task)
{
	__u64 set = READ_FIELD(struct task_struct, task, cgroups);

	for (__u32 i = 0; i < bpf_core_field_size(struct css_set, subsys) / 8; i++) {
		__u64 controller =
			READ_FIELD(struct cgroup_subsys_state, css_set__state(set, i), ss);
		__u64 name[2] = {};

		bpf_probe_read_kernel_str(
			name, sizeof(name),
			(void *)READ_FIELD(struct cgroup_subsys, controller, legacy_name));
		if (name[0] == settings.v1_controller)
			v1_controller_number = i;
	}
}

/* The token is 0 if user space could not be told of the task's cgroups; the next call retries. */
INLINE struct cgroup_entry cgroup__of(struct task_struct *task, __u32 pid)
{
	struct css_set *set = HAS_CGROUPS ? FIELD(task, cgroups) : NULL;
	struct cgroup_key key = { .v2 = HAS_CGROUPS ? FIELD(FIELD(FIELD(set, dfl_cgrp), kn), id)
						    : 0 };
	const struct cgroup_entry *entry;
	__u64 v1 = 0;

	if (HAS_CGROUPS && settings.v1_controller) {
		__u64 state = css_set__state(READ_FIELD(struct task_struct, task, cgroups),
					     v1_controller_number);

		v1 = READ_FIELD(struct cgroup_subsys_state, state, cgroup);
		key.v1 = READ_FIELD(struct kernfs_node, READ_FIELD(struct cgroup, v1, kn), id);
	}
	entry = bpf_map_lookup_elem(&cgroups, &key);
	if (unlikely(!entry)) {
		cgroup__announce(&key, READ_OPTIONAL(struct css_set, set, dfl_cgrp), v1, pid);
		entry = bpf_map_lookup_elem(&cgroups, &key);
	}
	return entry ? *entry : (struct cgroup_entry){ .state = CGROUP_STATE_OTHER };
}
