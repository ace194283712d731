/*
 * The symbolizer without the profiler, so that tests can ask about every instruction:
 *
 *	symbolize [-c] [-d DEBUG_DIR] [-l LIMIT] [-m BUDGET] [-n] [-p PID] [-w MS] < QUESTIONS
 *
 * A question is "OFFSET PATH", with the offset in hexadecimal and the path inside PID's root; the
 * paths "[vdso]" and "[kernel]" are special. Its answer is a line: the address, whether it is named
 * and five fields a frame, all between tabs. The line "trim" trims, and "wait" waits for downloads;
 * both are answered with the bytes in use and the peak resident bytes. "grow" has another thread
 * allocate 128 MiB, and no answer. LIMIT is the ledger's. -c keeps debug data compressed, as an
 * agent does.
 */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/ledger.h"
#include "base/macros.h"
#include "base/mapped_file.h"
#include "base/pool.h"
#include "user/processes/processes.h"
#include "user/symbols/symbols.h"
#include "user/symbols/tables/vdso.h"

struct session {
	struct symbolizer *symbolizer;
	struct root *root;
	unsigned int wait_ms;
	struct pool paths;
	VECTOR(struct mapped_file *) files;
	void *grown;
};

static struct mapped_file *map_file(struct root *root, const char *path)
{
	struct mapped_file *mapped = NULL;
	int fd;

	if (!strcmp(path, "[vdso]")) {
		vdso__map(&mapped);
		return mapped;
	}
	fd = root__open(root, path);
	if (fd >= 0) {
		mapped_file__open(fd, &mapped);
		close(fd);
	}
	return mapped;
}

static void answer(struct session *session, uint64_t offset, const char *path)
{
	size_t id = pool__add_string(&session->paths, path);
	struct resolved resolved;

	if (id == session->files.count &&
	    vector__push(&session->files, map_file(session->root, path)))
		abort();
	if (!strcmp(path, "[kernel]")) {
		symbolizer__resolve_kernel(session->symbolizer, offset, &resolved);
	} else {
		struct symbol_file file = { id, session->files.items[id], path, session->root,
					    NULL };

		symbolizer__resolve(session->symbolizer, &file, offset, &resolved);
	}
	printf("%" PRIx64 "\t%d", resolved.address, resolved.named);
	for (size_t i = 0; i < resolved.frame_count; i++) {
		const struct resolved_frame *frame = &resolved.frames[i];

		printf("\t%s\t%s\t%s\t%u\t%u", frame->name, frame->raw_name, frame->source_file,
		       frame->line, frame->start_line);
	}
	putchar('\n');
}

/* getrusage() would count what the parent had before exec. */
static size_t peak_resident(void)
{
	FILE *status = fopen("/proc/self/status", "re");
	char line[256] = "";

	if (!status)
		abort();
	while (fgets(line, sizeof(line), status) && strncmp(line, "VmHWM:", 6) != 0)
		;
	fclose(status);
	return strtoull(line + 6, NULL, 10) * KIB;
}

static void *grow(void *argument)
{
	struct session *session = argument;

	free(session->grown);
	session->grown = malloc(128 * MIB);
	if (!session->grown)
		abort();
	memset(session->grown, 1, 128 * MIB);
	return NULL;
}

static void obey(struct session *session, char *line)
{
	char *path;
	uint64_t offset = strtoull(line, &path, 16);
	pthread_t thread;

	if (*path == ' ') {
		answer(session, offset, path + 1);
		return;
	}
	if (!strcmp(line, "grow")) {
		if (pthread_create(&thread, NULL, grow, session) || pthread_join(thread, NULL))
			abort();
		return;
	}
	if (!strcmp(line, "wait"))
		symbolizer__wait_for_downloads(session->symbolizer, session->wait_ms);
	else
		symbolizer__trim(session->symbolizer);
	printf("%zu\t%zu\n", symbolizer__memory(session->symbolizer), peak_resident());
	fflush(stdout);
}

int main(int argc, char **argv)
{
	const char *dir;
	struct symbolizer_config config = { .debug_dirs.paths = &dir, .lines = true };
	struct processes *processes = NULL;
	struct session session = {};
	char line[4096];

	for (int option; (option = getopt(argc, argv, "cd:l:m:np:w:")) != -1;) {
		uint64_t number = optarg ? strtoull(optarg, NULL, 10) : 0;

		if (option == 'c')
			config.stays_compressed = true;
		else if (option == 'd')
			dir = optarg, config.debug_dirs.count = 1;
		else if (option == 'l')
			ledger__set_limit(number, (const size_t[ACCOUNT_COUNT]){});
		else if (option == 'm')
			config.memory_budget = number;
		else if (option == 'n')
			config.lines = false;
		else if (option == 'w')
			session.wait_ms = number;
		else if (option != 'p' || processes__new(NULL, &processes) ||
			 processes__root(processes, (pid_t)number, &session.root))
			return 2;
	}
	if (symbolizer__new(&config, &session.symbolizer))
		return 1;
	while (fgets(line, sizeof(line), stdin)) {
		line[strcspn(line, "\n")] = '\0';
		obey(&session, line);
	}
	symbolizer__free(session.symbolizer);
	vector__for_each(&session.files, file)
		mapped_file__put(*file);
	vector__free(&session.files);
	pool__free(&session.paths);
	free(session.grown);
	root__unref(session.root);
	if (processes)
		processes__free(processes);
	return 0;
}
