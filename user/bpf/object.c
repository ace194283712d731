#include "user/bpf/object.h"

#include <assert.h>
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "kernel/abi/records.h"
#include "kernel/abi/sites.h"
#include "user/bpf/features.h"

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

void object__choose(struct bpf_object_skeleton *skeleton)
{
	if (object__is_baseline()) {
		skeleton->data = (void *)profiler_5_10_bpf__elf_bytes(&skeleton->data_sz);
		drop_walker_maps(skeleton);
	} else if (!features__has(FEATURE_RDONLY_CAST) || !features__has(FEATURE_MAPLE_TREE)) {
		skeleton->data = (void *)profiler_6_1_bpf__elf_bytes(&skeleton->data_sz);
	}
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

static unsigned long verified_count(const struct bpf_program *program)
{
	struct bpf_prog_info info = {};
	uint32_t size = sizeof(info);
	size_t log_size;
	const char *log = bpf_program__log_buf(program, &log_size);
	const char *line = log ? strstr(log, BEFORE_COUNT) : NULL;

	if (line)
		return strtoul(line + strlen(BEFORE_COUNT), NULL, 10);
	return bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) ? 0
									      : info.verified_insns;
}

int object__load(struct bpf_object_skeleton *skeleton)
{
	char *logs = ask_for_statistics(skeleton);
	int err = bpf_object__load_skeleton(skeleton);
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
