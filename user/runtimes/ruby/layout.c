#include "user/runtimes/ruby/layout.h"

#include <ctype.h>
#include <stdio.h>

#include "base/elf/symbols.h"
#include "kernel/abi/ruby.h"
#include "user/runtimes/interpreters/loops.h"
#include "user/runtimes/interpreters/thread_locals.h"
#include "user/runtimes/ruby/landmarks.h"

/* A static program has the thread-local variables of its other libraries too. */
#define MOST_LOCAL_WORDS 512

#define VERSION(major, minor) ((major)*100 + (minor))

static const struct ruby_layout ruby_3_1 = {
	.first_line_shift = 1,
	.has_stale_frames = true,
	.context_stack = 0,
	.context_stack_size = 8,
	.context_frame = 16,
	.context_thread = 48,
	.thread_context = 40,
	.frame_size = 64,
	.frame_pc = 0,
	.frame_iseq = 16,
	.frame_environment = 32,
	.frame_jit_return = 56,
	.iseq_body = 16,
	.body_type = 0,
	.body_size = 4,
	.body_instructions = 8,
	.body_path = 64,
	.body_label = 80,
	.body_first_line = 88,
	.body_lines = 120,
	.body_line_count = 136,
	.body_ranks = 144,
	.method_definition = 16,
	.method_owner = 32,
	.definition_id = 32,
	.string_length = 16,
	.string_pointer = 24,
	.string_embedded = 16,
};

/* Each version is the one before it, with some changes. */
static bool find_offsets(int version, struct ruby_layout *out)
{
	*out = ruby_3_1;
	if (version >= VERSION(3, 2)) {
		out->first_line_shift = 0;
		out->has_stale_frames = false;
		out->thread_context = 48;
		out->body_lines = 112;
		out->body_line_count = 128;
		out->body_ranks = 136;
		out->string_embedded = 24;
	}
	if (version >= VERSION(3, 3)) {
		out->frame_size = 56;
		out->frame_jit_return = 48;
	}
	if (version >= VERSION(3, 4)) {
		out->class_attached = 128;
		out->class_is_permanent = 149;
		out->class_path = 152;
	}
	if (version >= VERSION(4, 0)) {
		out->has_stale_pcs = true;
		out->class_attached = 136;
	}
	return (version >= VERSION(3, 1) && version <= VERSION(3, 4)) || version == VERSION(4, 0);
}

/* ruby_version is a string such as "3.4.8". Returns 0 if it is not. */
static int read_version(const struct elf_file *elf, uint64_t address, struct interpreter_file *out)
{
	struct bytes text = elf_file__at(elf, address);

	if (text.size < 4 || !isdigit(text.data[0]) || text.data[1] != '.' ||
	    !isdigit(text.data[2]) || text.data[3] != '.')
		return 0;
	memcpy(out->version, text.data, 3);
	return VERSION(text.data[0] - '0', text.data[2] - '0');
}

static enum file_role refuse(struct interpreter_file *out, const char *why)
{
	snprintf(out->problem, sizeof(out->problem), "shows only native frames, since %s", why);
	return FILE_UNREADABLE_INTERPRETER;
}

enum file_role ruby__examine(const struct elf_file *elf, struct interpreter_file *out)
{
	uint64_t version = elf_symbols__exported(elf, "ruby_version");
	struct ruby_landmarks landmarks;
	struct ruby_layout layout;

	if (!version || !elf_symbols__exported(elf, "rb_profile_frames"))
		return FILE_UNRELATED;
	if (!find_offsets(read_version(elf, version, out), &layout))
		return refuse(out, "ebpfprof reads Ruby 3.1 to 4.0: use one of those.");
	landmarks = ruby_landmarks__find(elf);
	if (!landmarks.stack_end || !thread_locals__find(elf, MOST_LOCAL_WORDS, &layout.locals) ||
	    !interpreter_loops__add(out, elf, landmarks.loop))
		return refuse(out, "its loop or its threads' state could not be found in its code: "
				   "use another build of it.");
	layout.context_machine_start = landmarks.stack_end - 8;
	layout.context_machine_size = landmarks.stack_end + 8;
	out->described.jit_callers_end = elf->text_end; /* for YJIT */
	out->jit_hides_line = layout.has_stale_pcs;
	layout.names = landmarks.names;
	memcpy(out->described.layout, &layout, sizeof(layout));
	return FILE_INTERPRETER;
}
