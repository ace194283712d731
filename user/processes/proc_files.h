/* The parsers of /proc/PID/status and stat. Each takes over a descriptor or a negative errno. */
#pragma once

#include "user/processes/process_info.h"

#define MAX_PID_LEVELS 33

/* One id for each PID namespace, from that of /proc down to the task's own. */
struct id_list {
	pid_t ids[MAX_PID_LEVELS];
	int count;
};

struct proc_status {
	struct id_list process, thread;
	pid_t parent;
	uid_t uid; /* effective; -1, which is nobody's, if the file does not say */
	gid_t gid;
};

/* Also reads a pidfd's fdinfo, which has only `thread`. After success, that is not empty. */
int proc_files__read_status(int fd, struct proc_status *status);

/* Sets the name, the start and the three flags. */
int proc_files__read_stat(int fd, struct process_info *out);

/* From a thread's stat: whether it has neither begun to exit nor been told to. */
bool proc_files__is_running(int fd);
