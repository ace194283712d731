/* What a call of mmap or mremap does to the area that the kernel has found for it. */
#pragma once

#include "kernel/events/memory/touch.h"

#define PROT_NONE 0x0
#define PROT_WRITE 0x2
#define MAP_SHARED 0x1
#define MAP_ANONYMOUS 0x20
#define MAP_LOCKED 0x2000
#define MAP_POPULATE 0x8000
#define MAP_HUGETLB 0x40000

#ifdef __TARGET_ARCH_arm64
#define SYSCALL_MMAP 222
#define SYSCALL_MREMAP 216
#else
#define SYSCALL_MMAP 9
#define SYSCALL_MREMAP 25
#endif

struct system_call {
	__u64 number, arguments[5];
};

INLINE struct system_call registers__system_call(const struct registers *registers)
{
#ifdef __TARGET_ARCH_arm64
	return (struct system_call){ registers->syscall,
				     { registers->orig_x0, registers->x[1], registers->x[2],
				       registers->x[3], registers->x[4] } };
#else
	return (struct system_call){ registers->orig_ax,
				     { registers->di, registers->si, registers->dx, registers->r10,
				       registers->r8 } };
#endif
}

INLINE enum memory_kind mmap__memory_kind(const struct system_call *call, struct task_struct *task)
{
	__u64 flags = call->arguments[3], fd = (__u32)call->arguments[4];
	__u64 table =
		READ_FIELD(struct files_struct, READ_FIELD(struct task_struct, task, files), fdt);

	if (flags & MAP_HUGETLB)
		return MEMORY_HUGETLB;
	if (flags & MAP_ANONYMOUS)
		return flags & MAP_SHARED ? MEMORY_SHARED : MEMORY_ANONYMOUS;
	if (fd >= READ_FIELD(struct fdtable, table, max_fds))
		return MEMORY_FILE;
	return file__memory_kind(kernel__word(READ_FIELD(struct fdtable, table, fd) + 8 * fd),
				 !(flags & MAP_SHARED) && (call->arguments[2] & PROT_WRITE));
}

INLINE __u64 whole_pages(__u64 bytes)
{
	__u64 page = 1ULL << settings.page_shift;

	return (bytes + page - 1) & -page;
}

INLINE bool range__may_have_sample(__u64 start, __u64 end, __u64 seed)
{
	__u64 first = start >> BLOCK_SHIFT;

	return end - start > BLOCK_BYTES ||
	       block__sampled_address(first, seed) - start < end - start ||
	       block__sampled_address(first + 1, seed) - start < end - start;
}

/* To align a mapping for huge pages, the kernel looks for one huge page more than it needs. */
INLINE __u64 area__start(__u64 found, __u64 found_size, __u64 size)
{
	__u64 huge = 1ULL << (settings.page_shift + BITS_PER_LEVEL);

	if (found_size < size + huge)
		return found;
	/* On recent kernels, an area that is aligned already gives up its start. */
	return bpf_core_field_exists(struct vm_unmapped_area_info, start_gap)
		       ? (found + huge) & -huge
		       : (found + huge - 1) & -huge;
}

INLINE void mremap__announce(const struct system_call *call, const struct space *space, __u64 found,
			     __u64 found_size)
{
	struct space_record record = {
		RECORD_OF_EVENT,
		EVENT_RSS,
		.change = SPACE_MOVED,
		.space = space->id,
		.start = call->arguments[0],
		.end = call->arguments[0] + whole_pages(call->arguments[1]),
		.detail = area__start(found, found_size, whole_pages(call->arguments[2])),
	};

	space__send(&record, sizeof(record));
}

INLINE void mmap__announce(const struct touch *range)
{
	struct space_record record = { RECORD_OF_EVENT,        EVENT_RSS,
				       .change = SPACE_MAPPED, .space = range->space,
				       .start = range->start,  .end = range->end };

	space__send(&record, sizeof(record));
}

/* Returns as touch__stage, or 0 unless the call populates the area. */
VERIFIED_ONCE int area__stage(__u64 found, __u64 found_size)
{
	struct task_struct *task = task__current();
	struct space *space = space__of(task, READ_FIELD(struct task_struct, task, mm));
	struct walker *walker = rss_walkers__get(WALKER_OF_AREAS);
	struct touch touch = { .blocks = ALL_BLOCKS };
	struct system_call call;
	enum memory_kind kind;

	if (!space || !walker || !task__has_user_stack(task))
		return 0;
	bpf_probe_read_kernel(&walker->registers, sizeof(walker->registers), task__registers(task));
	if (!registers__are_64_bit(&walker->registers))
		return 0;
	call = registers__system_call(&walker->registers);
	if (call.number == SYSCALL_MREMAP && space->has_touches)
		mremap__announce(&call, space, found, found_size);
	touch.space = space->id;
	touch.start = area__start(found, found_size, whole_pages(call.arguments[1]));
	touch.end = touch.start + whole_pages(call.arguments[1]);
	if (call.number != SYSCALL_MMAP ||
	    !range__may_have_sample(touch.start, touch.end, touch.space))
		return 0;
	if (!(call.arguments[3] & (MAP_POPULATE | MAP_LOCKED)) || call.arguments[2] == PROT_NONE) {
		if (space->has_touches)
			mmap__announce(&touch);
		return 0;
	}
	kind = mmap__memory_kind(&call, task);
	touch.is_written = kind == MEMORY_ANONYMOUS;
	return touch__stage(&touch, walker, space, kind);
}
