/* Odd contents of /proc, of cgroups' and logs' names, of state files and of package databases. */
#include <errno.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <jansson.h>

#include "base/macros.h"
#include "kernel/abi/records.h"
#include "tests/fuzz/input.h"
#include "user/processes/container_state.h"
#include "user/processes/kubelet.h"
#include "user/processes/mappings.h"
#include "user/processes/packages.h"
#include "user/processes/proc_files.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define UID "6f1c2a9e-77aa-4b3c-9d10-5e2f8a4b6c01"
#define LIBRARY "/usr/lib/libz.so.1"

#define FILE_OF(literal) file_of(literal, sizeof(literal) - 1)

static void a_stat_that_is_cut_short_gives_no_start_time(void **state)
{
	struct process_info info = {};

	(void)state;
	assert_int_equal(proc_files__read_stat(FILE_OF("7 (a) S 1 7\n"), &info), -EBADMSG);
	assert_int_equal(proc_files__read_stat(FILE_OF(") Z 1 (\n"), &info), -ESRCH);
}

static void a_status_without_an_owner_is_not_roots(void **state)
{
	struct proc_status status;

	(void)state;
	assert_int_equal(proc_files__read_status(FILE_OF("Pid:\t7\n"), &status), 0);
	assert_true(status.uid == (uid_t)-1 && status.gid == (gid_t)-1);
}

static int measure_path(const struct process_mapping *mapping, void *context)
{
	(void)context;
	return (int)strlen(mapping->path);
}

static void a_mapping_is_seen_even_if_its_path_is_mostly_newlines(void **state)
{
	char line[4 * PATH_MAX], *end = stpcpy(line, "1000-2000 r-xp 00000000 08:01 5    ");

	(void)state;
	for (int i = 0; i < 4000; i++)
		end = stpcpy(end, i % 100 ? "\\012" : "/");
	assert_int_equal(mappings__read(file_of(line, strlen(line)), "/", measure_path, NULL),
			 4000);
}

static void a_mapping_that_ends_before_it_starts_is_skipped(void **state)
{
	(void)state;
	assert_int_equal(mappings__read(FILE_OF("2000-1000 r-xp 00000000 08:01 5 /a\n"), "/",
					measure_path, NULL),
			 0);
}

static void a_cgroup_that_only_resembles_a_pods_keeps_its_unit(void **state)
{
	static const char *const names[] = { "pod0123456789abcdef-123456789abcdef",
					     "pod0123456789abcdef0123456789abcdef0123" };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct cgroup_record record = { .v2 = { .depth = 1, .names = { "a.service" } },
						.v1.depth = 1 };
		struct membership membership;

		snprintf(record.v1.names[0], CGROUP_NAME_SIZE, "%s", names[i]);
		membership__from_cgroup(&record, &membership);
		assert_string_equal(membership.pod_uid, "");
		assert_string_equal(membership.workload.unit, "a.service");
	}
}

static void a_log_names_only_the_container_whose_id_ends_it(void **state)
{
	char names[][NAME_MAX] = { "web_shop_a" ID "-0123.log", "web_shop_app-" ID ".log.gz",
				   "_shop_app-" ID ".log", "web_" ID "_app-" ID ".log" };
	char right[] = "web-0_shop_my-app-" ID ".log", nameless[] = "shop__" UID;
	struct membership membership = { .workload.container_id = ID, .pod_uid = UID };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_false(kubelet__match_container_log(names[i], &membership.workload));
	assert_false(kubelet__match_pod_logs(nameless, &membership));
	assert_true(kubelet__match_container_log(right, &membership.workload));
	assert_string_equal(membership.workload.pod, "web-0");
	assert_string_equal(membership.workload.container, "my-app");
}

static size_t allocated;

static void *count_and_allocate(size_t size)
{
	allocated += size;
	return malloc(size);
}

/* Returns whether the name was found in a state file with so many more members. */
static bool parse_padded(const char *member, size_t count)
{
	char *text = malloc(strlen(member) * count + 64);
	char *end = stpcpy(text, "{\"Name\":\"/web\",\"more\":[");
	struct workload workload = {};

	for (size_t i = 0; i < count; i++)
		end = stpcpy(end, member);
	end = stpcpy(end, "0]}");
	allocated = 0;
	container_state__parse(STATE_DOCKER_CONFIG, text, (size_t)(end - text), &workload);
	free(text);
	assert_in_range(allocated, 0, 20 * MIB);
	return !strcmp(workload.container, "web");
}

static void a_state_file_takes_bounded_memory(void **state)
{
	static const char *const members[] = { "{},", "[],", "\"\",", "{\"\\\"\":{}}," };

	(void)state;
	json_set_alloc_funcs(count_and_allocate, free);
	for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
		assert_true(parse_padded(members[i], 10000));
		assert_false(parse_padded(members[i], 2 * MIB / strlen(members[i])));
	}
	assert_true(parse_padded("\"{[,{[,{[,{[,{[,{[,{[,{[,\",", 50000));
	json_set_alloc_funcs(malloc, free);
}

/* `list` is the name of a list of dpkg's, or NULL for apk's database. */
static void assert_owner(const char *list, int fd, const char *expected)
{
	struct packages packages = {};

	packages__want(&packages, LIBRARY);
	if (list)
		packages__read_dpkg_list(&packages, list, fd);
	else
		packages__read_apk(&packages, fd);
	assert_string_equal(packages.owners.items[0].name, expected);
	packages__free(&packages);
}

static void a_part_of_a_packages_name_is_never_advised(void **state)
{
	(void)state;
	assert_owner("zlib1g:amd64", FILE_OF(LIBRARY "\n"), "zlib1g");
	assert_owner("zlib$1g", FILE_OF(LIBRARY "\n"), "");
	assert_owner(ID ID, FILE_OF(LIBRARY "\n"), "");
}

static void a_part_of_a_line_is_no_path(void **state)
{
	char text[2 * PATH_MAX];

	(void)state;
	snprintf(text, sizeof(text), "%*s" LIBRARY "\n", PATH_MAX - 1, "");
	assert_owner("zlib1g", file_of(text, strlen(text)), "");
	assert_owner("zlib1g", FILE_OF(LIBRARY "\0more\n"), "");
}

static void a_line_is_found_wherever_a_read_ends(void **state)
{
	static char text[16 * KIB + sizeof(LIBRARY)];

	(void)state;
	for (size_t at = 16 * KIB - sizeof(LIBRARY); at <= 16 * KIB; at++) {
		memset(text, '\n', sizeof(text));
		memcpy(text + at, LIBRARY, sizeof(LIBRARY) - 1);
		assert_owner("zlib1g", file_of(text, sizeof(text)), "zlib1g");
	}
}

static void an_apk_package_without_an_origin_does_not_get_the_one_before(void **state)
{
	(void)state;
	assert_owner(NULL, FILE_OF("P:musl\no:musl\n\nP:own\nF:usr/lib\nR:libz.so.1\n"), "");
	assert_owner(NULL, FILE_OF("P:musl\no:musl\n\no:zlib\nF:usr/lib\nR:libz.so.1"), "zlib");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stat_that_is_cut_short_gives_no_start_time),
		cmocka_unit_test(a_status_without_an_owner_is_not_roots),
		cmocka_unit_test(a_mapping_is_seen_even_if_its_path_is_mostly_newlines),
		cmocka_unit_test(a_mapping_that_ends_before_it_starts_is_skipped),
		cmocka_unit_test(a_cgroup_that_only_resembles_a_pods_keeps_its_unit),
		cmocka_unit_test(a_log_names_only_the_container_whose_id_ends_it),
		cmocka_unit_test(a_state_file_takes_bounded_memory),
		cmocka_unit_test(a_part_of_a_packages_name_is_never_advised),
		cmocka_unit_test(a_part_of_a_line_is_no_path),
		cmocka_unit_test(a_line_is_found_wherever_a_read_ends),
		cmocka_unit_test(an_apk_package_without_an_origin_does_not_get_the_one_before),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
