#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "user/host/host.h"

struct capabilities {
	struct __user_cap_header_struct header;
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
};

static struct capabilities current_capabilities(void)
{
	struct capabilities ours = { .header.version = _LINUX_CAPABILITY_VERSION_3 };

	syscall(SYS_capget, &ours.header, ours.sets);
	return ours;
}

void host__raise_capabilities(void)
{
	struct capabilities ours = current_capabilities();

	for (int i = 0; i < _LINUX_CAPABILITY_U32S_3; i++)
		ours.sets[i].effective = ours.sets[i].permitted;
	syscall(SYS_capset, &ours.header, ours.sets);
}

bool host__has_capability(int capability)
{
	return current_capabilities().sets[CAP_TO_INDEX(capability)].effective &
	       CAP_TO_MASK(capability);
}
