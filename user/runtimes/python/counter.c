#include "user/runtimes/python/counter.h"

#include "base/elf/symbols.h"
#include "base/macros.h"
#include "unwind_tables/machine_code/instruction.h"

/* The longest that _PyCode_New may take to come to the counter. */
#define LONGEST_CONSTRUCTOR 8192
#define MOST_BYTES_TO_STORE 64
#define X86_LOAD 0x8b
#define X86_STORE 0x89

/* The code objects that are frozen into 3.12 have taken the first numbers. */
#define FEWEST_FROZEN 100
#define MOST_FROZEN 65536

#define LARGEST_INTERPRETER (4 * MIB)
#define LARGEST_FIRST_VERSION 2
#define VERSION_CACHE_SIZE (64 * KIB)

#define LONGEST_MAIN 32

/* The address of the variable, if this is `mov` between one of 32 bits and a register. */
static uint64_t moved_variable(struct bytes instruction, uint64_t next, uint8_t opcode)
{
	/* A REX prefix without the bit for 64 bits. */
	if (instruction.size == 7 && (instruction.data[0] & 0xf8) == 0x40)
		instruction = bytes__from(instruction, 1);
	if (instruction.size != 6 || instruction.data[0] != opcode ||
	    (instruction.data[1] & 0xc7) != 5)
		return 0;
	return next + (uint64_t)(int32_t)bytes__uint(instruction, 2, 4);
}

/* It is the first variable that the constructor loads and soon stores. */
static uint64_t find_in_x86_code(const struct elf_file *elf, uint64_t constructor)
{
	struct bytes code = elf_file__at(elf, constructor);
	size_t size = MIN(code.size, LONGEST_CONSTRUCTOR), loaded_at = 0;
	struct machine_instruction instruction;
	uint64_t loaded = 0;

	for (size_t at = 0; at < size; at += instruction.length) {
		struct bytes bytes;
		uint64_t next, variable;

		machine_x86_64.skim(code.data + at, size - at, constructor + at, &instruction);
		bytes = bytes__slice(code, at, instruction.length);
		next = constructor + at + instruction.length;
		variable = moved_variable(bytes, next, X86_LOAD);
		if (variable) {
			loaded = variable;
			loaded_at = at;
		} else if (loaded && at - loaded_at <= MOST_BYTES_TO_STORE &&
			   moved_variable(bytes, next, X86_STORE) == loaded) {
			return loaded;
		}
	}
	return 0;
}

uint64_t python_counter__find_global(const struct elf_file *elf)
{
	uint64_t constructor = elf_symbols__exported(elf, "_PyCode_New"), address = 0, first;

	if (constructor && elf->machine == EM_X86_64)
		address = find_in_x86_code(elf, constructor);
	if (!address)
		address = elf_symbols__variable(elf, "_Py_next_func_version", sizeof(uint32_t));
	first = bytes__uint(elf_file__at(elf, address), 0, sizeof(uint32_t));
	return address && first >= FEWEST_FROZEN && first <= MOST_FROZEN ? address : 0;
}

/*
 * The file has the interpreter's first state. In that, the counter is the only small number before
 * as many zeros as the cache of versions takes, which follows it.
 */
uint64_t python_counter__find_field(const struct elf_file *elf, uint64_t interpreter, uint64_t size)
{
	struct bytes state = bytes__slice(elf_file__at(elf, interpreter), 0, size);
	uint64_t found = 0, last = 0, last_value = 0;

	if (state.size > LARGEST_INTERPRETER)
		return 0;
	for (uint64_t at = 0; at + sizeof(uint32_t) <= state.size; at += sizeof(uint32_t)) {
		uint32_t value;

		memcpy(&value, state.data + at, sizeof(value));
		if (value) {
			last = at;
			last_value = value;
		} else if (at - last == VERSION_CACHE_SIZE && last_value &&
			   last_value <= LARGEST_FIRST_VERSION) {
			if (found)
				return 0;
			found = interpreter + last;
		}
	}
	return found;
}

/* Whether `main` only jumps to Py_BytesMain, as that of the python command does. */
static bool runs_python_once(const struct elf_file *elf)
{
	const struct machine *machine = machine__for(elf->machine);
	uint64_t start = elf_symbols__exported(elf, "main")
				 ?: elf_symbols__function(elf, "main", LONGEST_MAIN);
	struct bytes code = elf_file__at(elf, start);
	size_t size = machine && start ? MIN(code.size, LONGEST_MAIN) : 0;
	struct machine_instruction instruction;

	for (size_t at = 0; at < size; at += instruction.length) {
		machine->skim(code.data + at, size - at, start + at, &instruction);
		if (instruction.flow != MACHINE_NEXT && instruction.flow != MACHINE_NOP)
			return instruction.flow == MACHINE_JUMP &&
			       instruction.target == elf_symbols__exported(elf, "Py_BytesMain");
	}
	return false;
}

bool python_counter__may_restart(const struct elf_file *elf, unsigned int minor)
{
	return !elf->is_program || (minor >= 13 && !runs_python_once(elf));
}
