/* The subset of the kernel's types, against libbpf's reading of all of them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/macros.h"
#include "user/bpf/type_subset.h"

static const struct btf_type *find(const struct btf *btf, const char *name, uint32_t kind)
{
	int id = btf__find_by_name_kind(btf, name, kind);

	assert_true(id > 0);
	return btf__type_by_id(btf, (uint32_t)id);
}

/* Returns offset << 32 | size, in bits and bytes; or 0. It looks into members without a name. */
static uint64_t place_of(const struct btf *btf, const struct btf_type *type, const char *name)
{
	for (int i = 0; i < btf_vlen(type); i++) {
		const struct btf_member *member = btf_members(type) + i;
		const struct btf_type *inner =
			btf__type_by_id(btf, (uint32_t)btf__resolve_type(btf, member->type));
		uint64_t found = 0;

		if (!strcmp(btf__name_by_offset(btf, member->name_off), name))
			found = (uint64_t)btf__resolve_size(btf, member->type);
		else if (!member->name_off && inner && btf_is_composite(inner))
			found = place_of(btf, inner, name);
		if (found)
			return found + ((uint64_t)btf_member_bit_offset(type, (uint32_t)i) << 32);
	}
	return 0;
}

static struct btf *subset_for(const struct btf *ours)
{
	int fd = memfd_create("subset", 0);
	struct kernel_types kernel;
	struct btf *subset;
	char path[32];

	assert_int_equal(kernel_types__open(&kernel), 0);
	assert_int_equal(type_subset__write(&kernel, ours, fd), 0);
	kernel_types__close(&kernel);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	subset = btf__parse_raw(path);
	close(fd);
	assert_non_null(subset);
	return subset;
}

static void what_we_name_keeps_its_place_and_the_rest_is_left_out(void **state)
{
	static const char *const members[] = { "start_code", "context", "saved_auxv", "mm_users" };
	struct btf *ours = btf__new_empty(), *all = btf__parse_raw(KERNEL_TYPES_PATH), *subset;
	int number = btf__add_int(ours, "int", 4, 0);
	const struct btf_type *whole, *part;

	(void)state;
	btf__add_struct(ours, "mm_struct___flavor", 64);
	for (uint32_t i = 0; i < ARRAY_SIZE(members); i++)
		btf__add_field(ours, members[i], number, 32 * i, 0);
	subset = subset_for(ours);
	whole = find(all, "mm_struct", BTF_KIND_STRUCT);
	part = find(subset, "mm_struct", BTF_KIND_STRUCT);
	assert_int_equal(part->size, whole->size);
	for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
		assert_true(place_of(all, whole, members[i]));
		assert_int_equal(place_of(subset, part, members[i]),
				 place_of(all, whole, members[i]));
	}
	assert_int_equal(place_of(subset, part, "end_code"), 0);
	assert_true(btf__find_by_name(subset, "task_struct") < 0);
	assert_int_equal(btf_enum(find(subset, "kernel_type_id", BTF_KIND_ENUM))->val,
			 btf__find_by_name_kind(all, "timespec64", BTF_KIND_STRUCT));
	btf__free(subset);
	btf__free(all);
	btf__free(ours);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_we_name_keeps_its_place_and_the_rest_is_left_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
