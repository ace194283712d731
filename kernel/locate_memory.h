/*
 * For a kernel that cannot run `read_memory`. User space then calls process_vm_readv, and this
 * tells it which program the pid stands for, which thread to name, and how far it may read.
 */
#pragma once

#include "kernel/abi/sites.h"
#include "kernel/identify.h"

/* A pid has 22 bits, and a node has at least 16 slots. */
#define XARRAY_MOST_LEVELS 6
#define XARRAY_TAG_MASK 3
#define XARRAY_NODE_TAG 2
#define MOST_THREADS_TRIED 8

struct memory_location memory_location;

/* The `struct pid` with this number in our namespace. It takes no lock, so check the result. */
INLINE __u64 pid__find(__u64 number)
{
	__u64 entry = READ_FIELD(struct pid_namespace, own_namespace, idr.idr_rt.xa_head);
	__u64 last_slot = bpf_core_field_size(struct xa_node, slots) / 8 - 1;

	for (int i = 0; i < XARRAY_MOST_LEVELS && (entry & XARRAY_TAG_MASK) == XARRAY_NODE_TAG;
	     i++) {
		__u64 node = entry - XARRAY_NODE_TAG;
		__u64 slot = number >> (READ_FIELD(struct xa_node, node, shift) & 63) & last_slot;

		entry = kernel__word(node + bpf_core_field_offset(struct xa_node, slots) +
				     8 * slot);
	}
	return entry;
}

/* The first thread of the process, or 0. */
INLINE __u64 process__find(__u32 pid)
{
	/* Of either list, the first is that of threads' ids. */
	__u64 link = kernel__word(pid__find(pid) + bpf_core_field_offset(struct pid, tasks));
	__u64 task = link - bpf_core_field_offset(struct task_struct, pid_links);
	struct numbered_pid found = task__pid_at_level((struct task_struct *)task, own_level);

	if (!link || found.number != pid || found.namespace != own_namespace)
		return 0;
	return READ_FIELD(struct task_struct, task, group_leader);
}

/* A process may outlive its first thread. Returns one that has an address space, or 0. */
INLINE __u64 process__live_thread(__u64 leader)
{
	__u64 task = leader;

	for (int i = 0; i < MOST_THREADS_TRIED; i++) {
		if (READ_FIELD(struct task_struct, task, group_leader) != leader)
			break;
		if (READ_FIELD(struct task_struct, task, mm))
			return task;
		task = READ_FIELD(struct task_struct, task, thread_node.next) -
		       bpf_core_field_offset(struct task_struct, thread_node);
	}
	return 0;
}

/* Run by BPF_PROG_TEST_RUN with a pid and an address, never beside `identify`. Returns a reason. */
SEC("raw_tp")
int locate_memory(const __u64 *arguments)
{
	struct vma_search *search = identify__search(task__current());
	__u64 leader = process__find(arguments[0]), address = arguments[1];
	__u64 task = leader ? process__live_thread(leader) : 0;
	enum reason reason;

	memory_location = (struct memory_location){};
	if (!search || !task)
		return REASON_NO_MAPPING;
	memory_location.tid = task__pid_at_level((struct task_struct *)task, own_level).number;
	memory_location.start_time = READ_FIELD(struct task_struct, leader, start_boottime);
	memory_location.exec_count = READ_FIELD(struct task_struct, task, self_exec_id);
	if (!address)
		return REASON_NONE;
	search->mm = READ_FIELD(struct task_struct, task, mm);
	reason = vma__find(search, address);
	if (reason == REASON_NONE)
		memory_location.size = search->end - address;
	return reason;
}
