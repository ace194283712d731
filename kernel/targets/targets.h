/* Which tasks are profiled, and what they are called in the profiler's PID namespace. */
#pragma once

#include "kernel/targets/cgroups.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct pid_sets));
} pid_sets SEC(".maps");

/* The profiler's PID namespace, as `identify` found it. */
__u64 own_namespace;
__u32 own_level;

struct numbered_pid {
	__u32 number;
	__u64 namespace;
};

INLINE struct numbered_pid task__pid_at_level(struct task_struct *task, __u64 level)
{
	__u64 upid = READ_FIELD(struct task_struct, task, thread_pid) +
		     bpf_core_field_offset(struct pid, numbers) +
		     level * bpf_core_type_size(struct upid);

	return (struct numbered_pid){ READ_FIELD(struct upid, upid, nr),
				      READ_FIELD(struct upid, upid, ns) };
}

/* 0 for the idle task, and for one outside our namespace. */
INLINE __u32 task__tid(struct task_struct *task)
{
	struct numbered_pid found;
	struct pid *pid;

	if (!settings.nested)
		return FIELD(task, pid);
	pid = FIELD(task, thread_pid);
	if (!pid || FIELD(pid, level) < own_level)
		return 0;
	found = task__pid_at_level(task, own_level);
	return found.namespace == own_namespace ? found.number : 0;
}

INLINE __u32 task__pid(struct task_struct *task)
{
	return settings.nested ? task__tid(FIELD(task, group_leader)) : (__u32)FIELD(task, tgid);
}

INLINE struct pid_sets *pid_sets__get(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&pid_sets, &zero);
}

INLINE bool pid_set__has(const __u64 *set, __u32 pid)
{
	return set[PID_WORD(pid)] & PID_BIT(pid);
}

INLINE void pid_set__put(__u64 *set, __u32 pid, bool member)
{
	if (pid_set__has(set, pid) != member)
		bit__put(&set[PID_WORD(pid)], PID_BIT(pid), member);
}

INLINE void task__copy_name(struct task_struct *task, void *to)
{
	const __u64 *name = (const __u64 *)task->comm;

	if (IS_BASELINE) {
		bpf_probe_read_kernel(to, COMM_SIZE, name);
	} else {
		((__u64 *)to)[0] = name[0];
		((__u64 *)to)[1] = name[1];
	}
}

INLINE bool target__has_name(struct task_struct *task)
{
	__u64 name[2];

	task__copy_name(FIELD(task, group_leader), name);
	for (__u32 i = 0; i < settings.name_count && i < MAX_TARGET_NAMES; i++)
		if (!((settings.names[i][0] ^ name[0]) | (settings.names[i][1] ^ name[1])))
			return true;
	return false;
}

/* Says whether a task of process `pid` is a target, in the terms used for cgroups. */
INLINE enum cgroup_state target__match(struct task_struct *task, __u32 pid)
{
	if (!pid)
		return CGROUP_STATE_OTHER;
	if (!settings.by_pid && !settings.name_count && !settings.by_cgroup)
		return CGROUP_STATE_TARGET;
	if (settings.by_pid) {
		const struct pid_sets *sets = pid_sets__get();

		if (sets && pid_set__has(sets->followed, pid))
			return CGROUP_STATE_TARGET;
	}
	if (settings.name_count && target__has_name(task))
		return CGROUP_STATE_TARGET;
	return settings.by_cgroup ? cgroup__of(task, pid).state : CGROUP_STATE_OTHER;
}
