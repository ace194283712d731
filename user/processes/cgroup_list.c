#include "user/processes/cgroup_list.h"

#include <stdio.h>
#include <string.h>

/* `controllers` is a list such as "cpu,cpuacct", ended by a colon. */
static bool names_controller(const char *controllers, const char *controller)
{
	if (!controller)
		return *controllers == ':';
	for (;;) {
		size_t length = strcspn(controllers, ",:");

		if (length == strlen(controller) && !strncmp(controllers, controller, length))
			return true;
		if (controllers[length] != ',')
			return false;
		controllers += length + 1;
	}
}

bool cgroup_list__find(const char *list, const char *controller, char *path, size_t size)
{
	while (*list) {
		const char *end = strchrnul(list, '\n');
		const char *first = memchr(list, ':', (size_t)(end - list));
		const char *second =
			first ? memchr(first + 1, ':', (size_t)(end - first - 1)) : NULL;

		if (second && names_controller(first + 1, controller)) {
			snprintf(path, size, "%.*s", (int)(end - second - 1), second + 1);
			return true;
		}
		list = *end ? end + 1 : end;
	}
	return false;
}
