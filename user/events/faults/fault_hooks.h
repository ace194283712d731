/* Runs programs at the start and at the end of each page fault of the machine. */
#pragma once

struct cpu_clocks;
struct programs;

/* The ends come first, so that no start is seen without its end. */
enum fault_hook {
	HOOK_MINOR_END,
	HOOK_MAJOR_END,
	HOOK_START,
	HOOK_COUNT,
};

struct fault_hooks {
	struct cpu_clocks *clocks[HOOK_COUNT];
};

/* at_start may be NULL. Logs why it fails. They must be closed even then. */
int fault_hooks__open(struct fault_hooks *hooks, const struct programs *programs,
		      const char *at_start, const char *at_end);

/* It may be called again. */
void fault_hooks__close(struct fault_hooks *hooks);

void fault_hooks__follow_hotplug(struct fault_hooks *hooks);
