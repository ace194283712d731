#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#include "base/macros.h"
#include "user/host/kernel_version.h"

static struct host_finding judge(const char *release, const char *build, const char *signature,
				 bool allow_unsafe)
{
	struct host_finding finding;

	kernel_version__judge(kernel_version__parse(release, build, signature), allow_unsafe,
			      &finding);
	return finding;
}

static void a_kernel_that_can_hang_is_refused_unless_allowed(void **state)
{
	static const struct {
		const char *release, *build, *signature, *name;
		bool hangs;
	} kernels[] = {
		{ "5.10.0-32-amd64", "#1 SMP Debian 5.10.223-1 (2024-08-10)", "", "5.10.223",
		  false },
		{ "5.15.0-91-generic", "#101-Ubuntu SMP", "Ubuntu 5.15.0-91.101-generic 5.15.131",
		  "5.15.131", false },
		{ "5.19.0-50-generic", "#50-Ubuntu SMP", "", "5.19.0", true },
		{ "6.0.12", "#1 SMP", "", "6.0.12", true },
		{ "5.14.0-284.30.1.el9_2.x86_64", "#1 SMP", "", "5.14.0-284.30", false },
		{ "5.14.0-362.8.1.el9_3.x86_64", "#1 SMP", "", "5.14.0-362.8", true },
		{ "5.14.0-362.18.1.el9_3.aarch64+64k", "#1 SMP", "", "5.14.0-362.18", true },
		{ "5.14.0-362.24.1.el9_3.x86_64", "#1 SMP", "", "5.14.0-362.24", false },
		{ "5.14.0-391.el9.x86_64", "#1 SMP", "", "5.14.0-391", true },
		{ "5.14.0-427.13.1.el9_4.x86_64", "#1 SMP", "", "5.14.0-427.13", false },
		{ "5.14.0-300-generic", "#1 SMP", "", "5.14.0", false },
		{ "5.15.0-300.163.18.el9uek.x86_64", "#2 SMP", "", "5.15.0", false },
		{ "6.1.35", "#1 SMP", "", "6.1.35", true },
		{ "6.1.36", "#1 SMP", "", "6.1.36", false },
		{ "6.2.16-3-pve", "#1 SMP PVE 6.2.16-3", "", "6.2.16", true },
		{ "6.3.9-arch1-1", "#1 SMP", "", "6.3.9", true },
		{ "6.3.10", "#1 SMP", "", "6.3.10", false },
		{ "6.4-rc7", "#1 SMP", "", "6.4.0", false },
		{ "6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", "",
		  "6.1.27", true },
		{ "6.1.0-18-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.76-1 (2024-02-01)", "",
		  "6.1.76", false },
		{ "6.1.0-rpi7-rpi-v8", "#1 SMP PREEMPT Debian 1:6.1.63-1+rpt1 (2023-11-24)", "",
		  "6.1.63", false },
		{ "6.2.0-39-generic", "#40~22.04.1-Ubuntu SMP",
		  "Ubuntu 6.2.0-39.40~22.04.1-generic 6.2.16", "6.2.16", true },
		{ "6.1.0-1036-oem", "#36-Ubuntu SMP", "Ubuntu 6.1.0-1036.36-oem 6.1.70", "6.1.70",
		  false },
		{ "7.0.0", "#1 SMP Tue Jan 6 01:02:03 UTC 2026", "", "7.0.0", false },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(kernels); i++) {
		struct host_finding strict =
			judge(kernels[i].release, kernels[i].build, kernels[i].signature, false);
		struct host_finding lenient =
			judge(kernels[i].release, kernels[i].build, kernels[i].signature, true);

		assert_non_null(strstr(strict.detail, kernels[i].name));
		assert_int_equal(strict.verdict, kernels[i].hangs ? HOST_UNFIT : HOST_OK);
		assert_int_equal(lenient.verdict, kernels[i].hangs ? HOST_LIMITED : HOST_OK);
		assert_int_equal(!!strstr(strict.cure, "--allow-unsafe-kernel"), kernels[i].hangs);
	}
}

static void a_kernel_before_5_10_is_refused(void **state)
{
	struct host_finding finding = judge("5.4.0-91-generic", "#101-Ubuntu SMP", "", true);

	(void)state;
	assert_int_equal(finding.verdict, HOST_UNFIT);
	assert_string_equal(finding.detail,
			    "Linux 5.4.0 is too old: unwinding needs the BPF of 5.10");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_kernel_that_can_hang_is_refused_unless_allowed),
		cmocka_unit_test(a_kernel_before_5_10_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
