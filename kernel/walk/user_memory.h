/*
 * Reads the memory of the task that is being walked. Another task's can be read only by a helper
 * that sleeps and takes the task itself, which no function of the walk may. So such a read looks
 * in a few copied pages, and otherwise fails and asks for one; sleepers.h then tries again.
 */
#pragma once

#include "kernel/compat/task.h"

/* A read is all or nothing, so none should cross what may be the end of a page. */
#define SMALLEST_PAGE 4096
#define REMOTE_PAGES 16

struct remote_memory {
	bool missed;
	__u64 missing_page;
	__u32 count; /* of the pages that were ever copied */
	struct {
		__u64 address;
		bool readable;
	} pages[REMOTE_PAGES];
	char bytes[REMOTE_PAGES][SMALLEST_PAGE];
};

/* One iterator runs at a time. */
static struct remote_memory remote_memory;

/* Returns where the copy of the address is in remote_memory.bytes, or -1. */
VERIFIED_ONCE int remote__find(__u64 address, __u32 size)
{
	__u64 in_page = address % SMALLEST_PAGE;

	if (in_page + size > SMALLEST_PAGE)
		return -1;
	for (__u32 i = 0; i < REMOTE_PAGES && i < remote_memory.count; i++)
		if (remote_memory.pages[i].address == address - in_page)
			return remote_memory.pages[i].readable ? (int)(i * SMALLEST_PAGE + in_page)
							       : -1;
	/* Later addresses may come from the zeros that the first miss left. */
	if (!remote_memory.missed)
		remote_memory.missing_page = address - in_page;
	remote_memory.missed = true;
	return -1;
}

INLINE void remote__copy_missing_page(struct task_struct *task)
{
	__u32 slot = remote_memory.count++ % REMOTE_PAGES;

	remote_memory.missed = false;
	remote_memory.pages[slot].address = remote_memory.missing_page;
	remote_memory.pages[slot].readable =
		!bpf_copy_from_user_task(remote_memory.bytes[slot], SMALLEST_PAGE,
					 (void *)remote_memory.missing_page, task, 0);
}

/* A failed read leaves zeros. */
INLINE long user__read(bool remote, void *to, __u32 size, __u64 address)
{
	if (WALKS_SLEEPERS && unlikely(remote)) {
		int at = remote__find(address, size);

		return bpf_probe_read_kernel(to, size,
					     at < 0 ? NULL
						    : (char *)remote_memory.bytes +
							      at % sizeof(remote_memory.bytes));
	}
	return bpf_probe_read_user(to, size, (void *)address);
}

#define OBJECT_ROOM 512

/* To the verifier, each half of a read may take OBJECT_ROOM. */
struct object_room {
	__u8 bytes[2 * OBJECT_ROOM];
};

/* A read of another task's memory, which may cross the end of a page. */
VERIFIED_ONCE int remote__read_object(struct object_room *to, __u64 size, __u64 address)
{
	__u64 left = SMALLEST_PAGE - address % SMALLEST_PAGE;
	__u64 first = size < left ? size : left, second = size - first;

	if (!to)
		return false;
	barrier_var(first);
	barrier_var(second);
	first %= OBJECT_ROOM;
	second %= OBJECT_ROOM;
	return !(user__read(true, to->bytes, first, address) |
		 (second ? user__read(true, to->bytes + first, second, address + first) : 0));
}

/* Copies less than OBJECT_ROOM bytes into the walker. A failure leaves zeros. */
INLINE bool user__read_object(bool remote, __u8 *to, __u64 size, __u64 address)
{
	barrier_var(size);
	size %= OBJECT_ROOM;
	if (WALKS_SLEEPERS && unlikely(remote))
		return remote__read_object((struct object_room *)to, size, address);
	return !bpf_probe_read_user(to, size, (void *)address);
}
