/*
 * The one owner of pids, namespaces, roots and labels. Every pid here is as our own PID namespace
 * sees it, whichever namespace /proc belongs to. All functions are thread-safe, and return 0 or a
 * negative errno unless they say otherwise; -ESRCH means that the process is gone.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "user/processes/config.h"
#include "user/processes/process_info.h"
#include "user/processes/root.h"
#include "user/processes/workload.h"

struct processes;
struct cgroup_record;

/* config may be NULL. Logs why it fails; -EUSAGE for cgroups that cannot be used as given. */
int processes__new(const struct processes_config *config, struct processes **out);
void processes__free(struct processes *processes);

/*
 * Closes idle roots, and forgets cgroups that have long been silent. Call it every few seconds
 * while it returns true, which it does while a root is open.
 */
bool processes__age(struct processes *processes);

/* ---- Processes ---- */

/* Whether no process has that pid now. A zombie still has its own. */
bool process__has_ended(pid_t pid);

int processes__each_pid(struct processes *processes, pid_visitor visit, void *context);
int processes__each_thread(struct processes *processes, pid_t pid, pid_visitor visit,
			   void *context);

/* Returns the id of the oldest thread that is not exiting: the pid, while the main thread runs. */
pid_t processes__running_thread(struct processes *processes, pid_t pid);

/* Whether the process that began at that time, on CLOCK_BOOTTIME, is gone or has lost its pid. */
bool processes__has_ended(struct processes *processes, pid_t pid, uint64_t start_time);

/* Executable mappings only, in order of address. */
int processes__each_mapping(struct processes *processes, pid_t pid, mapping_visitor visit,
			    void *context);

int processes__info(struct processes *processes, pid_t pid, struct process_info *out);

/* The path of the process's program, inside its root and without " (deleted)". */
int processes__executable(struct processes *processes, pid_t pid, char *path, size_t size);

/*
 * Opens /proc/PID/name read-only, such as "exe", "cmdline" or "map_files/400000-401000". Returns
 * the descriptor. Regular files only.
 */
int processes__open(struct processes *processes, pid_t pid, const char *name);

/* The same for a directory, such as "fd" or "cwd". */
int processes__open_directory(struct processes *processes, pid_t pid, const char *name);

/* The caller drops *out with root__unref(). It is NULL when the process shares our own root. */
int processes__root(struct processes *processes, pid_t pid, struct root **out);

/* ---- Workloads ---- */

/* The cgroup v1 controller that tells workloads apart here, such as "pids"; NULL on pure v2. */
const char *processes__v1_controller(const struct processes *processes);

/* Whether the cgroup matches a target. With no cgroup, container or pod target, none does. */
enum cgroup_verdict processes__add_cgroup(struct processes *processes,
					  const struct cgroup_record *record);

/* Asks again. An undecided cgroup is ignored after half a minute, and an unknown one at once. */
enum cgroup_verdict processes__cgroup_verdict(struct processes *processes, uint64_t token);

/* For the end of a run: names each container and pod target that nothing has matched. */
void processes__warn_of_unseen_targets(const struct processes *processes);

/* -ENOENT, and all of *out empty, for a token that was never added or has been forgotten. */
int processes__workload(struct processes *processes, uint64_t token, struct workload *out);

/*
 * A cgroup that nobody has asked about for some minutes is forgotten. The kernel has to be told, so
 * that it sends the record again: `forget` is called from processes__age() with its token.
 */
void processes__on_forget(struct processes *processes,
			  void (*forget)(uint64_t token, void *context), void *context);
