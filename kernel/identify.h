/* Lets user space learn the key and id of a file that it has mapped, from the code that walks use.
 */
#pragma once

#include "kernel/targets/targets.h"
#include "kernel/walk/walker.h"

struct identity identity;

#ifdef BASELINE

#define PROG_TEST_RUN 10
#define SMALLEST_KERNEL_STACK 0x4000
#define LARGEST_KERNEL_STACK 0x10000
#define FRED_PADDING 16

/* Whether these are the registers of the system call that runs `identify`. */
INLINE bool identify__try_registers(struct task_struct *task, struct walker *walker, __u32 end)
{
	registers_offset = end - bpf_core_type_size(struct pt_regs);
	return !bpf_probe_read_kernel(&walker->registers, sizeof(walker->registers),
				      task__registers(task)) &&
	       registers__are_of_syscall(&walker->registers, SYSCALL_BPF, PROG_TEST_RUN);
}

/* A task's registers are at the top of its kernel stack, whose size is not in the BTF. */
INLINE bool identify__find_registers(struct task_struct *task, struct walker *walker)
{
	for (__u32 size = SMALLEST_KERNEL_STACK; size <= LARGEST_KERNEL_STACK; size *= 2)
		if (identify__try_registers(task, walker, size) ||
		    identify__try_registers(task, walker, size - FRED_PADDING))
			return true;
	return false;
}

/* The first call also finds what compat/ needs. NULL if that fails. */
INLINE struct vma_search *identify__search(struct task_struct *task)
{
	__u32 zero = 0;
	struct walker *walker = bpf_map_lookup_elem(&all_walkers, &zero);

	if (!walker || (!first_walker_address && !identify__find_registers(task, walker)))
		return NULL;
	first_walker_address = pointer__address(walker);
	return &walker->search;
}

#else

INLINE struct vma_search *identify__search(struct task_struct *task __attribute__((unused)))
{
	static struct vma_search search;

	return &search;
}

#endif

/* The first run comes before any other program is attached. */
INLINE void identify__surroundings(struct task_struct *task)
{
	own_level = FIELD(FIELD(task, thread_pid), level);
	own_namespace = task__pid_at_level(task, own_level).namespace;
	if (HAS_CGROUPS && settings.v1_controller)
		cgroups__find_v1_controller(task);
}

/* Run by BPF_PROG_TEST_RUN, on one of the caller's addresses; 0 is the vDSO. Returns a reason. */
SEC("raw_tp")
int identify(const __u64 *address)
{
	struct task_struct *task = task__current();
	struct file_key key = VDSO_KEY;
	struct vma_search *search = identify__search(task);
	const struct file_entry *entry;

	if (!search)
		return REASON_UNREADABLE_STACK;
	if (!own_namespace)
		identify__surroundings(task);
	if (*address) {
		enum reason reason;

		search->mm = (__u64)FIELD(task, mm);
		reason = vma__find(search, *address);
		if (reason != REASON_NONE || !search->file)
			return reason ? reason : REASON_NO_MAPPING;
		key = search->key;
	}
	entry = file__find_or_add(&key);
	if (!entry)
		return REASON_MEMORY_LIMIT;
	identity.key = key;
	identity.id = entry->id;
	return REASON_NONE;
}
