#include "user/processes/processes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "user/processes/cgroup_table.h"
#include "user/processes/mappings.h"

struct processes {
	struct proc proc;
	struct root_table *roots;
	struct targets *targets;
	struct cgroup_table *cgroups;
	void (*forget)(uint64_t token, void *context);
	void *forget_context;
};

static int init(struct processes *processes, const struct processes_config *config)
{
	int err = proc__init(&processes->proc);

	if (err) {
		log_error("cannot read /proc/self/status: %s.\nMount it: mount -t proc proc /proc",
			  strerror(-err));
		return err;
	}
	err = targets__new(config, &processes->targets);
	if (!err)
		err = root_table__new(&processes->proc, &processes->roots);
	if (!err)
		err = cgroup_table__new(&processes->proc, processes->roots, processes->targets,
					&processes->cgroups);
	return err;
}

int processes__new(const struct processes_config *config, struct processes **out)
{
	static const struct processes_config no_targets;
	struct processes *processes = calloc(1, sizeof(*processes));
	int err = processes ? init(processes, config ? config : &no_targets) : -ENOMEM;

	if (err == -ENOMEM)
		log_error("out of memory");
	if (err)
		processes__free(processes);
	else
		*out = processes;
	return err;
}

void processes__free(struct processes *processes)
{
	if (!processes)
		return;
	cgroup_table__free(processes->cgroups);
	root_table__free(processes->roots);
	targets__free(processes->targets);
	free(processes);
}

bool processes__age(struct processes *processes)
{
	uint64_t now = clock__monotonic();

	cgroup_table__age(processes->cgroups, now, processes->forget, processes->forget_context);
	return root_table__age(processes->roots, now);
}

/* Not kill(pid, 0), which a security module may refuse and log as a signal. */
bool process__has_ended(pid_t pid)
{
	return getpgid(pid) < 0 && errno == ESRCH;
}

int processes__each_pid(struct processes *processes, pid_visitor visit, void *context)
{
	return proc__each_pid(&processes->proc, visit, context);
}

int processes__each_thread(struct processes *processes, pid_t pid, pid_visitor visit, void *context)
{
	return proc__each_thread(&processes->proc, pid, visit, context);
}

pid_t processes__running_thread(struct processes *processes, pid_t pid)
{
	return proc__running_thread(&processes->proc, pid);
}

bool processes__has_ended(struct processes *processes, pid_t pid, uint64_t start_time)
{
	struct process_info info;

	if (process__has_ended(pid))
		return true;
	/* /proc rounds down to a tick, so a later start than the true one is another process's. */
	return !processes__info(processes, pid, &info) &&
	       (info.pid != pid || info.start_ns > start_time);
}

int processes__each_mapping(struct processes *processes, pid_t pid, mapping_visitor visit,
			    void *context)
{
	return mappings__each(&processes->proc, pid, visit, context);
}

int processes__info(struct processes *processes, pid_t pid, struct process_info *out)
{
	return proc__info(&processes->proc, pid, out);
}

int processes__executable(struct processes *processes, pid_t pid, char *path, size_t size)
{
	return mappings__executable(&processes->proc, pid, path, size);
}

int processes__open(struct processes *processes, pid_t pid, const char *name)
{
	return root__reopen(proc__open(&processes->proc, pid, name, O_PATH));
}

int processes__open_directory(struct processes *processes, pid_t pid, const char *name)
{
	return proc__open(&processes->proc, pid, name, O_RDONLY | O_DIRECTORY);
}

int processes__root(struct processes *processes, pid_t pid, struct root **out)
{
	return root_table__get(processes->roots, pid, out);
}

const char *processes__v1_controller(const struct processes *processes)
{
	return targets__v1_controller(processes->targets);
}

enum cgroup_verdict processes__add_cgroup(struct processes *processes,
					  const struct cgroup_record *record)
{
	return cgroup_table__add(processes->cgroups, record, clock__monotonic());
}

enum cgroup_verdict processes__cgroup_verdict(struct processes *processes, uint64_t token)
{
	return cgroup_table__verdict(processes->cgroups, token, clock__monotonic());
}

void processes__warn_of_unseen_targets(const struct processes *processes)
{
	targets__warn_of_unseen(processes->targets);
}

int processes__workload(struct processes *processes, uint64_t token, struct workload *out)
{
	return cgroup_table__workload(processes->cgroups, token, clock__monotonic(), out);
}

void processes__on_forget(struct processes *processes,
			  void (*forget)(uint64_t token, void *context), void *context)
{
	processes->forget = forget;
	processes->forget_context = context;
}
