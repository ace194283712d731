/* What a cgroup's names say about the processes in it. */
#pragma once

#include "user/processes/processes.h"

#define CONTAINER_ID_LENGTH 64
#define POD_UID_LENGTH 36

struct membership {
	struct workload workload;
	char pod_uid[POD_UID_LENGTH + 1];
};

/* Fills in the container id, pod uid and unit. */
void membership__from_cgroup(const struct cgroup_record *record, struct membership *out);

/* Whether it is in a pod, or in a container, that has no name yet. */
bool membership__lacks_pod(const struct membership *membership);
bool membership__lacks_container(const struct membership *membership);

/* Sets workload->name from its other fields. */
void workload__choose_name(struct workload *workload);
