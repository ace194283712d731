#include "user/bpf/shortfalls.h"

#include <linux/capability.h>
#include <stdio.h>
#include <string.h>

#include "user/bpf/programs.h"
#include "user/host/host.h"

static void add(char *list, const char *item)
{
	size_t used = strlen(list);

	snprintf(list + used, SHORTFALLS_SIZE - used, "%s%s", used ? ", and no " : "", item);
}

bool shortfalls__list(unsigned int events, bool reads_runtimes, char out[SHORTFALLS_SIZE])
{
	out[0] = '\0';
	if (events & EVENT_BIT(EVENT_OFFCPU) && !programs__walk_sleepers())
		add(out, "user stacks of threads that are already asleep");
	if (reads_runtimes && !programs__read_by_iterator() &&
	    !host__has_capability(CAP_SYS_PTRACE))
		add(out, "Java, Node.js or Julia frames of processes that we may not trace, for "
			 "want of CAP_SYS_PTRACE");
	return out[0];
}
