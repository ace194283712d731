/* The events. Each row has a folder in user/events/, and most have a file in kernel/events/. */
#pragma once

/* inuse has no samples of its own: it is the allocations that were not freed. */
#define FOR_EACH_EVENT(X) \
	X(CPU, cpu)       \
	X(OFFCPU, offcpu) \
	X(ALLOC, alloc)   \
	X(INUSE, inuse)   \
	X(RSS, rss)       \
	X(FAULTS, faults)

enum event {
#define X(code, name) EVENT_##code,
	FOR_EACH_EVENT(X)
#undef X
	EVENT_COUNT,
};

/* A set of events is an unsigned int with these bits. */
#define EVENT_BIT(event) (1U << (event))
