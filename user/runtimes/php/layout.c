#include "user/runtimes/php/layout.h"

#include <ctype.h>
#include <stdio.h>

#include "base/elf/symbols.h"
#include "kernel/abi/php.h"
#include "unwind_tables/cfi/function_ranges.h"
#include "unwind_tables/machine_code/instruction.h"
#include "user/runtimes/interpreters/loops.h"
#include "user/runtimes/php/globals.h"
#include "user/runtimes/php/jit.h"

#define MAJOR 8
#define LONGEST_GETTER 256

#define OFFSETS(frame, op_count, ops, file, child, flags)                                         \
	{                                                                                         \
		.globals_frame = (frame), .function_op_count = (op_count), .function_ops = (ops), \
		.function_file = (file), .function_first_line = (file) + 8,                       \
		.generator_child = (child), .generator_placeholder = (child) + 16,                \
		.generator_flags = (flags)                                                        \
	}

/* By minor version. */
static const struct php_layout tables[] = {
	[0] = OFFSETS(488, 68, 72, 144, 176, 272),  [1] = OFFSETS(488, 68, 72, 144, 168, 264),
	[2] = OFFSETS(488, 80, 88, 152, 168, 264),  [3] = OFFSETS(488, 76, 80, 144, 168, 264),
	[4] = OFFSETS(488, 96, 104, 168, 168, 272), [5] = OFFSETS(512, 96, 104, 168, 168, 272),
};

/* Every build has the header that announces its version, whether or not it sends it. */
static bool find_version(const struct elf_file *elf, unsigned int *major, unsigned int *minor)
{
	static const char header[] = "X-Powered-By: PHP/";
	struct bytes data = elf_file__section_bytes(elf, ".rodata");
	const uint8_t *text;

	if (!data.size)
		data = elf->bytes;
	text = memmem(data.data, data.size, header, strlen(header));
	if (!text || (size_t)(data.data + data.size - text) < strlen(header) + strlen("8.0."))
		return false;
	text += strlen(header);
	if (!isdigit(text[0]) || text[1] != '.' || !isdigit(text[2]) || text[3] != '.')
		return false;
	*major = text[0] - '0';
	*minor = text[2] - '0';
	return true;
}

/* Whether an exported function loads a word from this offset of some struct. */
static bool loads(const struct elf_file *elf, const char *function, int32_t offset)
{
	const struct machine *machine = machine__for(elf->machine);
	uint64_t address = elf_symbols__exported(elf, function);
	struct bytes code = elf_file__at(elf, address);
	size_t size = machine && address ? MIN(code.size, LONGEST_GETTER) : 0;
	struct machine_instruction instruction;

	for (size_t at = 0; at < size; at += instruction.length) {
		machine->decode(code.data + at, size - at, address + at, &instruction);
		for (int i = 0; i < instruction.effect_count; i++)
			if (instruction.effects[i].operation == MACHINE_LOAD &&
			    instruction.effects[i].offset == offset)
				return true;
	}
	return false;
}

static bool find_fiber_switch(const struct elf_file *elf, struct php_layout *layout)
{
	uint64_t address = elf_symbols__exported(elf, "zend_fiber_switch_context"), end = 0;
	struct function_ranges *functions;
	bool found;

	if (!address)
		return true;
	if (function_ranges__read(elf, &functions))
		return false;
	found = function_ranges__find(functions, address, &address, &end);
	function_ranges__free(functions);
	layout->switch_start = address;
	layout->switch_size = end - address;
	layout->pass_function = elf_symbols__exported(elf, "zend_pass_function");
	return found && layout->pass_function;
}

static enum file_role refuse(struct interpreter_file *file, const char *why, const char *cure)
{
	snprintf(file->problem, sizeof(file->problem), "shows only native frames, since %s: %s.",
		 why, cure);
	return FILE_UNREADABLE_INTERPRETER;
}

enum file_role php__examine(const struct elf_file *elf, struct interpreter_file *out)
{
	uint64_t loop = elf_symbols__exported(elf, "execute_ex");
	unsigned int major = 0, minor = 0;
	struct php_layout layout;

	if (!loop || !elf_symbols__exported(elf, "zend_execute"))
		return FILE_UNRELATED;
	if (find_version(elf, &major, &minor))
		snprintf(out->version, sizeof(out->version), "%u.%u", major, minor);
	if (major != MAJOR || minor >= ARRAY_SIZE(tables))
		return refuse(out, "ebpfprof reads the releases from 8.0 to 8.5",
			      "use one of those");
	layout = tables[minor];
	if (!php_globals__find(elf, &layout))
		return refuse(out, "the executor's globals cannot be found in this build",
			      "use a usual build");
	if (!loads(elf, "zend_get_executed_filename_ex", layout.function_file) ||
	    !find_fiber_switch(elf, &layout) || !interpreter_loops__add(out, elf, loop))
		return refuse(out, "this build is not laid out as the others are",
			      "use a usual build");
	memcpy(out->described.layout, &layout, sizeof(layout));
	out->described.loop_frame = php_jit__loop_frame(elf, loop);
	return FILE_INTERPRETER;
}
