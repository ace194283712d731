#include "user/bpf/object.h"

#include <assert.h>
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/log.h"
#include "kernel/abi/records.h"
#include "kernel/abi/sites.h"
#include "user/bpf/features.h"
#include "user/bpf/type_subset.h"

/* The analyzer assumes that a function of a system header frees nothing. */
/* NOLINTNEXTLINE(readability-redundant-declaration) */
void bpf_object__destroy_skeleton(struct bpf_object_skeleton *s);
#include "kernel/profiler_5_10.skel.h"
#include "kernel/profiler_6_1.skel.h"

/*
 * Before Linux 5.16 only the verifier's log has its count. That is asked for only in tests, since
 * the log then no longer shows how a refusal came about.
 */
#define COUNT_VARIABLE "EBPFPROF_DEV_COUNT_VERIFIED"
#define LOG_STATISTICS 4
#define STATISTICS_SIZE 16384
#define BEFORE_COUNT "processed "

bool object__is_baseline(void)
{
	return !features__has(FEATURE_LOOP) || !features__has(FEATURE_TASK_REGISTERS);
}

static bool is_newest(void)
{
	return !object__is_baseline() && features__has(FEATURE_RDONLY_CAST) &&
	       features__has(FEATURE_MAPLE_TREE);
}

bool object__can_be_staged(void)
{
	return is_newest() && !getenv(COUNT_VARIABLE);
}

bool object__can_read_directly(void)
{
#ifdef __x86_64__
	return is_newest();
#else
	return false;
#endif
}

static void drop_walker_maps(struct bpf_object_skeleton *skeleton)
{
	char *maps = (char *)skeleton->maps;
	size_t size = (size_t)skeleton->map_skel_sz, kept = 0;

	for (size_t i = 0; i < (size_t)skeleton->map_cnt; i++) {
		const struct bpf_map_skeleton *map = (void *)(maps + i * size);

		if (!strstr(map->name, "_walker"))
			memmove(maps + kept++ * size, map, size);
	}
	skeleton->map_cnt = (int)kept;
}

static void choose(struct bpf_object_skeleton *skeleton)
{
	if (object__is_baseline()) {
		skeleton->data = (void *)profiler_5_10_bpf__elf_bytes(&skeleton->data_sz);
		drop_walker_maps(skeleton);
	} else if (!is_newest()) {
		skeleton->data = (void *)profiler_6_1_bpf__elf_bytes(&skeleton->data_sz);
	}
}

int object__open(struct bpf_object_skeleton *skeleton, int *types_fd)
{
	char path[32];
	LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = path);

	*types_fd = memfd_create("types", MFD_CLOEXEC);
	if (*types_fd < 0)
		return -errno;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", *types_fd);
	choose(skeleton);
	return bpf_object__open_skeleton(skeleton, &options);
}

static int write_types(const struct bpf_object *object, int fd)
{
	struct kernel_types kernel;
	int err = kernel_types__open(&kernel);

	if (err)
		return err;
	err = type_subset__write(&kernel, bpf_object__btf(object), fd);
	kernel_types__close(&kernel);
	return err;
}

/* Returns the buffers of all programs, or NULL. */
static char *ask_for_statistics(const struct bpf_object_skeleton *skeleton)
{
	char *logs =
		getenv(COUNT_VARIABLE) ? calloc((size_t)skeleton->prog_cnt, STATISTICS_SIZE) : NULL;
	struct bpf_program *program;
	char *log = logs;

	if (!logs)
		return NULL;
	bpf_object__for_each_program(program, *skeleton->obj) {
		bpf_program__set_log_level(program, LOG_STATISTICS);
		bpf_program__set_log_buf(program, log, STATISTICS_SIZE);
		log += STATISTICS_SIZE;
	}
	return logs;
}

unsigned long object__verified_count(int program_fd)
{
	struct bpf_prog_info info = {};
	uint32_t size = sizeof(info);

	return bpf_obj_get_info_by_fd(program_fd, &info, &size) ? 0 : info.verified_insns;
}

static unsigned long verified_count(const struct bpf_program *program)
{
	size_t log_size;
	const char *log = bpf_program__log_buf(program, &log_size);
	const char *line = log ? strstr(log, BEFORE_COUNT) : NULL;

	if (line)
		return strtoul(line + strlen(BEFORE_COUNT), NULL, 10);
	return object__verified_count(bpf_program__fd(program));
}

int object__load(struct bpf_object_skeleton *skeleton, int types_fd)
{
	char *logs = ask_for_statistics(skeleton);
	int err = write_types(*skeleton->obj, types_fd) ?: bpf_object__load_skeleton(skeleton);
	struct bpf_program *program;
	size_t size;

	bpf_object__for_each_program(program, *skeleton->obj) {
		bool wanted =
			!err && log__enabled(LOG_LEVEL_DEBUG) && bpf_program__autoload(program);
		unsigned long count = wanted ? verified_count(program) : 0;

		if (err && logs && *bpf_program__log_buf(program, &size))
			log_debug("%s", bpf_program__log_buf(program, &size));
		if (count)
			log_debug("verifier: %s %lu instructions", bpf_program__name(program),
				  count);
	}
	free(logs);
	return err;
}

struct object_section object__section(const struct bpf_object *object, const char *name,
				      void *bytes)
{
	const struct btf *btf = bpf_object__btf(object);
	int id = btf__find_by_name_kind(btf, name, BTF_KIND_DATASEC);

	assert(id > 0);
	return (struct object_section){ btf, btf__type_by_id(btf, (__u32)id), bytes };
}

void *object_section__variable(const struct object_section *section, const char *name)
{
	const struct btf_var_secinfo *place = btf_var_secinfos(section->type);

	for (int i = 0; i < btf_vlen(section->type); i++, place++) {
		const struct btf_type *variable = btf__type_by_id(section->btf, place->type);

		if (!strcmp(btf__name_by_offset(section->btf, variable->name_off), name))
			return section->bytes + place->offset;
	}
	abort();
}
