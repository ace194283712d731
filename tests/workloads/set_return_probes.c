/*
 * usage: set_return_probes PID FUNCTION...
 * Stands for another tool: has the kernel replace the return addresses of some of libc's functions
 * in a process, for as long as it runs.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <err.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct perf_event_attr probe = { .size = sizeof(probe), .config = 1 };
	FILE *type = fopen("/sys/bus/event_source/devices/uprobe/type", "r");

	if (!type || fscanf(type, "%u", &probe.type) != 1)
		errx(1, "the kernel has no uprobes");
	for (int i = 2; i < argc; i++) {
		Dl_info found;

		if (!dladdr(dlsym(RTLD_DEFAULT, argv[i]), &found))
			errx(1, "there is no %s", argv[i]);
		probe.uprobe_path = (uintptr_t)found.dli_fname;
		probe.probe_offset = (uintptr_t)found.dli_saddr - (uintptr_t)found.dli_fbase;
		if (syscall(SYS_perf_event_open, &probe, atoi(argv[1]), -1, -1, 0) < 0)
			err(1, "cannot probe %s", argv[i]);
	}
	puts("probing");
	fflush(stdout);
	return pause();
}
