/* Reads another process's memory for user space, with no more privilege than a walk needs. */
#pragma once

#include "kernel/abi/sites.h"
#include "kernel/targets/targets.h"

#define ENOENT 2
#define EBUSY 16

/* An iterator's read then fails with EAGAIN, and the next read visits the same task. */
#define VISIT_AGAIN 1

struct memory_request memory_request;
struct memory_reply memory_reply;

struct memory_copy {
	struct seq_file *out;
	struct task_struct *task;
	__u64 address, end;
	bool may_fault_slowly;
};

static long memory__check_mapping(struct task_struct *task __attribute__((unused)),
				  struct vm_area_struct *mapping, struct memory_copy *copy)
{
	/* Reading a device's registers may act on it. */
	if (mapping->vm_flags & (VM_IO | VM_PFNMAP))
		copy->end = copy->address;
	else if (mapping->vm_end < copy->end)
		copy->end = mapping->vm_end;
	copy->may_fault_slowly = mapping->vm_file || (mapping->vm_flags & VM_USERFAULTFD);
	return 0;
}

static long memory__copy_chunk(__u32 turn __attribute__((unused)), struct memory_copy *copy)
{
	__u64 size = MEMORY_CHUNK - copy->address % MEMORY_CHUNK, left = copy->end - copy->address;
	char bytes[MEMORY_CHUNK] = {};

	size = size < left ? size : left;
	barrier_var(size);
	if (!size || size > MEMORY_CHUNK ||
	    bpf_copy_from_user_task(bytes, size, (void *)copy->address, copy->task, 0))
		return true;
	copy->address += size;
	return bpf_seq_write(copy->out, bytes, size) != 0;
}

static long memory__copy_page(__u32 turn __attribute__((unused)), struct memory_copy *copy)
{
	__u64 size = MEMORY_PAGE - copy->address % MEMORY_PAGE, left = copy->end - copy->address;
	__u64 done = memory_reply.size;

	size = size < left ? size : left;
	barrier_var(size);
	if (!size || size > MEMORY_PAGE || done >= MOST_MEMORY_PER_READ ||
	    bpf_copy_from_user_task(memory_reply.bytes + done, size, (void *)copy->address,
				    copy->task, 0))
		return true;
	copy->address += size;
	memory_reply.size = done + size;
	return false;
}

/* It is run on one thread, or on those of one process until one of them has an address space. */
SEC("iter.s/task")
int read_memory(struct bpf_iter__task *context)
{
	struct memory_request request = memory_request;
	struct task_struct *task = context->task;
	struct memory_copy copy = { context->meta->seq, task, request.address,
				    request.address + request.size, false };
	struct memory_answer answer = {};
	long err = -ENOENT;

	if (!task || !task->mm || context->meta->seq->count)
		return 0;
	answer.start_time = task->group_leader->start_boottime;
	answer.exec_count = task->self_exec_id;
	if (request.size)
		err = bpf_find_vma(task, request.address, memory__check_mapping, &copy, 0);
	/* A copy from below a stack would make that stack grow. */
	if (err == -ENOENT)
		copy.end = copy.address;
	/* A new iterator costs several times what a copy does, so this one is kept. */
	if (request.hasty_tid && request.hasty_tid == task__tid(task__current())) {
		answer.would_wait = err == -EBUSY || copy.may_fault_slowly;
		memory_reply.head = answer;
		memory_reply.size = 0;
		if (!answer.would_wait)
			bpf_loop(MOST_MEMORY_PER_READ / MEMORY_PAGE + 1, memory__copy_page, &copy,
				 0);
		return VISIT_AGAIN;
	}
	bpf_seq_write(context->meta->seq, &answer, sizeof(answer));
	bpf_loop(MOST_MEMORY_PER_READ / MEMORY_CHUNK + 1, memory__copy_chunk, &copy, 0);
	return 0;
}
