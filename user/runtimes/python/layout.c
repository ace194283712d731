#include "user/runtimes/python/layout.h"

#include <stdio.h>

#include "base/elf/symbols.h"
#include "kernel/abi/python.h"
#include "user/runtimes/interpreters/loops.h"
#include "user/runtimes/python/counter.h"
#include "user/runtimes/python/entry.h"
#include "user/runtimes/python/links.h"

#define OLDEST_MINOR 8
#define NEWEST_MINOR 15
#define FIRST_MINOR_WITH_DEBUG_OFFSETS 13
#define FIRST_MINOR_WITH_TRAMPOLINES 12
#define FIRST_MINOR_WITH_JIT 13
#define RELEASE_CANDIDATE 0xc /* from which on a version's structs stay as they are */

/* The kernel copies an object in one read, of less than 512 bytes. */
#define LARGEST_FIELD_OFFSET 496

#define STRINGS(ascii_data, other_data)                                                  \
	.string_state = 32, .string_kind_bit = 2, .string_length = 16, .bytes_size = 16, \
	.bytes_data = 32, .string_ascii_data = (ascii_data), .string_other_data = (other_data)

#define WITH_FRAME_OBJECTS(last_instruction, stack_top, locals, code, qualified_name)              \
	{                                                                                          \
		.runtime_interpreters = 32, .interpreter_threads = 8, .thread_next = 8,            \
		.thread_interpreter = 16, .thread_id = 176, .thread_frame = 24,                    \
		.frame_previous = 24, .frame_code = 32, .frame_instruction = (last_instruction),   \
		.code_first_line = 40, .code_file = 104, .code_name = 112, .code_lines = 120,      \
		.frame_stack_top = (stack_top), .frame_locals = (locals), .code_arguments = 16,    \
		.code_locals = 28, .code_cell_arguments = 96, .type_flags = 168, .type_dict = 264, \
		.type_order = 344, .function_code = (code), .function_name = (qualified_name),     \
		STRINGS(48, 72)                                                                    \
	}

/* The same on x86-64 and arm64. A test compares each with its headers. */
static const struct python_layout tables[FIRST_MINOR_WITH_DEBUG_OFFSETS] = {
	[8] = WITH_FRAME_OBJECTS(104, 72, 360, 16, 104),
	[9] = WITH_FRAME_OBJECTS(104, 72, 360, 16, 104),
	[10] = WITH_FRAME_OBJECTS(96, 80, 352, 48, 40),
	[11] = { .runtime_interpreters = 40,
		 .interpreter_threads = 16,
		 .thread_next = 8,
		 .thread_interpreter = 16,
		 .thread_id = 152,
		 .thread_frame = 56,
		 .cframe_frame = 8,
		 .frame_previous = 48,
		 .frame_code = 32,
		 .frame_instruction = 56,
		 .frame_stack_top = 64,
		 .frame_owner = 68,
		 .code_first_line = 72,
		 .code_file = 112,
		 .code_name = 128,
		 .code_lines = 136,
		 .code_instructions = 184,
		 STRINGS(48, 72) },
	[12] = { .runtime_interpreters = 40,
		 .interpreter_threads = 72,
		 .thread_next = 8,
		 .thread_interpreter = 16,
		 .thread_id = 136,
		 .thread_frame = 56,
		 .frame_previous = 8,
		 .frame_instruction = 56,
		 .frame_stack_top = 64,
		 .frame_owner = 70,
		 .entry_owner = 3,
		 .code_first_line = 68,
		 .code_version = 92,
		 .code_file = 112,
		 .code_name = 128,
		 .code_lines = 136,
		 .code_instructions = 192,
		 STRINGS(40, 56) },
};

/* _Py_DebugOffsets begins _PyRuntime. It is an array of words, with a group for each struct. */
#define DEBUG_COOKIE "xdebugpy"
#define DEBUG_VERSION 1
#define DEBUG_FREE_THREADED 2
#define DEBUG_RUNTIME_SIZE 3
#define DEBUG_INTERPRETERS_HEAD 5
#define DEBUG_INTERPRETER 6

/* Where a group begins, and two fields that have moved within theirs. */
static const struct debug_groups {
	unsigned int thread, thread_id, frame, code, bytes, string;
} debug_groups[NEWEST_MINOR + 1] = {
	[13] = { 19, 24, 28, 34, 64, 67 },
	[14] = { 22, 27, 31, 39, 74, 77 },
	[15] = { 22, 30, 39, 47, 86, 89 },
};

static uint64_t word(struct bytes offsets, unsigned int index)
{
	return bytes__uint(offsets, 8ULL * index, 8);
}

/* One that does not fit becomes the largest, which is refused later. */
static uint16_t offset(struct bytes offsets, unsigned int index)
{
	return (uint16_t)MIN(word(offsets, index), UINT16_MAX);
}

static bool read_debug_offsets(struct bytes offsets, unsigned int minor, struct python_layout *out)
{
	const struct debug_groups *at = &debug_groups[minor];
	bool has_copies = minor >= 14 && word(offsets, DEBUG_FREE_THREADED);
	uint16_t local_names = offset(offsets, at->code + 7);

	*out = (struct python_layout){
		.runtime_interpreters = offset(offsets, DEBUG_INTERPRETERS_HEAD),
		.interpreter_id = offset(offsets, DEBUG_INTERPRETER + 1),
		.interpreter_next = offset(offsets, DEBUG_INTERPRETER + 2),
		.interpreter_threads = offset(offsets, DEBUG_INTERPRETER + 3),
		.interpreter_main_thread = minor >= 14 ? offset(offsets, DEBUG_INTERPRETER + 4)
						       : offset(offsets, DEBUG_INTERPRETER + 3) + 8,
		.thread_next = offset(offsets, at->thread + 2),
		.thread_interpreter = offset(offsets, at->thread + 3),
		.thread_frame = offset(offsets, at->thread + 4),
		.thread_id = offset(offsets, at->thread_id),
		.frame_previous = offset(offsets, at->frame + 1),
		.frame_code = offset(offsets, at->frame + 2),
		.frame_instruction = offset(offsets, at->frame + 3),
		.frame_owner = offset(offsets, at->frame + 5),
		.entry_owner = 3,
		.frame_copy = has_copies ? offset(offsets, at->frame + 7) : 0,
		.code_file = offset(offsets, at->code + 1),
		.code_name = offset(offsets, at->code + 3),
		.code_lines = offset(offsets, at->code + 4),
		.code_first_line = offset(offsets, at->code + 5),
		.code_version = local_names - sizeof(uint32_t), /* it is not listed itself */
		.code_instructions = offset(offsets, at->code + 9),
		.code_copies = has_copies ? offset(offsets, at->code + 10) : 0,
		.bytes_size = offset(offsets, at->bytes + 1),
		.bytes_data = offset(offsets, at->bytes + 2),
		.string_state = offset(offsets, at->string + 1),
		.string_kind_bit = has_copies ? 8 : 2,
		.string_length = offset(offsets, at->string + 2),
		.string_ascii_data = offset(offsets, at->string + 3),
		.string_other_data = offset(offsets, at->string + 3) + 16,
	};
	/* A build that has moved the groups would not have all of these agree. */
	return bytes__equal(bytes__slice(offsets, 0, 8),
			    (struct bytes){ (const uint8_t *)DEBUG_COOKIE, 8 }) &&
	       word(offsets, DEBUG_VERSION) >> 16 == (3U << 8 | minor) &&
	       local_names == out->code_first_line + 28 && out->thread_id > out->thread_frame &&
	       out->frame_owner > out->frame_instruction && out->string_length == out->bytes_size &&
	       out->string_state == out->string_length + 16;
}

/* The kernel reads these from the direct map, where a page's neighbour must not be touched. */
static bool fields_lie_in_heads(const struct python_layout *layout)
{
	return layout->thread_interpreter < layout->thread_id &&
	       layout->bytes_size + 16 <= MIN(layout->bytes_data, layout->code_size) &&
	       layout->string_state + 8 <= layout->string_ascii_data &&
	       layout->code_first_line + 8 <= layout->code_size;
}

static bool set_sizes(struct python_layout *layout)
{
	unsigned int frame = MAX(MAX(layout->frame_previous, layout->frame_code),
				 MAX(layout->frame_instruction, layout->frame_copy));
	unsigned int code = MAX(MAX(layout->code_file, layout->code_name),
				MAX(layout->code_lines, layout->code_version));

	layout->frame_size = MAX(frame + 8, layout->frame_owner + 2U);
	layout->code_size = code + 8;
	return MAX(MAX(frame, code), MAX(layout->frame_owner, layout->thread_id)) <=
		       LARGEST_FIELD_OFFSET &&
	       layout->string_other_data <= LARGEST_FIELD_OFFSET && fields_lie_in_heads(layout);
}

/* As PY_VERSION_HEX. Before 3.11 only the symbols that each version added tell; 0 if older still.
 */
static uint32_t find_version(const struct elf_file *elf)
{
	static const struct {
		const char *symbol;
		uint32_t version;
	} additions[] = {
		{ "Py_NewRef", 0x030a00f0 },   { "PyFrame_GetCode", 0x030900f0 },
		{ "Py_RunMain", 0x030800f0 },  { "PyContext_New", 0x030700f0 },
		{ "PyOS_FSPath", 0x030600f0 },
	};
	uint64_t address = elf_symbols__exported(elf, "Py_Version");

	if (address)
		return (uint32_t)bytes__uint(elf_file__at(elf, address), 0, 4);
	for (size_t i = 0; i < ARRAY_SIZE(additions); i++)
		if (elf_symbols__exported(elf, additions[i].symbol))
			return additions[i].version;
	return 0;
}

/* The main interpreter is the last field of _PyRuntime. */
static int32_t find_code_counter(const struct elf_file *elf, const struct python_layout *layout)
{
	struct bytes runtime = elf_file__at(elf, layout->runtime);
	uint64_t size = word(runtime, DEBUG_INTERPRETER), address;
	uint64_t interpreter = layout->runtime + word(runtime, DEBUG_RUNTIME_SIZE) - size;

	if (layout->minor < 12 || layout->frame_code != PYTHON_FRAME_CODE ||
	    layout->frame_previous != PYTHON_FRAME_PREVIOUS ||
	    layout->frame_instruction != PYTHON_FRAME_INSTRUCTION)
		return 0;
	address = layout->minor == 12 ? python_counter__find_global(elf)
				      : python_counter__find_field(elf, interpreter, size);
	return address && address - layout->runtime + INT32_MAX <= 2ULL * INT32_MAX
		       ? (int32_t)(address - layout->runtime)
		       : 0;
}

static enum file_role refuse(struct interpreter_file *file, unsigned int minor, const char *why)
{
	snprintf(file->problem, sizeof(file->problem), "shows only native frames, since %s: %s",
		 why,
		 minor >= FIRST_MINOR_WITH_TRAMPOLINES
			 ? "start it with -X perf, or give a command --jit-env."
			 : "use a usual build of 3.8 or later.");
	return FILE_UNREADABLE_INTERPRETER;
}

static enum file_role describe(const struct elf_file *elf, uint32_t version,
			       struct interpreter_file *out)
{
	uint64_t runtime = elf_symbols__exported(elf, "_PyRuntime");
	uint64_t loop = elf_symbols__exported(elf, "_PyEval_EvalFrameDefault");
	unsigned int minor = version >> 16 & 0xff;
	struct python_layout layout;
	bool known;

	if (version >> 24 != 3 || minor < OLDEST_MINOR || minor > NEWEST_MINOR ||
	    (version >> 4 & 0xf) < RELEASE_CANDIDATE)
		return refuse(out, minor, "ebpfprof reads the releases from 3.8 to 3.15");
	if (minor < FIRST_MINOR_WITH_DEBUG_OFFSETS) {
		layout = tables[minor];
		/* --with-trace-refs makes every object larger. */
		known = !elf_symbols__exported(elf, "PyModule_Create2TraceRefs");
	} else {
		known = read_debug_offsets(elf_file__at(elf, runtime), minor, &layout);
	}
	layout.runtime = runtime;
	layout.minor = (uint8_t)minor;
	if (!runtime || !known || !set_sizes(&layout) || !interpreter_loops__add(out, elf, loop))
		return refuse(out, minor, "this build is not laid out as the others are");
	layout.code_counter = find_code_counter(elf, &layout);
	layout.may_restart = minor >= 12 && python_counter__may_restart(elf, minor);
	if (minor == 11 || minor == 12) {
		layout.entry = python_entry__find(elf, loop, layout.thread_frame);
		for (size_t i = 0; i < out->loop_count; i++)
			python_links__find(elf, out->loops[i], &layout);
	}
	out->jit_hides_line = minor >= FIRST_MINOR_WITH_JIT;
	memcpy(out->described.layout, &layout, sizeof(layout));
	return FILE_INTERPRETER;
}

enum file_role python__examine(const struct elf_file *elf, struct interpreter_file *out)
{
	uint32_t version;

	if (elf_symbols__exported(elf, "PyInit__greenlet") ||
	    elf_symbols__exported(elf, "PyInit_greenlet"))
		return FILE_COROUTINES;
	if (!elf_symbols__exported(elf, "PyEval_EvalFrameEx") &&
	    !elf_symbols__exported(elf, "_PyEval_EvalFrameDefault"))
		return FILE_UNRELATED;
	version = find_version(elf);
	if (version)
		snprintf(out->version, sizeof(out->version), "%u.%u", version >> 24,
			 version >> 16 & 0xff);
	else
		snprintf(out->version, sizeof(out->version), "before 3.6");
	return describe(elf, version, out);
}
