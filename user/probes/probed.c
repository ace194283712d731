#include "user/probes/probed.h"

#include <errno.h>

#include "base/clock.h"
#include "base/log.h"
#include "user/binaries/binaries.h"
#include "user/bpf/programs.h"
#include "user/probes/uprobes.h"
#include "user/processes/processes.h"

#define MAX_PLANS 65536
#define MAX_KNOWN_PROCESSES 16384
/* News of a process comes from each CPU's buffer in turn, so some of it follows its end. */
#define REMEMBERED_FOR (2 * SECOND)
/* The files that a new process maps in this time are part of its start. */
#define STARTING_TIME SECOND

typedef VECTOR(uint32_t) id_list;

struct probed_process {
	pid_t pid;
	uint64_t start_time; /* 0 if it had ended before we looked */
	uint64_t known_since, last_news;
	bool fork_is_known;
	unsigned int misses; /* a bit for each cause that it is counted under */
	id_list files;       /* those that need probes, whether or not it got them */
	bool has_probes;

	/* The probes are tied to the main thread, and after its end to `thread`, if not 0. */
	struct uprobes of_main, of_thread;
	bool main_has_ended;
	pid_t thread;
};

struct probed probed__new(struct programs *programs, struct binaries *binaries,
			  struct processes *processes, const struct probe_planner *planner,
			  void *context)
{
	return (struct probed){
		.programs = programs,
		.binaries = binaries,
		.system = processes,
		.planner = planner,
		.context = context,
		.plans = HASHMAP(uint32_t, struct probe_plan),
		.processes = HASHMAP(pid_t, struct probed_process),
	};
}

static void remove_probes(struct probed *probed, struct probed_process *process)
{
	uprobes__detach(&process->of_main);
	uprobes__detach(&process->of_thread);
	probed->probed_count -= process->has_probes;
	process->has_probes = false;
}

static void remove_process(struct probed *probed, struct probed_process *process)
{
	remove_probes(probed, process);
	vector__free(&process->files);
	hashmap__remove(&probed->processes, hashmap__key(&probed->processes, process));
}

void probed__free(struct probed *probed)
{
	hashmap__for_each(&probed->processes, struct probed_process, process)
		remove_process(probed, process);
	hashmap__for_each(&probed->plans, struct probe_plan, plan)
		probe_plan__free(plan);
	hashmap__free(&probed->processes);
	hashmap__free(&probed->plans);
}

static void forget_empty_plans(struct probed *probed)
{
	hashmap__for_each(&probed->plans, struct probe_plan, plan)
		if (!plan->calls.count)
			hashmap__remove(&probed->plans, hashmap__key(&probed->plans, plan));
}

static const struct probe_plan *find_plan(struct probed *probed, const struct symbol_file *file)
{
	bool added;
	uint32_t id = (uint32_t)file->id;
	struct probe_plan *plan;

	if (probed->plans.count >= MAX_PLANS)
		forget_empty_plans(probed);
	plan = hashmap__insert(&probed->plans, &id, &added);
	if (!plan || !added)
		return plan;
	if (probed->planner->plan(probed->context, id, file->mapped, plan))
		probe_plan__free(plan);
	if (probed->planner->review)
		probed->planner->review(probed->context, file->path, file->mapped, plan);
	return plan;
}

static void count_miss(struct probed *probed, struct probed_process *process, enum probe_miss cause)
{
	if (!(process->misses & 1U << cause))
		probed->misses[cause]++;
	process->misses |= 1U << cause;
}

bool probed__tidy(struct probed *probed)
{
	uint64_t now = clock__monotonic();

	hashmap__for_each(&probed->processes, struct probed_process, process) {
		bool is_old = process->last_news + REMEMBERED_FOR < now;

		if (!(process->has_probes || is_old) || !process__has_ended(process->pid))
			continue;
		if (process->has_probes) {
			remove_probes(probed, process);
			log_debug("process %d has ended, and its probes are gone", process->pid);
			return true;
		}
		remove_process(probed, process);
	}
	return false;
}

/* `is_born`: the news is of its fork, and a pid has only one of those for each process. */
static struct probed_process *find_process(struct probed *probed, pid_t pid, bool is_born)
{
	struct probed_process *process = hashmap__find(&probed->processes, &pid);
	struct process_info info;
	uint64_t start_time = processes__info(probed->system, pid, &info) ? 0 : info.start_ns;

	if (process && (start_time > process->start_time || (is_born && process->fork_is_known))) {
		remove_process(probed, process);
		process = NULL;
	}
	if (!process && probed->processes.count >= MAX_KNOWN_PROCESSES)
		probed__tidy(probed);
	if (!process && probed->processes.count < MAX_KNOWN_PROCESSES) {
		process = hashmap__insert(&probed->processes, &pid, NULL);
		if (process)
			*process = (struct probed_process){
				.pid = pid,
				.start_time = start_time,
				.known_since = probed->has_begun ? clock__monotonic() : 0,
				.thread = pid,
			};
	}
	if (!process) {
		probed->misses[MISS_OVERFLOW]++;
		return NULL;
	}
	process->fork_is_known |= is_born;
	process->last_news = clock__monotonic();
	return process;
}

static bool make_room(struct probed *probed)
{
	if (probed->probed_count < MAX_PROBED_PROCESSES || probed__tidy(probed))
		return true;
	if (!probed->warned_of_limit)
		log_warn("%s in only %d processes at a time.\n"
			 "Choose fewer targets to have them all.",
			 probed->planner->purpose, MAX_PROBED_PROCESSES);
	probed->warned_of_limit = true;
	return false;
}

static int attach_programs(struct probed *probed, struct uprobes *uprobes, pid_t task,
			   const struct symbol_file *file, const struct probe_plan *plan)
{
	const struct probe_planner *planner = probed->planner;
	int err = uprobes__attach(uprobes, programs__find(probed->programs, planner->call_program),
				  file->mapped, &plan->calls, task);

	probed->ever_attached |= uprobes->fds.count || uprobes->links.count;
	return err;
}

/* A multi-link takes only a main thread, but goes on running its program for the others. */
static int attach_to_thread(struct probed *probed, struct probed_process *process,
			    const struct symbol_file *file, const struct probe_plan *plan)
{
	if (!programs__use_multi_links())
		return attach_programs(probed, &process->of_thread, process->thread, file, plan);
	return uprobes__anchor(&process->of_thread, file->mapped, &plan->calls, process->thread);
}

static void report(struct probed *probed, struct probed_process *process,
		   const struct symbol_file *file, const struct probe_plan *plan, int err)
{
	log_debug("%zu probes in %s for process %d: %s", plan->calls.count, file->path,
		  process->pid, strerror(-err));
	if (!err || err == -ESRCH || process__has_ended(process->pid))
		return;
	count_miss(probed, process, MISS_REFUSED);
	if (probed->refusal)
		return;
	probed->refusal = err;
	probed->planner->explain(file->path, err, probed->ever_attached);
}

static void attach(struct probed *probed, struct probed_process *process,
		   const struct symbol_file *file, const struct probe_plan *plan)
{
	int err = 0;

	if (!process->main_has_ended || programs__use_multi_links())
		err = attach_programs(probed, &process->of_main, process->pid, file, plan);
	if (process->main_has_ended && process->thread)
		err = attach_to_thread(probed, process, file, plan) ?: err;
	report(probed, process, file, plan, err);
}

static void move_file(struct probed *probed, struct probed_process *process, uint32_t file_id)
{
	const struct probe_plan *plan = hashmap__find(&probed->plans, &file_id);
	struct symbol_file file;

	binaries__get_file(probed->binaries, file_id, &file);
	if (plan && file.mapped && process->main_has_ended)
		report(probed, process, &file, plan,
		       attach_to_thread(probed, process, &file, plan));
	else if (plan && file.mapped)
		attach(probed, process, &file, plan);
	binaries__put_file(&file);
}

/* Ties the probes to a thread that runs, since theirs has ended. */
static void move_probes(struct probed *probed, struct probed_process *process, pid_t thread)
{
	struct uprobes old;

	/* A thread that calls exec takes the pid, and is the main one from then on. */
	process->main_has_ended = thread != process->pid;
	process->thread = thread;
	if (!thread)
		return;
	count_miss(probed, process, MISS_MAIN_THREAD);
	if (probed->is_closing)
		return;
	/* Old probes may still run their program for it, and no call may count twice. */
	if (!process->main_has_ended) {
		uprobes__detach(&process->of_main);
		if (!programs__use_multi_links())
			uprobes__detach(&process->of_thread);
	}
	/* The rest go last, since removing is slower than adding. */
	old = process->of_thread;
	process->of_thread = (struct uprobes){};
	vector__for_each(&process->files, id)
		move_file(probed, process, *id);
	uprobes__detach(&old);
}

/* 0 if there is none, as for a moment while one of them calls exec. */
static pid_t find_thread(const struct probed *probed, const struct probed_process *process)
{
	pid_t thread = processes__running_thread(probed->system, process->pid);

	return thread > 0 ? thread : 0;
}

static void count_lateness(struct probed *probed, struct probed_process *process)
{
	/* The command was there from the start, whenever it first maps a file that needs probes. */
	bool is_command =
		(uint32_t)process->pid == programs__settings(probed->programs)->command_pid;

	if (!probed->has_begun)
		return;
	if (!is_command && process->known_since &&
	    process->known_since + STARTING_TIME > process->last_news)
		count_miss(probed, process, MISS_LATE_PROCESS);
	else
		count_miss(probed, process, MISS_LATE_FILE);
}

/* Whether a process that has had no probes yet gets them. If not, that is counted. */
static bool admit(struct probed *probed, struct probed_process *process)
{
	pid_t thread = processes__running_thread(probed->system, process->pid);

	if (process->misses & (1U << MISS_SHORT_PROCESS | 1U << MISS_PROCESS_LIMIT))
		return false;
	if (thread < 0) {
		count_miss(probed, process, thread == -ESRCH ? MISS_SHORT_PROCESS : MISS_REFUSED);
		return false;
	}
	if (!make_room(probed)) {
		count_miss(probed, process, MISS_PROCESS_LIMIT);
		return false;
	}
	process->thread = thread;
	process->main_has_ended = thread != process->pid;
	process->has_probes = true;
	probed->probed_count++;
	return true;
}

static bool has_file(const struct probed_process *process, uint32_t file_id)
{
	vector__for_each(&process->files, id)
		if (*id == file_id)
			return true;
	return false;
}

static void add_planned_file(struct probed *probed, struct probed_process *process,
			     const struct symbol_file *file, const struct probe_plan *plan)
{
	bool is_first = !process->files.count;

	if (process->has_probes && process->main_has_ended) {
		pid_t thread = find_thread(probed, process);

		if (thread != process->thread)
			move_probes(probed, process, thread);
	}
	if (has_file(process, (uint32_t)file->id) ||
	    vector__push(&process->files, (uint32_t)file->id) ||
	    (is_first && !admit(probed, process)))
		return;
	if (process->has_probes && !probed->is_closing)
		attach(probed, process, file, plan);
	if (process->misses &
	    (1U << MISS_SHORT_PROCESS | 1U << MISS_PROCESS_LIMIT | 1U << MISS_REFUSED))
		return;
	/* The kernel takes some milliseconds, and a short process may not have lasted. */
	if (is_first && processes__running_thread(probed->system, process->pid) == -ESRCH)
		count_miss(probed, process, MISS_SHORT_PROCESS);
	else
		count_lateness(probed, process);
}

void probed__add_file(struct probed *probed, pid_t pid, uint32_t file_id)
{
	const struct probe_plan *plan = NULL;
	struct probed_process *process = NULL;
	struct symbol_file file;

	binaries__get_file(probed->binaries, file_id, &file);
	if (file.mapped)
		plan = find_plan(probed, &file);
	if (plan && plan->calls.count)
		process = find_process(probed, pid, false);
	if (process)
		add_planned_file(probed, process, &file, plan);
	binaries__put_file(&file);
}

void probed__add_child(struct probed *probed, pid_t pid, pid_t parent)
{
	const struct probed_process *process;
	id_list files = {};

	if (!find_process(probed, pid, true))
		return;
	process = hashmap__find(&probed->processes, &parent);
	if (process && vector__append(&files, process->files.items, process->files.count))
		return;
	vector__for_each(&files, id)
		probed__add_file(probed, pid, *id);
	vector__free(&files);
}

void probed__end_thread(struct probed *probed, pid_t pid, pid_t tid)
{
	struct probed_process *process = hashmap__find(&probed->processes, &pid);
	pid_t thread;

	if (!process || !process->has_probes || (tid != process->thread && tid != pid))
		return;
	process = find_process(probed, pid, false);
	if (!process || !process->has_probes)
		return;
	thread = find_thread(probed, process);
	/* After an exec, the pid is another thread's. */
	if (thread != process->thread || thread == pid)
		move_probes(probed, process, thread);
}
