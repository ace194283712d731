/* Keeps the sets of target pids up to date, and lists the targets that are already running. */
#pragma once

#include "kernel/targets/targets.h"

INLINE void follow__note_match(struct pid_sets *sets, struct task_struct *task, __u32 pid)
{
	if (settings.name_count || settings.by_cgroup)
		pid_set__put(sets->matched, pid, target__match(task, pid) != CGROUP_STATE_OTHER);
}

SEC("tp_btf/sched_process_fork")
int follow_fork(__u64 *arguments)
{
	struct task_struct *parent = (void *)arguments[0], *child = (void *)arguments[1];
	struct pid_sets *sets = pid_sets__get();
	__u32 pid = task__pid(child), parent_pid = task__pid(parent);

	if (!sets || !pid || pid == parent_pid)
		return 0;
	pid_set__put(sets->followed, pid, pid_set__has(sets->followed, parent_pid));
	follow__note_match(sets, child, pid);
	return 0;
}

/* The command's pid may be used again after its end. */
bool command_started;

SEC("tp_btf/sched_process_exec")
int follow_exec(__u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	struct pid_sets *sets = pid_sets__get();
	__u32 pid = task__pid(task);

	if (!sets || !pid)
		return 0;
	if (pid == settings.command_pid && !command_started) {
		command_started = true;
		pid_set__put(sets->followed, pid, true);
	}
	follow__note_match(sets, task, pid);
	return 0;
}

SEC("iter/task")
int match_running(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct pid_sets *sets = pid_sets__get();

	if (task && sets && FIELD(task, pid) == FIELD(task, tgid))
		follow__note_match(sets, task, task__pid(task));
	return 0;
}
