#include "user/formats/cures.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "user/formats/quantity.h"

static const char *const cures[REASON_COUNT] = {
	[REASON_DEPTH_LIMIT] = "Raise --max-depth",
	[REASON_TABLE_PENDING] =
		"Profile for longer: this lasts some milliseconds after a file is first mapped",
	[REASON_FILE_UNREADABLE] =
		"Run ebpfprof with sudo, or with CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH",
	[REASON_MEMORY_LIMIT] = "Raise --memory-limit",
	[REASON_NO_UNWIND_INFO] =
		"`ebpfprof doctor -p PID` names the file, or the flag that it needs",
	[REASON_UNSUPPORTED_RULE] = "There is no setting for it; `ebpfprof doctor -p PID` checks "
				    "the process and its files",
	[REASON_NO_MAPPING] = "The stack is corrupt or a rule is wrong; `ebpfprof doctor -p PID` "
			      "checks the process's files",
	[REASON_MAPPING_BUSY] = "There is no setting for it; it passes when the process stops "
				"mapping and unmapping memory",
	[REASON_UNREADABLE_STACK] =
		"If it is frequent, see whether the process is being swapped out. Before Linux "
		"5.18, every thread that was already asleep has this mark",
	[REASON_BAD_FRAME] = "The stack is corrupt or a rule is wrong; `ebpfprof doctor -p PID` "
			     "checks the process's files",
	[REASON_TIME_BUDGET] = "Lower --frequency",
	[REASON_SPAWN_LIMIT] = "its innermost spawns are kept",
	[REASON_MISSING_FRAMES] = "`ebpfprof doctor -p PID` says what the process's runtime needs",
	[REASON_BACKEND_LIMIT] = "Raise the backend's max-depth with --upload-option",
};

static struct quantity limit_of(enum reason reason, const struct profile *profile)
{
	uint64_t period = profile->period[EVENT_CPU];
	struct quantity limit = {};

	if (reason == REASON_MEMORY_LIMIT && profile->memory_limit)
		return quantity__bytes(profile->memory_limit);
	if (reason == REASON_DEPTH_LIMIT && profile->max_depth)
		return quantity__count_of(profile->max_depth, "frame");
	if (reason == REASON_TIME_BUDGET && period)
		snprintf(limit.text, sizeof(limit.text), "%" PRIu64 " Hz",
			 (SECOND + period / 2) / period);
	return limit;
}

struct cure cure__of(enum reason reason, const struct profile *profile)
{
	struct quantity limit = limit_of(reason, profile);
	struct cure cure;

	if (reason == REASON_DEPTH_LIMIT && profile->max_depth >= MAX_USER_FRAMES)
		snprintf(cure.text, sizeof(cure.text),
			 "It was %s, which is its most: look for endless recursion.", limit.text);
	else
		snprintf(cure.text, sizeof(cure.text), "%s%s%s.", cures[reason],
			 limit.text[0] ? ", which was " : "", limit.text);
	return cure;
}
