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

static void reset_iterator(struct remote_iterator *iterator, uint32_t pid, bool by_any_thread)
{
	if (iterator->fd >= 0)
		close(iterator->fd);
	*iterator = (struct remote_iterator){ pid, -1, by_any_thread };
}

void remote__close(struct remote *remote)
{
	for (size_t i = 0; i < REMOTE_ITERATORS; i++)
		reset_iterator(&remote->iterators[i], 0, false);
}

void remote__forget(struct remote *remote, uint32_t pid)
{
	for (size_t i = 0; i < REMOTE_ITERATORS; i++)
		if (remote->iterators[i].pid == pid)
			reset_iterator(&remote->iterators[i], 0, false);
}

static void bring_iterator_first(struct remote_iterator *iterators, uint32_t pid)
{
	struct remote_iterator found;
	size_t at = 0;

	while (at + 1 < REMOTE_ITERATORS && iterators[at].pid != pid)
		at++;
	found = iterators[at];
	if (found.pid != pid)
		reset_iterator(&found, pid, false);
	memmove(iterators + 1, iterators, at * sizeof(found));
	iterators[0] = found;
}

void remote__select(struct remote *remote, const struct process_key *key)
{
	bring_iterator_first(remote->iterators, key->pid);
	remote->key = *key;
	remote->own_tid = remote->own_tid ?: (uint32_t)gettid();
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

/* The iterator goes with the errand, which may never come back. */
static ssize_t read_in_errand(struct remote *remote, size_t size)
{
	int fd = remote->iterators[0].fd;
	struct slow_read slow = { fd, size };

	remote->iterators[0].fd = -1;
	return run_errand(remote, (struct errand){ .run = read_slowly,
						   .data = &slow,
						   .size = sizeof(slow),
						   .output = &remote->answer,
						   .own_fd = &fd });
}

static ssize_t read_in_haste(struct remote *remote, const struct memory_reply *reply)
{
	size_t size;
	char unused;

	if (read(remote->iterators[0].fd, &unused, 1) >= 0)
		return 0;
	if (errno != EAGAIN)
		return -errno;
	size = sizeof(reply->head) + MIN(reply->size, MOST_MEMORY_PER_READ);
	memcpy(&remote->answer, reply, size);
	return (ssize_t)size;
}

/* Returns the size of the answer, or 0 if no thread has given one. */
static ssize_t ask_once(struct remote *remote, const struct memory_request *request)
{
	const struct memory_reply *reply = programs__ask_for_memory(remote->programs, request);
	struct remote_iterator *iterator = &remote->iterators[0];

	if (iterator->fd < 0)
		iterator->fd = programs__open_reader(remote->programs, (pid_t)remote->key.pid,
						     iterator->by_any_thread);
	if (iterator->fd < 0)
		return iterator->fd;
	if (request->hasty_tid)
		return read_in_haste(remote, reply);
	return read_in_errand(remote, sizeof(remote->answer.head) + request->size);
}

/* Returns how many bytes follow the answer's head. A process may outlive any of its threads. */
static ssize_t ask_iterator(struct remote *remote, const struct memory_request *request)
{
	ssize_t got = ask_once(remote, request);

	if (!got) {
		reset_iterator(&remote->iterators[0], remote->key.pid, true);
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
	struct remote *remote = context;
	struct memory_request request = { address, (uint32_t)MIN(size, MOST_MEMORY_PER_READ),
					  remote->own_tid };
	const struct memory_answer *head = &remote->answer.head;
	ssize_t got = ask(remote, &request);

	if (got >= 0 && head->would_wait) {
		request.hasty_tid = 0;
		got = ask(remote, &request);
	}
	if (got < 0)
		return got;
	if (head->start_time != remote->key.start_time ||
	    head->exec_count != remote->key.exec_count) {
		/* The iterator may stand on a thread's id that another process has now. */
		reset_iterator(&remote->iterators[0], remote->key.pid, false);
		return -ESRCH;
	}
	memcpy(out, remote->answer.bytes, (size_t)got);
	return got ?: -EFAULT;
}

int remote__find_key(struct remote *remote, pid_t pid, struct process_key *out)
{
	ssize_t got;

	remote__select(remote, &(struct process_key){ .pid = (uint32_t)pid });
	got = ask(remote, &(struct memory_request){ .hasty_tid = remote->own_tid });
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
	for (size_t i = 0; i < REMOTE_ITERATORS; i++)
		remote->iterators[i].fd = -1;
}
