#include "user/symbols/kallsyms.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"
#include "user/symbols/range_index.h"

#define STALE_AFTER (60 * SECOND)

struct kallsyms {
	struct range_index index;
	VECTOR(char) names;
	uint64_t core_start, core_end;
	uint64_t read_at;
};

struct kallsyms *kallsyms__new(void)
{
	return calloc(1, sizeof(struct kallsyms));
}

void kallsyms__free(struct kallsyms *kallsyms)
{
	if (!kallsyms)
		return;
	vector__free(&kallsyms->index.ranges);
	vector__free(&kallsyms->names);
	free(kallsyms);
}

static int add_line(struct kallsyms *kallsyms, char *line)
{
	char *name;
	uint64_t address = strtoull(line, &name, 16);
	size_t offset = kallsyms->names.count;

	if (!address || strlen(name) < 4 || !strchr("tTwW", name[1]))
		return 0;
	name += 3;
	name[strcspn(name, "\t\n")] = '\0';
	if (!strcmp(name, "_stext"))
		kallsyms->core_start = address;
	else if (!strcmp(name, "_etext"))
		kallsyms->core_end = address;
	return vector__append(&kallsyms->names, name, strlen(name) + 1)
		       ?: range_index__add(&kallsyms->index, address, 0, offset);
}

static void read_symbols(struct kallsyms *kallsyms)
{
	FILE *file = fopen("/proc/kallsyms", "re");
	char line[1024];

	kallsyms->read_at = clock__monotonic();
	if (!file)
		return;
	kallsyms->index.ranges.count = kallsyms->names.count = 0;
	while (fgets(line, sizeof(line), file) && !add_line(kallsyms, line))
		;
	fclose(file);
	range_index__sort(&kallsyms->index);
}

bool kallsyms__is_hidden(struct kallsyms *kallsyms)
{
	if (!kallsyms->read_at) {
		read_symbols(kallsyms);
		if (!kallsyms->index.ranges.count)
			log_warn("kernel frames are shown as [kernel]: /proc/kallsyms hides their "
				 "addresses, for want of CAP_SYSLOG or with "
				 "kernel.kptr_restrict=2.");
	}
	return !kallsyms->index.ranges.count;
}

const char *kallsyms__name(struct kallsyms *kallsyms, uint64_t address)
{
	const struct range *range;

	if (kallsyms__is_hidden(kallsyms))
		return NULL;
	if ((address < kallsyms->core_start || address >= kallsyms->core_end) &&
	    clock__monotonic() - kallsyms->read_at > STALE_AFTER)
		read_symbols(kallsyms);
	range = range_index__before(&kallsyms->index, address);
	return range ? kallsyms->names.items + range->value : NULL;
}

size_t kallsyms__memory(const struct kallsyms *kallsyms)
{
	return vector__bytes(&kallsyms->index.ranges) + vector__bytes(&kallsyms->names);
}
