#include "user/doctor/doctor.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/log_queue.h"
#include "user/bpf/shortfalls.h"
#include "user/doctor/process_check.h"
#include "user/doctor/report.h"
#include "user/doctor/trial.h"
#include "user/host/host.h"
#include "user/processes/processes.h"
#include "user/session/budget.h"

#define REPORT_VERSION 1
#define DOWNLOAD_TIMEOUT (20 * SECOND)
#define LOG_PREFIX "ebpfprof: "

static void add_check(json_t *report, const char *name, enum host_verdict verdict,
		      const char *detail, const char *cure)
{
	static const char *const statuses[] = {
		[HOST_OK] = "ok",
		[HOST_LIMITED] = "limited",
		[HOST_UNFIT] = "failed",
	};
	json_t *check = json_pack("{s:s, s:s}", "name", name, "status", statuses[verdict]);

	report__set(check, "detail", detail);
	report__set(check, "cure", cure);
	json_array_append_new(json_object_get(report, "checks"), check);
	if (verdict == HOST_UNFIT)
		json_object_set_new(report, "can_profile", json_false());
}

static void add_finding(const struct host_finding *finding, void *report)
{
	add_check(report, finding->name, finding->verdict, finding->detail, finding->cure);
}

/* The probe logs the cause and the cure of a failure, and they belong in the report. */
static int probe_quietly(char *said, size_t size)
{
	int log = memfd_create("log", MFD_CLOEXEC);
	int saved = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	ssize_t length;
	bool caught;
	int err;

	log_queue__flush();
	caught = log >= 0 && saved >= 0 && !log__enabled(LOG_LEVEL_DEBUG) &&
		 dup2(log, STDERR_FILENO) >= 0;
	err = trial__run();
	length = caught ? pread(log, said, size - 1, 0) : 0;
	said[length > 0 ? length : 0] = '\0';
	if (caught)
		dup2(saved, STDERR_FILENO);
	if (saved >= 0)
		close(saved);
	if (log >= 0)
		close(log);
	return err;
}

/* Cuts a message after its first line, the cause, and returns the rest, the cure, as one line. */
static char *split_message(char *message)
{
	size_t length = strcspn(message, "\n");
	char *cure = message + length + (message[length] != '\0');

	message[length - (length && message[length - 1] == '.')] = '\0';
	for (char *newline; (newline = strchr(cure, '\n'));)
		*newline = newline[1] ? ' ' : '\0';
	return cure;
}

static bool can_profile(const json_t *report)
{
	return json_is_true(json_object_get(report, "can_profile"));
}

static void check_features(json_t *report)
{
	char missing[SHORTFALLS_SIZE], detail[SHORTFALLS_SIZE + 32];

	if (!shortfalls__list(~0U, true, missing)) {
		add_check(report, "kernel features", HOST_OK, "nothing is missing", NULL);
		return;
	}
	snprintf(detail, sizeof(detail), "this kernel gives no %s", missing);
	add_check(report, "kernel features", HOST_LIMITED, detail,
		  "Boot Linux 6.1 or later, or RHEL 9.4's kernel, if you need them.");
}

static void check_host(const struct doctor_config *config, json_t *report)
{
	struct host_needs needs = { .allow_unsafe_kernel = config->allow_unsafe_kernel };
	char said[2048], *cause = said, *cure;
	int err;

	host__each_finding(&needs, add_finding, report);
	/* A run would not go further either, and on some kernels it is not safe to. */
	if (!can_profile(report))
		return;
	check_features(report);
	err = probe_quietly(said, sizeof(said));
	if (!err) {
		add_check(report, "sampling", HOST_OK,
			  "loaded the BPF programs, attached them and took a sample", NULL);
		return;
	}
	/* Warnings may come before the error. */
	for (char *next = said; (next = strstr(next, LOG_PREFIX)); cause = next)
		next += strlen(LOG_PREFIX);
	cure = split_message(cause);
	add_check(report, "sampling", HOST_UNFIT, cause[0] ? cause : strerror(-err), cure);
}

static int check_processes(const struct doctor_config *config, json_t *reports)
{
	struct file_check_config files = {
		.debug_dirs = config->debug_dirs,
		.download_deadline = clock__monotonic() + DOWNLOAD_TIMEOUT,
		/* What a run gives to one file's debug data. */
		.memory_limit = budget__divide(host__default_memory_limit()).symbols / 2,
	};
	struct processes *processes;
	int err;

	if (!config->pid_count)
		return 0;
	err = processes__new(NULL, &processes);
	if (err)
		return err;
	files.debuginfod = debuginfod__new();
	for (size_t i = 0; i < config->pid_count && !err; i++)
		err = process_check__run(&files, processes, config->pids[i], reports);
	debuginfod__free(files.debuginfod);
	processes__free(processes);
	return err;
}

static void write_report(const json_t *report, bool json, FILE *out)
{
	if (json) {
		json_dumpf(report, out, JSON_INDENT(2) | JSON_REAL_PRECISION(4));
		fputc('\n', out);
	} else {
		report__write_text(report, out);
	}
}

int doctor__run(const struct doctor_config *config, FILE *out)
{
	json_t *report = json_pack("{s:i, s:b, s:[], s:[]}", "version", REPORT_VERSION,
				   "can_profile", true, "checks", "processes");
	int err = check_processes(config, json_object_get(report, "processes"));

	if (!err) {
		check_host(config, report);
		write_report(report, config->json, out);
	}
	if (!err && !can_profile(report))
		err = -EPERM;
	json_decref(report);
	return err;
}
