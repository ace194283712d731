#include "user/runtimes/sites/remote.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/errand.h"
#include "base/log.h"
#include "base/macros.h"
#include "user/bpf/programs.h"

/* No file system has such a number. */
#define MEMORY_GROUP(pid) (UINT64_MAX - (pid))
#define MOST_DIRECT_TRIES 8

struct slow_read {
	int fd;
	size_t size;
};

struct direct_read {
	pid_t tid;
	struct iovec source;
};

void remote__close(struct remote *remote)
{
	if (remote->link >= 0)
		close(remote->link);
	remote->link = -1;
	remote->by_any_thread = false;
}

void remote__select(struct remote *remote, const struct process_key *key)
{
	if (key->pid != remote->key.pid)
		remote__close(remote);
	remote->key = *key;
}

static long read_slowly(void *data)
{
	struct slow_read *slow = data;
	ssize_t got = read(slow->fd, slow + 1, slow->size);

	return got < 0 ? -errno : got;
}

static long run_errand(const struct remote *remote, struct errand errand)
{
	struct errand_subject subject = { MEMORY_GROUP(remote->key.pid), remote->key.start_time,
					  "" };

	snprintf(subject.name, sizeof(subject.name), "the memory of process %u", remote->key.pid);
	errand.subject = &subject;
	return errand__run(&errand);
}

/* Takes the descriptor. */
static ssize_t read_in_errand(struct remote *remote, int fd, size_t size)
{
	struct slow_read slow = { fd, size };

	return run_errand(remote, (struct errand){ .run = read_slowly,
						   .data = &slow,
						   .size = sizeof(slow),
						   .output = &remote->answer,
						   .own_fd = &fd });
}

/* Returns the size of the answer, or 0 if no thread has given one. */
static ssize_t ask_once(struct remote *remote, const struct memory_request *request)
{
	size_t size = sizeof(remote->answer.head) + request->size;
	ssize_t got;
	int fd;

	if (remote->link < 0)
		remote->link = programs__link_reader(remote->programs, (pid_t)remote->key.pid,
						     remote->by_any_thread);
	fd = remote->link < 0 ? remote->link
			      : programs__ask_for_memory(remote->programs, remote->link, request);
	if (fd < 0)
		return fd;
	if (request->may_wait)
		return read_in_errand(remote, fd, size);
	got = read(fd, &remote->answer, size);
	got = got < 0 ? -errno : got;
	close(fd);
	return got;
}

/* Returns how many bytes follow the answer's head. A process may outlive its first thread. */
static ssize_t ask_iterator(struct remote *remote, const struct memory_request *request)
{
	ssize_t got = ask_once(remote, request);

	if (!got && !remote->by_any_thread) {
		remote__close(remote);
		remote->by_any_thread = true;
		got = ask_once(remote, request);
	}
	if (got < (ssize_t)sizeof(remote->answer.head))
		return got < 0 ? got : -ESRCH;
	return got - (ssize_t)sizeof(remote->answer.head);
}

static long read_directly(void *data)
{
	struct direct_read *direct = data;
	struct iovec destination = { direct + 1, direct->source.iov_len };
	ssize_t got = process_vm_readv(direct->tid, &destination, 1, &direct->source, 1, 0);

	return got < 0 && errno != EFAULT ? -errno : MAX(got, 0);
}

/*
 * The same answer from process_vm_readv, which refuses a device's registers by itself but would
 * make a stack grow. Nothing tells whether it will wait, so it is always an errand. -EBUSY: the
 * mappings or the threads have changed meanwhile.
 */
static ssize_t ask_directly(struct remote *remote, const struct memory_request *request)
{
	pid_t pid = (pid_t)remote->key.pid;
	struct memory_location before, after;
	struct direct_read direct;
	ssize_t got = programs__locate_memory(remote->programs, pid, request->address, &before);

	remote->answer.head = (struct memory_answer){ before.start_time, before.exec_count, false };
	if (got || !before.size || before.start_time != remote->key.start_time ||
	    before.exec_count != remote->key.exec_count)
		return got;
	direct = (struct direct_read){
		(pid_t)before.tid, { (void *)request->address, MIN(request->size, before.size) }
	};
	got = run_errand(remote, (struct errand){ .run = read_directly,
						  .data = &direct,
						  .size = sizeof(direct),
						  .output = remote->answer.bytes });
	if (programs__locate_memory(remote->programs, pid, 0, &after) ||
	    after.start_time != before.start_time || after.exec_count != before.exec_count)
		return -ESRCH;
	return after.tid == before.tid ? got : -EBUSY;
}

static ssize_t ask(struct remote *remote, const struct memory_request *request)
{
	ssize_t got = -EBUSY;

	if (programs__read_by_iterator())
		return ask_iterator(remote, request);
	for (int i = 0; i < MOST_DIRECT_TRIES && got == -EBUSY; i++)
		got = ask_directly(remote, request);
	if (got == -EPERM && !remote->was_refused)
		log_warn("the code of process %u has no names, since we may not read its memory.\n"
			 "On this kernel that takes CAP_SYS_PTRACE, and kernel.yama.ptrace_scope "
			 "below 3.",
			 remote->key.pid);
	remote->was_refused |= got == -EPERM;
	return got == -EBUSY ? 0 : got;
}

static ssize_t read_memory(void *context, uint64_t address, void *out, size_t size)
{
	struct memory_request request = { address, (uint32_t)MIN(size, MOST_MEMORY_PER_READ),
					  false };
	struct remote *remote = context;
	const struct memory_answer *head = &remote->answer.head;
	ssize_t got = ask(remote, &request);

	if (got >= 0 && head->would_wait) {
		request.may_wait = true;
		got = ask(remote, &request);
	}
	if (got < 0)
		return got;
	if (head->start_time != remote->key.start_time ||
	    head->exec_count != remote->key.exec_count)
		return -ESRCH;
	memcpy(out, remote->answer.bytes, (size_t)got);
	return got ?: -EFAULT;
}

int remote__find_key(struct remote *remote, pid_t pid, struct process_key *out)
{
	ssize_t got;

	remote__select(remote, &(struct process_key){ .pid = (uint32_t)pid });
	got = ask(remote, &(struct memory_request){});
	if (got < 0)
		return (int)got;
	remote->key.start_time = remote->answer.head.start_time;
	remote->key.exec_count = remote->answer.head.exec_count;
	*out = remote->key;
	return 0;
}

void remote__init(struct remote *remote, struct programs *programs)
{
	remote->memory.read = read_memory;
	remote->memory.context = remote;
	remote->programs = programs;
	remote->link = -1;
}
