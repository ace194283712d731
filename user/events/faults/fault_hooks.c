#include "user/events/faults/fault_hooks.h"

#include <bpf/libbpf.h>
#include <linux/perf_event.h>

#include "user/bpf/programs.h"
#include "user/collect/cpu_clocks.h"

int fault_hooks__open(struct fault_hooks *hooks, const struct programs *programs,
		      const char *at_start, const char *at_end)
{
	static const uint64_t counters[HOOK_COUNT] = {
		[HOOK_MINOR_END] = PERF_COUNT_SW_PAGE_FAULTS_MIN,
		[HOOK_MAJOR_END] = PERF_COUNT_SW_PAGE_FAULTS_MAJ,
		[HOOK_START] = PERF_COUNT_SW_PAGE_FAULTS,
	};

	for (int hook = 0; hook < (at_start ? HOOK_COUNT : HOOK_START); hook++) {
		int fd = bpf_program__fd(
			programs__find(programs, hook == HOOK_START ? at_start : at_end));
		int err = cpu_clocks__open_counter(fd, counters[hook], &hooks->clocks[hook]);

		err = err ?: cpu_clocks__start(hooks->clocks[hook]);
		if (err)
			return err;
	}
	return 0;
}

void fault_hooks__close(struct fault_hooks *hooks)
{
	for (int hook = HOOK_COUNT - 1; hook >= 0; hook--) {
		cpu_clocks__close(hooks->clocks[hook]);
		hooks->clocks[hook] = NULL;
	}
}

void fault_hooks__follow_hotplug(struct fault_hooks *hooks)
{
	for (int hook = 0; hook < HOOK_COUNT; hook++)
		if (hooks->clocks[hook])
			cpu_clocks__follow_hotplug(hooks->clocks[hook]);
}
