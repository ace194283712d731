#include "user/bpf/programs.h"

#include <assert.h>
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/log.h"
#include "base/macros.h"
#include "kernel/abi/direct_map.h"
#include "user/bpf/direct_map.h"
#include "user/bpf/features.h"
#include "user/bpf/locked_memory.h"
#include "user/bpf/map_size.h"
#include "user/bpf/object.h"
#include "user/bpf/staged_program.h"
#include "user/bpf/used_maps.h"
#include "user/host/host.h"

/* The analyzer assumes that a function of a system header frees nothing. */
/* NOLINTNEXTLINE(readability-redundant-declaration) */
void bpf_object__destroy_skeleton(struct bpf_object_skeleton *s);
#include "kernel/profiler.skel.h"

/* The skeleton knows a variable's type, but its place only in the newest object. */
#define FOR_EACH_VARIABLE(X) \
	X(sampling);         \
	X(table_reuses);     \
	X(entries_version);  \
	X(identity);         \
	X(interpreters);     \
	X(code_epoch);       \
	X(sent_code);        \
	X(memory_request);   \
	X(memory_reply);     \
	X(memory_location)
#define VARIABLE(programs, name) (*(programs)->variables.name)

struct variables {
#define X(name) __typeof__(((struct profiler_bpf__bss *)0)->name) *(name)
	FOR_EACH_VARIABLE(X);
#undef X
};

/* The inode of the first PID namespace, the same on every kernel. */
#define FIRST_PID_NAMESPACE 0xeffffffcU

/* Each CPU holds on to so many free entries of an LRU map. */
#define LRU_ENTRIES_PER_CPU 128

#define LEAST_LIMIT_FOR_STAGING (128 * MIB)

struct programs {
	struct profiler_bpf *skeleton;
	struct variables variables;
	struct object_section constants;
	struct program_settings *settings;
	struct pid_sets *pid_sets; /* NULL when everything is a target */
	const struct bpf_program *at_ticks;
	struct staged_program *staged; /* or NULL */
	uint64_t memory_limit, peak_rate;
	int types_fd; /* until the load */
	uint32_t cpu_count;
	size_t least_for_others;
	pthread_mutex_t identify_lock;
};

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	char *text;
	int size;

	if (level == LIBBPF_DEBUG || !log__enabled(LOG_LEVEL_DEBUG))
		return 0;
	size = vasprintf(&text, format, arguments);
	if (size < 0)
		return size;
	log__print(text, (size_t)size);
	free(text);
	return size;
}

static bool has_filter(const struct program_settings *settings)
{
	return settings->by_pid || settings->by_cgroup || settings->name_count;
}

bool programs__see_whole_host(void)
{
	struct stat status;

	return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino == FIRST_PID_NAMESPACE;
}

static void fill_settings(struct program_settings *settings, const struct programs_config *config)
{
	*settings = (struct program_settings){
		.name_count = (uint32_t)MIN(config->name_count, MAX_TARGET_NAMES),
		.command_pid = (uint32_t)config->command_pid,
		.max_depth = config->max_depth,
		.page_shift = (uint32_t)__builtin_ctzl((unsigned long)sysconf(_SC_PAGESIZE)),
		.key_seed = hash__bytes(config, sizeof(config->events)),
		.reads_runtimes = config->reads_runtimes,
		.finds_wakers = config->finds_wakers,
		.events = config->events,
		.by_pid = config->by_pid,
		.by_cgroup = config->by_cgroup,
		.nested = !programs__see_whole_host(),
	};
	if (config->v1_controller)
		memcpy(&settings->v1_controller, config->v1_controller,
		       strnlen(config->v1_controller, sizeof(settings->v1_controller)));
	for (uint32_t i = 0; i < settings->name_count; i++)
		memcpy(settings->names[i], config->names[i],
		       strnlen(config->names[i], COMM_SIZE - 1));
}

bool programs__use_multi_links(void)
{
	return features__has(FEATURE_MULTI_UPROBES);
}

bool programs__walk_sleepers(void)
{
	return features__has(FEATURE_SLEEPABLE_ITERATORS);
}

bool programs__read_by_iterator(void)
{
	return programs__walk_sleepers() && features__has(FEATURE_ONE_TASK_ITERATORS);
}

struct program_settings *programs__settings(const struct programs *programs)
{
	return programs->settings;
}

uint32_t programs__cpu_count(const struct programs *programs)
{
	return programs->cpu_count;
}

struct bpf_program *programs__find(const struct programs *programs, const char *program)
{
	struct bpf_program *found =
		bpf_object__find_program_by_name(programs->skeleton->obj, program);

	assert(found);
	return found;
}

static struct bpf_map *find_map(const struct programs *programs, const char *map)
{
	struct bpf_map *found = bpf_object__find_map_by_name(programs->skeleton->obj, map);

	assert(found);
	return found;
}

int programs__map_fd(const struct programs *programs, const char *map)
{
	return bpf_map__fd(find_map(programs, map));
}

uint32_t programs__map_capacity(const struct programs *programs, const char *map)
{
	return bpf_map__max_entries(find_map(programs, map));
}

void programs__enable(struct programs *programs, const char *program)
{
	bpf_program__set_autoload(programs__find(programs, program), true);
}

void programs__enable_uprobe(struct programs *programs, const char *program)
{
	programs__enable(programs, program);
	programs__settings(programs)->sets_uprobes = true;
	programs__settings(programs)->cookies_in_paths = !features__has(FEATURE_COOKIES);
	if (programs__use_multi_links())
		bpf_program__set_expected_attach_type(programs__find(programs, program),
						      ATTACH_UPROBE_MULTI);
}

void programs__enable_at_ticks(struct programs *programs, const char *program)
{
	programs__enable(programs, program);
	programs->at_ticks = programs__find(programs, program);
	if (programs->staged)
		staged_program__adopt(programs->staged, programs->skeleton->obj,
				      programs->at_ticks);
}

void programs__size_hash(struct programs *programs, const char *map, uint64_t entries)
{
	bpf_map__set_max_entries(find_map(programs, map), (uint32_t)entries);
	bpf_map__set_autocreate(find_map(programs, map), true);
}

void programs__size_lru(struct programs *programs, const char *map, uint64_t entries)
{
	programs__size_hash(programs, map, entries + LRU_ENTRIES_PER_CPU * programs->cpu_count);
}

/* Adds the room for frames. */
static uint32_t grow_walkers(struct programs *programs, const char *map, uint32_t bare_size)
{
	uint32_t words = MAX_STACK_WORDS(programs->settings->max_depth) + FRAMES_PER_RUN;
	uint32_t size = bare_size + words * (uint32_t)sizeof(uint64_t);

	bpf_map__set_value_size(find_map(programs, map), size);
	return size;
}

void programs__size_walkers(struct programs *programs, const char *map, uint32_t count)
{
	if (object__is_baseline()) {
		uint32_t *first = object_section__variable(&programs->constants, map);

		*first = programs__map_capacity(programs, ALL_WALKERS);
		programs__size_hash(programs, ALL_WALKERS, *first + count);
	} else {
		grow_walkers(programs, map, bpf_map__value_size(find_map(programs, map)));
		programs__size_hash(programs, map, count);
	}
}

static void fit_to_old_kernel(struct programs *programs)
{
	struct bpf_map *cgroups = programs->skeleton->maps.cgroups;

	if (object__is_baseline()) {
		uint32_t *size = object_section__variable(&programs->constants, "walker_size");

		*size = grow_walkers(programs, ALL_WALKERS, *size);
		programs__size_hash(programs, ALL_WALKERS, 1);
	}
	if (!features__has(FEATURE_MAP_ALLOCATOR))
		bpf_map__set_map_flags(cgroups, bpf_map__map_flags(cgroups) & ~BPF_F_NO_PREALLOC);
}

void programs__expect_rate(struct programs *programs, uint64_t samples_per_second)
{
	programs->peak_rate = MAX(programs->peak_rate, samples_per_second);
}

/* A ring's size is a power of two. */
static uint32_t size_ring(struct bpf_map *ring, uint64_t most)
{
	uint32_t size = 1U << (63 - __builtin_clzll(most));

	bpf_map__set_max_entries(ring, size);
	return size;
}

/* The ring of samples holds an eighth of a second of the deepest stacks from every CPU. */
static void size_ring_of_samples(struct programs *programs)
{
	uint64_t limit = programs->memory_limit;
	uint64_t spare = limit - MIN(programs->least_for_others + programs__bytes(programs), limit);
	uint64_t online = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
	uint64_t frames = programs__settings(programs)->max_depth + MAX_KERNEL_FRAMES;
	uint64_t wanted = online * programs->peak_rate * frames * sizeof(uint64_t) / 8;

	wanted = CLAMP(MIN(wanted, MIN(limit / 8, spare / 2)), 512 * KIB, 256 * MIB);
	programs__settings(programs)->wakeup_bytes =
		size_ring(programs->skeleton->maps.samples, wanted) / 8;
}

static void size_shared_maps(struct programs *programs)
{
	struct profiler_bpf *skeleton = programs->skeleton;

	size_ring(skeleton->maps.notices,
		  CLAMP(16 * KIB * programs->cpu_count, 256 * KIB, 4 * MIB));
	programs__size_hash(programs, "files",
			    CLAMP(programs->memory_limit / (32 * KIB), 1024, 16384));
	if (programs__settings(programs)->reads_runtimes)
		size_ring(skeleton->maps.new_sites,
			  CLAMP(32 * KIB * programs->cpu_count, 256 * KIB, 2 * MIB));
	else
		size_ring(skeleton->maps.new_sites, (uint64_t)sysconf(_SC_PAGESIZE));
	programs__size_lru(programs, "processes", 512);
	if (!has_filter(programs__settings(programs)))
		bpf_map__set_value_size(skeleton->maps.pid_sets, sizeof(uint64_t));
	size_ring_of_samples(programs);
}

static bool reads_directly(const struct programs *programs)
{
	return programs->settings->reads_runtimes && (programs->settings->events & DIRECT_EVENTS) &&
	       object__can_read_directly();
}

static void choose_shared_parts(struct programs *programs)
{
	const struct program_settings *settings = programs__settings(programs);
	struct profiler_bpf *skeleton = programs->skeleton;
	struct bpf_program *program;
	struct bpf_map *map;

	bpf_object__for_each_program(program, skeleton->obj)
		bpf_program__set_autoload(program, program == skeleton->progs.identify);
	bpf_program__set_autoload(programs__read_by_iterator() ? skeleton->progs.read_memory
							       : skeleton->progs.locate_memory,
				  settings->reads_runtimes);
	bpf_program__set_autoload(skeleton->progs.try_direct_map, reads_directly(programs));
	bpf_program__set_autoload(skeleton->progs.follow_fork, has_filter(settings));
	bpf_program__set_autoload(skeleton->progs.follow_exec, has_filter(settings));
	bpf_program__set_autoload(skeleton->progs.match_running,
				  settings->by_cgroup || settings->name_count);
	/* A map is created if it is given a size, or if a program names it. */
	bpf_object__for_each_map(map, skeleton->obj)
		bpf_map__set_autocreate(map, bpf_map__is_internal(map));
}

static void create_if_map(const char *name, void *object)
{
	struct bpf_map *map = bpf_object__find_map_by_name(object, name);

	if (!map)
		return;
	bpf_map__set_autocreate(map, true);
	if (!bpf_map__max_entries(map))
		bpf_map__set_max_entries(map, 1);
}

static int open_object(struct programs *programs)
{
	struct profiler_bpf *skeleton = programs->skeleton = calloc(1, sizeof(*skeleton));
	int err = skeleton ? profiler_bpf__create_skeleton(skeleton) : -ENOMEM;
	struct object_section variables;

	if (err)
		return err;
	err = object__open(skeleton->skeleton, &programs->types_fd);
	if (err)
		return err;
	variables = object__section(skeleton->obj, ".bss", skeleton->bss);
#define X(name) programs->variables.name = object_section__variable(&variables, #name)
	FOR_EACH_VARIABLE(X);
#undef X
	programs->constants = object__section(skeleton->obj, ".rodata", skeleton->rodata);
	programs->settings = object_section__variable(&programs->constants, "settings");
	return 0;
}

/* Use VARIABLE. */
#pragma GCC poison bss rodata

/* Other events' programs have every step anyway. A late load needs memory beside all else. */
static bool should_stage(const struct programs_config *config)
{
	return config->defers_runtimes && config->events == EVENT_BIT(EVENT_CPU) &&
	       !config->spawn_sites && config->memory_limit >= LEAST_LIMIT_FOR_STAGING &&
	       object__can_be_staged();
}

int programs__open(const struct programs_config *config, struct programs **out)
{
	struct programs *programs = calloc(1, sizeof(*programs));
	int cpus, err;

	if (!programs)
		return -ENOMEM;
	libbpf_set_print(print_libbpf);
	programs->types_fd = -1;
	pthread_mutex_init(&programs->identify_lock, NULL);
	cpus = libbpf_num_possible_cpus();
	err = MIN(cpus, 0);
	if (!err && should_stage(config))
		err = staged_program__new(&programs->staged);
	if (!err)
		err = open_object(programs);
	if (err) {
		host__explain(HOST_STAGE_BPF_LOAD, err);
		programs__free(programs);
		return err;
	}
	programs->cpu_count = (uint32_t)cpus;
	programs->memory_limit = config->memory_limit;
	programs->least_for_others = config->least_for_others;
	fill_settings(programs__settings(programs), config);
	choose_shared_parts(programs);
	fit_to_old_kernel(programs);
	*out = programs;
	return 0;
}

/* We read the kernel's own structures: see that they lead from an address to the right file. */
static int prove_mapping_lookup(struct programs *programs)
{
	int fd = memfd_create("ebpfprof", MFD_CLOEXEC);
	struct identity identity;
	struct stat status;
	void *address;
	int err;

	if (fd < 0 || ftruncate(fd, 12345) || fstat(fd, &status) ||
	    (address = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0)) == MAP_FAILED) {
		err = -errno;
		log_error("cannot map a file for the start-up check: %s.", strerror(-err));
		goto close_file;
	}
	err = programs__identify(programs, address, &identity);
	if (!err)
		bpf_map_delete_elem(bpf_map__fd(programs->skeleton->maps.files), &identity.key);
	if (err || identity.key.inode != status.st_ino ||
	    identity.key.size != (__u64)status.st_size) {
		log_error(
			"this kernel keeps a process's mappings in a way that ebpfprof cannot read."
			"\nUse a newer ebpfprof, or a kernel that its manual lists as tested.");
		err = -ENOTSUP;
	}
	munmap(address, 1);
close_file:
	if (fd >= 0)
		close(fd);
	return err;
}

static int start_following(struct programs *programs)
{
	struct profiler_bpf *skeleton = programs->skeleton;
	void *sets = mmap(NULL, sizeof(struct pid_sets), PROT_READ | PROT_WRITE, MAP_SHARED,
			  bpf_map__fd(skeleton->maps.pid_sets), 0);
	int err;

	if (sets != MAP_FAILED) {
		programs->pid_sets = sets;
		skeleton->links.follow_fork = bpf_program__attach(skeleton->progs.follow_fork);
	}
	if (skeleton->links.follow_fork)
		skeleton->links.follow_exec = bpf_program__attach(skeleton->progs.follow_exec);
	if (skeleton->links.follow_exec)
		return 0;
	err = -errno;
	host__explain(HOST_STAGE_BPF_ATTACH, err);
	return err;
}

int programs__load(struct programs *programs)
{
	const struct profiler_bpf *skeleton = programs->skeleton;
	int err = used_maps__visit(skeleton->obj, skeleton->skeleton->data, create_if_map,
				   skeleton->obj);

	if (err)
		return log__cannot_start("to profile", err);
	size_shared_maps(programs);
	locked_memory__raise_limit();
	err = object__load(programs->skeleton->skeleton, programs->types_fd);
	close(programs->types_fd);
	programs->types_fd = -1;
	if (err) {
		if (!locked_memory__explain(err))
			host__explain(HOST_STAGE_BPF_LOAD, err);
		return err;
	}
	/* Without it, reads are only slower. */
	if (reads_directly(programs))
		direct_map__locate(skeleton->progs.try_direct_map, false);
	err = prove_mapping_lookup(programs);
	return err || !has_filter(programs__settings(programs)) ? err : start_following(programs);
}

void programs__expect_runtimes(struct programs *programs, unsigned int runtimes)
{
	if (programs->staged && programs->settings->reads_runtimes)
		staged_program__expect(programs->staged, runtimes);
}

int programs__complete(struct programs *programs)
{
	int err = programs->staged ? staged_program__load_first(programs->staged) : 0;

	if (err)
		host__explain(HOST_STAGE_BPF_LOAD, err);
	return err;
}

int programs__add_runtime(struct programs *programs, enum runtime_id runtime)
{
	return programs->staged ? staged_program__add(programs->staged, RUNTIME_BIT(runtime)) : 0;
}

void programs__free(struct programs *programs)
{
	if (!programs)
		return;
	if (programs->pid_sets)
		munmap(programs->pid_sets, sizeof(struct pid_sets));
	if (programs->types_fd >= 0)
		close(programs->types_fd);
	profiler_bpf__destroy(programs->skeleton);
	staged_program__free(programs->staged);
	free(programs);
}

int programs__tick_fd(const struct programs *programs)
{
	return programs->at_ticks ? bpf_program__fd(programs->at_ticks) : -1;
}

void programs__set_sampling(struct programs *programs, bool sampling)
{
	VARIABLE(programs, sampling) = sampling;
}

void programs__note_table_reuse(struct programs *programs)
{
	__atomic_fetch_add(&VARIABLE(programs, table_reuses), 1, __ATOMIC_SEQ_CST);
}

void programs__note_change(struct programs *programs)
{
	__atomic_fetch_add(&VARIABLE(programs, entries_version), 1, __ATOMIC_SEQ_CST);
}

size_t programs__bytes(const struct programs *programs)
{
	struct bpf_map *map;
	size_t bytes = 0;

	bpf_object__for_each_map(map, programs->skeleton->obj)
		bytes += bpf_map__autocreate(map) ? map_size(map, programs->cpu_count) : 0;
	return bytes;
}

int programs__identify(struct programs *programs, const void *address, struct identity *out)
{
	uint64_t argument = (uintptr_t)address;
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &argument, .ctx_size_in = sizeof(argument));
	int err;

	pthread_mutex_lock(&programs->identify_lock);
	/* Our other threads map and unmap too. */
	for (int attempt = 0; attempt < 8; attempt++) {
		err = bpf_prog_test_run_opts(bpf_program__fd(programs->skeleton->progs.identify),
					     &run);
		if (err || run.retval == REASON_NONE || run.retval == REASON_MEMORY_LIMIT)
			break;
	}
	*out = VARIABLE(programs, identity);
	pthread_mutex_unlock(&programs->identify_lock);
	if (err || run.retval == REASON_NONE)
		return err;
	return run.retval == REASON_MEMORY_LIMIT ? -ENOSPC : -EFAULT;
}

int programs__describe(struct programs *programs, const struct process_key *key,
		       const struct process_entry *entry)
{
	int err = bpf_map_update_elem(bpf_map__fd(programs->skeleton->maps.processes), key, entry,
				      BPF_ANY);

	programs__note_change(programs);
	return err;
}

void programs__set_interpreter(struct programs *programs, uint8_t slot,
			       const struct interpreter *interpreter)
{
	VARIABLE(programs, interpreters)[slot] = *interpreter;
}

/* Tags are compared after adding it, so two epochs must differ by more than a brief tag does. */
void programs__resend_code(struct programs *programs)
{
	__atomic_fetch_add(&VARIABLE(programs, code_epoch), 0x9e3779b9U, __ATOMIC_SEQ_CST);
}

void programs__resend_site(struct programs *programs, uint64_t frame)
{
	size_t bucket = frame % ARRAY_SIZE(VARIABLE(programs, sent_code));

	__atomic_store_n(&VARIABLE(programs, sent_code)[bucket], 0, __ATOMIC_RELAXED);
}

static int open_iterator(const struct bpf_program *program,
			 const struct bpf_link_create_opts *options)
{
	int link = bpf_link_create(bpf_program__fd(program), 0, BPF_TRACE_ITER, options);
	int fd = link < 0 ? link : bpf_iter_create(link);

	if (link >= 0)
		close(link);
	return fd;
}

int programs__iterate(const struct programs *programs, const char *iterator)
{
	int fd = open_iterator(programs__find(programs, iterator), NULL), err = 0;
	char unused;

	if (fd < 0)
		return fd;
	/* It writes nothing, so one read visits every task, or a million of them. */
	while (!err && read(fd, &unused, 1) < 0)
		err = errno == EAGAIN || errno == EINTR ? 0 : -errno;
	close(fd);
	return err;
}

int programs__open_reader(const struct programs *programs, pid_t pid, bool any_thread)
{
	union bpf_iter_link_info task = {};
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &task,
		    .iter_info_len = sizeof(task));

	*(any_thread ? &task.task.pid : &task.task.tid) = (uint32_t)pid;
	return open_iterator(programs->skeleton->progs.read_memory, &options);
}

const struct memory_reply *programs__ask_for_memory(struct programs *programs,
						    const struct memory_request *request)
{
	VARIABLE(programs, memory_request) = *request;
	return &VARIABLE(programs, memory_reply);
}

int programs__locate_memory(struct programs *programs, pid_t pid, uint64_t address,
			    struct memory_location *out)
{
	uint64_t arguments[] = { (uint64_t)pid, address };
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof(arguments));
	int err;

	pthread_mutex_lock(&programs->identify_lock);
	err = bpf_prog_test_run_opts(bpf_program__fd(programs->skeleton->progs.locate_memory),
				     &run);
	*out = VARIABLE(programs, memory_location);
	pthread_mutex_unlock(&programs->identify_lock);
	if (err || !out->tid)
		return err ?: -ESRCH;
	return run.retval == REASON_MAPPING_BUSY ? -EBUSY : 0;
}

bool programs__follow(struct programs *programs, pid_t pid)
{
	uint64_t bit = PID_BIT((uint32_t)pid);

	return !(__atomic_fetch_or(&programs->pid_sets->followed[PID_WORD((uint32_t)pid)], bit,
				   __ATOMIC_SEQ_CST) &
		 bit);
}

int programs__match_running(struct programs *programs)
{
	if (!bpf_program__autoload(programs->skeleton->progs.match_running))
		return 0;
	return programs__iterate(programs, "match_running");
}

bool programs__is_target(const struct programs *programs, pid_t pid)
{
	const struct pid_sets *sets = programs->pid_sets;
	uint32_t word = PID_WORD((uint32_t)pid);

	if (pid <= 0)
		return false;
	return !sets || ((sets->followed[word] | sets->matched[word]) & PID_BIT((uint32_t)pid));
}

uint64_t programs__tally(const struct programs *programs, enum tally which)
{
	uint64_t *counts = calloc(programs->cpu_count, sizeof(*counts)), sum = 0;
	uint32_t key = which;

	if (counts &&
	    !bpf_map_lookup_elem(bpf_map__fd(programs->skeleton->maps.tallies), &key, counts))
		for (uint32_t cpu = 0; cpu < programs->cpu_count; cpu++)
			sum += counts[cpu];
	free(counts);
	return sum;
}
