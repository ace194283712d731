/* Real processes, in real namespaces. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/clock.h"
#include "base/macros.h"
#include "user/processes/mappings.h"
#include "user/processes/processes.h"
#include "user/processes/root_table.h"
#include "user/processes/stream.h"

#define ODD_NAME "/a b\nc"
#define HOUR (3600 * SECOND)

static struct proc proc;

/* Returns once `prepare` has succeeded in a child, which then waits to be ended. */
static pid_t start(bool (*prepare)(void))
{
	bool ready = false;
	int ends[2];
	pid_t pid;

	assert_int_equal(pipe(ends), 0);
	pid = fork();
	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		ready = prepare();
		if (write(ends[1], &ready, 1) == 1)
			pause();
		_exit(1);
	}
	close(ends[1]);
	assert_true(read(ends[0], &ready, 1) == 1 && ready);
	close(ends[0]);
	return pid;
}

static void end(pid_t pid)
{
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
}

/* Its /etc/passwd says "inside", and it maps a file that it has deleted. */
static bool enter_container(void)
{
	int passwd, code;

	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	    mount("tmpfs", "/mnt", "tmpfs", 0, NULL) || chroot("/mnt") || mkdir("/etc", 0755))
		return false;
	passwd = creat("/etc/passwd", 0644);
	code = open(ODD_NAME, O_CREAT | O_RDWR, 0755);
	return write(passwd, "inside", 6) == 6 && !symlink("/etc/passwd", "/absolute") &&
	       !symlink("../../../etc/passwd", "/relative") && !mkfifo("/fifo", 0644) &&
	       mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, code, 0x10000) != MAP_FAILED &&
	       !unlink(ODD_NAME);
}

static void assert_reads_inside(struct root *root, const char *path)
{
	char text[16];

	assert_int_equal(stream__text(root__open(root, path), text, sizeof(text)), 0);
	assert_string_equal(text, "inside");
}

static int count_name(char *name, void *count)
{
	*(int *)count += name[0] != '.';
	return 0;
}

static int open_descriptors(void)
{
	int count = 0;

	stream__each_name(root__open_directory(NULL, "/proc/self/fd"), count_name, &count);
	return count;
}

static void no_path_leads_out_of_a_root_or_opens_a_special_file(void **state)
{
	pid_t pid = start(enter_container);
	struct root *root, *again, *own;
	struct root_table *table;

	(void)state;
	assert_int_equal(root_table__new(&proc, &table), 0);
	assert_int_equal(root_table__get(table, pid, &root), 0);
	assert_true(!root_table__get(table, pid, &again) && again == root);
	assert_true(!root_table__get(table, getpid(), &own) && !own);
	assert_reads_inside(root, "/absolute");
	assert_reads_inside(root, "relative");
	assert_reads_inside(root, "/../../etc/passwd");
	assert_int_equal(root__open(root, "/fifo"), -EINVAL);
	assert_int_equal(root__open(root, "/etc"), -EINVAL);
	assert_int_equal(root__open(NULL, "/dev/null"), -EINVAL);
	assert_int_equal(root__open(NULL, "/proc/version"), -EINVAL);
	end(pid);
	root__unref(again);
	root_table__free(table);
	assert_int_equal(root__open(root, "/etc/passwd"), -ESTALE);
	root__unref(root);
}

static void a_root_outlives_its_process_for_a_while_and_is_then_let_go(void **state)
{
	pid_t pid = start(enter_container);
	int before = open_descriptors();
	struct root_table *table;
	struct root *root;

	(void)state;
	assert_int_equal(root_table__new(&proc, &table), 0);
	assert_int_equal(root_table__get(table, pid, &root), 0);
	assert_true(root_table__age(table, clock__monotonic()));
	assert_false(root_table__age(table, clock__monotonic() + HOUR));
	assert_int_equal(open_descriptors(), before);
	assert_reads_inside(root, "/etc/passwd");
	end(pid);
	assert_reads_inside(root, "/etc/passwd");
	root_table__age(table, clock__monotonic() + HOUR);
	assert_int_equal(open_descriptors(), before);
	assert_int_equal(root__open(root, "/etc/passwd"), -ESTALE);
	root__unref(root);
	root_table__free(table);
}

static void many_roots_share_a_few_descriptors(void **state)
{
	int before = open_descriptors();
	struct root_table *table;
	struct root *roots[24];
	struct rlimit files;
	pid_t pids[24];

	(void)state;
	getrlimit(RLIMIT_NOFILE, &files);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 64, files.rlim_max });
	assert_int_equal(root_table__new(&proc, &table), 0);
	setrlimit(RLIMIT_NOFILE, &files);
	for (size_t i = 0; i < ARRAY_SIZE(pids); i++) {
		pids[i] = start(enter_container);
		assert_int_equal(root_table__get(table, pids[i], &roots[i]), 0);
	}
	for (size_t i = 0; i < ARRAY_SIZE(pids); i++) {
		assert_reads_inside(roots[i], "/etc/passwd");
		assert_in_range(open_descriptors(), before, before + 8);
		root__unref(roots[i]);
		end(pids[i]);
	}
	root_table__free(table);
}

static int is_the_deleted_file(const struct process_mapping *mapping, void *context)
{
	(void)context;
	if (mapping->path[0] == '/' && !mapping->deleted)
		assert_true(mapping->outside_root);
	return !strcmp(mapping->path, ODD_NAME) && mapping->deleted && !mapping->outside_root &&
	       mapping->offset == 0x10000 && mapping->inode;
}

static void mappings_have_the_paths_that_their_process_sees(void **state)
{
	pid_t pid = start(enter_container);

	(void)state;
	assert_int_equal(mappings__each(&proc, pid, is_the_deleted_file, NULL), 1);
	end(pid);
	assert_int_equal(mappings__each(&proc, pid, is_the_deleted_file, NULL), -ESRCH);
}

static void *wait_for_ever(void *unused)
{
	pause();
	return unused;
}

static void exit_this_thread(int signal)
{
	syscall(SYS_exit, signal);
}

static bool add_thread(void)
{
	pthread_t thread;

	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = exit_this_thread }, NULL);
	prctl(PR_SET_NAME, "a) Z (b");
	return !pthread_create(&thread, NULL, wait_for_ever, NULL);
}

static int note_last(pid_t pid, void *last)
{
	*(pid_t *)last = pid;
	return 0;
}

static void a_process_whose_main_thread_has_exited_is_still_there(void **state)
{
	char path[PATH_MAX], own[PATH_MAX];
	pid_t pid = start(add_thread), thread = 0;
	struct process_info info;

	(void)state;
	tgkill(pid, pid, SIGUSR1);
	/* An exiting thread gives up its program first, and its root after that. */
	snprintf(path, sizeof(path), "/proc/%d/root", pid);
	while (!access(path, F_OK))
		usleep(1000);
	assert_int_equal(mappings__executable(&proc, pid, path, sizeof(path)), 0);
	assert_string_equal(path, realpath("/proc/self/exe", own));
	assert_int_equal(proc__each_thread(&proc, pid, note_last, &thread), 0);
	assert_int_not_equal(thread, pid);
	assert_int_equal(proc__info(&proc, thread, &info), 0);
	assert_true(info.pid == pid && info.parent == getpid() && info.forked && !info.zombie);
	assert_string_equal(info.name, "a) Z (b");
	assert_in_range(clock__read(CLOCK_BOOTTIME) - info.start_ns, 0, HOUR);
	end(pid);
}

static int add_bit(pid_t pid, void *bits)
{
	*(uint64_t *)bits |= (uint64_t)1 << MIN(pid, 63);
	return 0;
}

/* As process 1 of a new namespace, with the outer one's /proc. */
static bool sees_only_itself_and_a_nested_child(void)
{
	struct process_info info;
	struct proc inner;
	uint64_t pids = 0;

	if (unshare(CLONE_NEWPID))
		return false;
	if (!fork())
		pause();
	return !proc__init(&inner) && !proc__each_pid(&inner, add_bit, &pids) &&
	       pids == (1 << 1 | 1 << 2) && !proc__info(&inner, 2, &info) && info.pid == 2 &&
	       info.inner_pid == 1 && info.parent == 1 && !proc__info(&inner, 1, &info) &&
	       !info.parent && proc__info(&inner, 3, &info) == -ESRCH;
}

static bool checks_from_a_new_namespace(void)
{
	int status = -1;

	if (unshare(CLONE_NEWPID))
		return false;
	if (!fork())
		_exit(!sees_only_itself_and_a_nested_child());
	wait(&status);
	return !status;
}

static void pids_are_our_own_when_proc_is_an_outer_namespaces(void **state)
{
	(void)state;
	end(start(checks_from_a_new_namespace));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_path_leads_out_of_a_root_or_opens_a_special_file),
		cmocka_unit_test(a_root_outlives_its_process_for_a_while_and_is_then_let_go),
		cmocka_unit_test(many_roots_share_a_few_descriptors),
		cmocka_unit_test(mappings_have_the_paths_that_their_process_sees),
		cmocka_unit_test(a_process_whose_main_thread_has_exited_is_still_there),
		cmocka_unit_test(pids_are_our_own_when_proc_is_an_outer_namespaces),
	};

	return proc__init(&proc) || cmocka_run_group_tests(tests, NULL, NULL);
}
