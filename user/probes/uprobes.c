#include "user/probes/uprobes.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/mapped_file.h"
#include "user/bpf/features.h"
#include "user/bpf/programs.h"

#define COOKIE_SIZE 128
#define PATH_SIZE 80
#define MOST_SPARE_DESCRIPTORS 256

/* BPF_LINK_CREATE's argument, which libbpf 1.1 does not know. */
struct multi_link_request {
	uint32_t program_fd, target_fd, attach_type, flags;
	uint64_t path, offsets, reference_counters, cookies;
	uint32_t count, probe_flags, pid, unused;
};

/*
 * Probes that take a descriptor each leave a quarter of them for the files and connections that the
 * rest of the run needs. The kernel hands out the lowest free number.
 */
static bool has_spare_descriptors(void)
{
	int fd = open("/", O_PATH | O_CLOEXEC);
	struct rlimit limit = {};

	if (fd < 0)
		return errno != EMFILE;
	close(fd);
	getrlimit(RLIMIT_NOFILE, &limit);
	return (rlim_t)fd < limit.rlim_cur - MIN(limit.rlim_cur / 4, MOST_SPARE_DESCRIPTORS);
}

static int attach_together(struct uprobes *uprobes, const struct bpf_program *program,
			   const char *path, const probe_list *probes, pid_t pid)
{
	uint64_t *offsets = calloc(2 * probes->count, sizeof(*offsets));
	struct multi_link_request request = {
		.program_fd = (uint32_t)bpf_program__fd(program),
		.attach_type = ATTACH_UPROBE_MULTI,
		.path = (uintptr_t)path,
		.offsets = (uintptr_t)offsets,
		.cookies = (uintptr_t)offsets + probes->count * sizeof(*offsets),
		.count = (uint32_t)probes->count,
		.pid = (uint32_t)pid,
	};
	int fd, err = offsets ? vector__reserve(&uprobes->fds, uprobes->fds.count + 1) : -ENOMEM;

	for (size_t i = 0; i < probes->count && !err; i++) {
		offsets[i] = probes->items[i].offset;
		offsets[probes->count + i] = probes->items[i].cookie;
	}
	if (!err) {
		fd = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
		err = fd < 0 ? -errno : vector__push(&uprobes->fds, fd);
	}
	free(offsets);
	return err;
}

/* As kernel/compat/cookies.h reads it. */
static void spell_cookie(uint64_t cookie, const char *path, char out[COOKIE_SIZE + PATH_SIZE])
{
	for (size_t i = 0; i < COOKIE_SIZE; i += 2, cookie >>= 1) {
		out[i] = '/';
		out[i + 1] = cookie & 1 ? '/' : '.';
	}
	snprintf(out + COOKIE_SIZE, PATH_SIZE, "%s", path);
}

static int attach_one(struct uprobes *uprobes, const struct bpf_program *program, const char *path,
		      const struct probe *probe, pid_t pid)
{
	LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = probe->cookie);
	char spelled[COOKIE_SIZE + PATH_SIZE];
	struct bpf_link *link;

	if (programs__use_multi_links())
		return attach_together(uprobes, program, path,
				       &(probe_list){ (struct probe *)probe, 1, 1 }, pid);
	if (vector__reserve(&uprobes->links, uprobes->links.count + 1))
		return -ENOMEM;
	if (!features__has(FEATURE_COOKIES)) {
		spell_cookie(probe->cookie, path, spelled);
		path = spelled;
		options.bpf_cookie = 0;
	}
	link = bpf_program__attach_uprobe_opts(program, pid, path, probe->offset, &options);
	return link ? vector__push(&uprobes->links, link) : -errno;
}

/* Our own mapping names the file even if it is deleted, or in a container. */
static void name_file(const struct mapped_file *file, char path[PATH_SIZE])
{
	uintptr_t start = (uintptr_t)mapped_file__address(file);
	size_t page_size = (size_t)sysconf(_SC_PAGESIZE);

	snprintf(path, PATH_SIZE, "/proc/self/map_files/%" PRIxPTR "-%" PRIxPTR, start,
		 start + ROUND_UP(mapped_file__size(file), page_size));
}

int uprobes__attach(struct uprobes *uprobes, const struct bpf_program *program,
		    const struct mapped_file *file, const probe_list *probes, pid_t pid)
{
	char path[PATH_SIZE];
	int err = 0;

	name_file(file, path);
	if (probes->count && programs__use_multi_links() &&
	    attach_together(uprobes, program, path, probes, pid) == 0)
		return 0;
	/* An instruction that the kernel cannot probe costs only its own function. */
	vector__for_each(probes, probe) {
		int failure = has_spare_descriptors()
				      ? attach_one(uprobes, program, path, probe, pid)
				      : -EMFILE;

		/* A later probe may rely on this one, as malloc's does on free's. */
		if (failure == -EMFILE)
			return failure;
		err = failure ? failure : err;
	}
	return err;
}

static int read_event_type(void)
{
	FILE *file = fopen("/sys/bus/event_source/devices/uprobe/type", "re");
	char text[16];
	int type;

	if (!file)
		return -errno;
	type = fgets(text, sizeof(text), file) ? (int)strtol(text, NULL, 10) : -EIO;
	fclose(file);
	return type;
}

int uprobes__anchor(struct uprobes *uprobes, const struct mapped_file *file,
		    const probe_list *probes, pid_t tid)
{
	char path[PATH_SIZE];
	int type = read_event_type();
	int err = type < 0 ? type
			   : vector__reserve(&uprobes->fds, uprobes->fds.count + probes->count);
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = (uint32_t)type,
		.disabled = 1,
		.uprobe_path = (uintptr_t)path,
	};

	if (err)
		return err;
	/* An older multi-link runs its program only in the memory of the main thread. */
	if (!features__has(FEATURE_MULTI_UPROBES_OF_GROUP))
		return -EOPNOTSUPP;
	name_file(file, path);
	vector__for_each(probes, probe) {
		int fd, failure;

		if (!has_spare_descriptors())
			return -EMFILE;
		attributes.probe_offset = probe->offset;
		fd = (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1,
				  PERF_FLAG_FD_CLOEXEC);
		failure = fd < 0 ? -errno : vector__push(&uprobes->fds, fd);
		err = failure ? failure : err;
	}
	return err;
}

void uprobes__detach(struct uprobes *uprobes)
{
	vector__for_each(&uprobes->fds, fd)
		close(*fd);
	vector__for_each(&uprobes->links, link)
		bpf_link__destroy(*link);
	vector__free(&uprobes->fds);
	vector__free(&uprobes->links);
}
