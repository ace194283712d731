/* The ways in which a target's calls can go by without a probe. */
#pragma once

enum probe_miss {
	MISS_SHORT_PROCESS, /* it ended before its probes were set */
	MISS_LATE_PROCESS,  /* it began during the run, and ran for a moment without them */
	MISS_LATE_FILE,     /* the same of a file that it mapped later, by dlopen or exec */
	MISS_MAIN_THREAD,   /* its main thread ended, and the probes had to move to another */
	MISS_PROCESS_LIMIT,
	MISS_REFUSED,  /* by the kernel */
	MISS_OVERFLOW, /* news of processes came faster than it was read. This counts no process */
	MISS_COUNT,
};

/* Each call in a probed process asks the probes of all the others whether it is theirs. */
#define MAX_PROBED_PROCESSES 256
