#include "user/crash/backtrace.h"

#include <elfutils/libdwfl.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/text.h"

#define MAX_FRAMES 100
#define MAX_BUILD_ID 32
#define VDSO "[vdso]"

struct walk {
	const struct dying_process *process;
	struct pool *strings;
	Dwfl *dwfl;
	struct thread_snapshot source;
	struct crash_thread thread;
	bool has_block;
	uint64_t block_address;
	uint8_t block[MEMORY_BLOCK];
};

static const char *keep(struct walk *walk, const char *text)
{
	char clean[1024];
	int id;

	snprintf(clean, sizeof(clean), "%s", text ?: "");
	text__neutralize(clean);
	id = pool__add_string(walk->strings, clean);
	return id < 0 ? "" : pool__get(walk->strings, (uint32_t)id);
}

static bool load_block(struct walk *walk, uint64_t address)
{
	const struct dying_process *process = walk->process;
	uint8_t readable = 0;

	if (walk->has_block && walk->block_address == address)
		return true;
	walk->block_address = address;
	walk->has_block =
		snapshot__send(process->socket, &address, sizeof(address), process->deadline) &&
		snapshot__receive(process->socket, &readable, 1, process->deadline) && readable &&
		snapshot__receive(process->socket, walk->block, MEMORY_BLOCK, process->deadline);
	return walk->has_block;
}

static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *context)
{
	struct walk *walk = context;
	size_t offset = address % MEMORY_BLOCK;

	(void)dwfl;
	if (offset + sizeof(*word) > MEMORY_BLOCK || !load_block(walk, address - offset))
		return false;
	memcpy(word, walk->block + offset, sizeof(*word));
	*word = CRASH_STACK_WORD(*word);
	return true;
}

/* libdw sees one thread at a time: the walk's. */
static pid_t next_thread(Dwfl *dwfl, void *context, void **thread_context)
{
	struct walk *walk = context;

	(void)dwfl;
	if (*thread_context)
		return 0;
	*thread_context = walk;
	return walk->source.tid;
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
	const struct thread_snapshot *source = &((struct walk *)context)->source;

	dwfl_thread_state_register_pc(thread, source->pc);
	return dwfl_thread_state_registers(thread, 0, CRASH_REGISTER_COUNT, source->registers);
}

/* The vDSO and the program are the same as our own, even if the program's file was replaced. */
static int find_elf(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
		    char **path, Elf **elf)
{
	char own[4096] = "";

	(void)module, (void)context, (void)base, (void)elf;
	if (strcmp(name, VDSO) == 0) {
		const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
		size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
		int copy = memfd_create("vdso", MFD_CLOEXEC);

		if (copy < 0 || write(copy, header, size) == (ssize_t)size)
			return copy;
		close(copy);
		return -1;
	}
	*path = strdup(name);
	if (readlink("/proc/self/exe", own, sizeof(own) - 1) > 0 && strcmp(name, own) == 0)
		name = "/proc/self/exe";
	return open(name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

/*
 * The loader maps a file from its start, and the rest right behind. Files without code are those
 * that the profiler was reading, which may be anyone's, so they are left alone.
 */
static void report_modules(struct walk *walk)
{
	uint64_t first = 0, previous_end = 0;
	char *rest = walk->process->maps, *line;
	const char *previous_path = "";

	while ((line = strsep(&rest, "\n")) && *line) {
		uint64_t start = strtoull(line, &line, 16), end = strtoull(line + 1, &line, 16);
		bool is_code = strlen(line) > 6 && line[3] == 'x';
		uint64_t offset = strlen(line) > 6 ? strtoull(line + 6, NULL, 16) : 0;
		const char *path = strpbrk(line, "/[") ?: "";

		if (!offset || start != previous_end || strcmp(path, previous_path) != 0)
			first = start - offset;
		if (is_code && (*path == '/' || strcmp(path, VDSO) == 0))
			dwfl_report_module(walk->dwfl, path, first, end);
		previous_path = path;
		previous_end = end;
	}
	dwfl_report_end(walk->dwfl, NULL, NULL);
}

static const char *build_id_of(struct walk *walk, Dwfl_Module *module)
{
	char text[2 * MAX_BUILD_ID + 1] = "";
	const unsigned char *bytes;
	GElf_Addr address;
	int size = dwfl_module_build_id(module, &bytes, &address);

	for (size_t i = 0; size > 0 && i < MIN((size_t)size, MAX_BUILD_ID); i++)
		snprintf(text + 2 * i, 3, "%02x", bytes[i]);
	return keep(walk, text);
}

static struct crash_frame describe(struct walk *walk, uint64_t address, bool is_return_address)
{
	uint64_t inside = address - is_return_address;
	struct crash_frame frame = { address, address, "", "", "", "", 0 };
	Dwfl_Module *module = dwfl_addrmodule(walk->dwfl, inside);
	Dwarf_Addr bias = 0;
	Dwfl_Line *line;

	if (!module)
		return frame;
	dwfl_module_getelf(module, &bias);
	frame.elf_address = address - bias;
	frame.module =
		keep(walk, dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, NULL));
	frame.build_id = build_id_of(walk, module);
	frame.function = keep(walk, dwfl_module_addrname(module, inside));
	line = dwfl_module_getsrc(module, inside);
	if (line)
		frame.file = keep(walk, dwfl_lineinfo(line, NULL, &frame.line, NULL, NULL, NULL));
	return frame;
}

static int add_frame(Dwfl_Frame *state, void *context)
{
	struct walk *walk = context;
	bool interrupted;
	Dwarf_Addr pc;

	if (walk->thread.frames.count == MAX_FRAMES || !dwfl_frame_pc(state, &pc, &interrupted) ||
	    vector__push(&walk->thread.frames, describe(walk, pc, !interrupted)))
		return DWARF_CB_ABORT;
	return DWARF_CB_OK;
}

/* A call through a wild pointer lands where there are no rules, with its caller still at hand. */
static int skip_wild_call(struct walk *walk)
{
	struct thread_snapshot *source = &walk->source;
	Dwarf_Word top;

	if (dwfl_addrmodule(walk->dwfl, source->pc) ||
	    !read_word(walk->dwfl, source->registers[CRASH_SP], &top, walk))
		return 0;
	if (vector__push(&walk->thread.frames, describe(walk, source->pc, false)))
		return -ENOMEM;
	source->pc = registers__return(source->registers, top) - 1;
	return 0;
}

static int add_thread(struct walk *walk, bool attached, struct crash_report *report)
{
	struct crash_thread *thread = &walk->thread;
	int err;

	walk->source.name[sizeof(walk->source.name) - 1] = '\0';
	*thread = (struct crash_thread){ .tid = walk->source.tid,
					 .name = keep(walk, walk->source.name) };
	err = skip_wild_call(walk);
	thread->complete =
		attached && !dwfl_getthread_frames(walk->dwfl, thread->tid, add_frame, walk);
	if (!err && !thread->frames.count)
		err = vector__push(&thread->frames, describe(walk, walk->source.pc, false));
	err = err ?: vector__push(&report->threads, *thread);
	if (err)
		vector__free(&thread->frames);
	return err;
}

int backtrace__collect(const struct dying_process *process, struct pool *strings,
		       struct crash_report *report)
{
	static const Dwfl_Callbacks files = { .find_elf = find_elf,
					      .find_debuginfo = dwfl_standard_find_debuginfo };
	static const Dwfl_Thread_Callbacks threads = { .next_thread = next_thread,
						       .memory_read = read_word,
						       .set_initial_registers = set_registers };
	struct walk walk = { .process = process, .strings = strings, .dwfl = dwfl_begin(&files) };
	bool attached;
	int err = 0;

	if (!walk.dwfl)
		return -ENOMEM;
	report_modules(&walk);
	attached = dwfl_attach_state(walk.dwfl, NULL, process->snapshot->pid, &threads, &walk);
	for (int i = 0; !err && i < SNAPSHOT_MAX_THREADS; i++) {
		walk.source = process->snapshot->threads[i];
		if (walk.source.tid)
			err = add_thread(&walk, attached, report);
	}
	dwfl_end(walk.dwfl);
	return err;
}
