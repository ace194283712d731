/* The text of /proc/PID/cgroup. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The cgroup's path under a v1 controller or, for NULL, in the v2 hierarchy. */
bool cgroup_list__find(const char *list, const char *controller, char *path, size_t size);
