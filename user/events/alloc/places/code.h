/*
 * The machine code of a file's allocator functions. Only instructions that the flow reaches are
 * decoded, so that no probe lands inside one.
 */
#pragma once

#include "base/elf/symbols.h"
#include "base/hashmap.h"
#include "base/vector.h"
#include "unwind_tables/machine_code/instruction.h"
#include "user/events/alloc/allocators.h"
#include "user/events/alloc/places/conventions.h"

/* Where a call or jump goes. */
enum destination {
	TO_UNKNOWN,   /* through a pointer, or to another file */
	TO_CODE,      /* to `target`, in this file */
	TO_ALLOCATOR, /* to `entry`, in any file */
	TO_COPY,      /* to memset, memcpy or memmove, which return their first argument */
	TO_FATAL,     /* to another file's function that never returns */
};

struct step {
	uint64_t address;
	/* A jump through the GOT is a MACHINE_JUMP. A call that never returns, a MACHINE_TRAP. */
	struct machine_instruction instruction;
	struct instruction_traits traits;
	enum destination destination;
	uint64_t target;
	const struct entry_point *entry;
};

struct allocator_code {
	const struct elf_file *elf;
	const struct machine *machine;
	const struct conventions *conventions;
	struct elf_symbol found[MAX_ENTRY_POINTS]; /* as in entry_points; address 0 if not */
	struct function_ranges *functions;         /* NULL if the file has no unwind tables */
	int error;                                 /* set when memory runs out */

	/* Private. */
	VECTOR(uint64_t) copies;
	struct hashmap returns; /* from a function's address to whether it may return */
	unsigned int depth, budget;
};

/* Returns false if the file defines no allocator function. The caller frees *code either way. */
bool allocator_code__open(struct allocator_code *code, const struct elf_file *elf);
void allocator_code__free(struct allocator_code *code);

void allocator_code__read(struct allocator_code *code, uint64_t address, struct step *out);

/*
 * Visits each instruction that a call of `start` can run, in that function and in those that it
 * jumps to, but for other allocator functions. Returns false if `visit` did, or at a limit.
 */
bool allocator_code__walk(struct allocator_code *code, uint64_t start,
			  bool (*visit)(const struct step *step, void *context), void *context);

/* Given a bit for each register that holds some value before the step, those that do after it. */
uint32_t allocator_code__carry(const struct allocator_code *code, const struct step *step,
			       uint32_t holders);

static inline bool step__branches(const struct step *step)
{
	return step->instruction.flow == MACHINE_BRANCH ||
	       step->instruction.flow == MACHINE_BRANCH_IF_ZERO ||
	       step->instruction.flow == MACHINE_BRANCH_IF_NONZERO;
}

static inline bool step__jumps(const struct step *step)
{
	return step__branches(step) || step->instruction.flow == MACHINE_JUMP ||
	       step->instruction.flow == MACHINE_JUMP_INDIRECT;
}

/* Whether the next instruction always follows it. */
static inline bool step__goes_on(const struct step *step)
{
	return step->instruction.flow == MACHINE_NEXT || step->instruction.flow == MACHINE_NOP ||
	       step->instruction.flow == MACHINE_CALL || step->instruction.flow == MACHINE_SYSCALL;
}

static inline bool step__is_in(const struct step *step, const struct elf_symbol *function)
{
	return step->address - function->address < function->size;
}

static inline uint64_t step__next(const struct step *step)
{
	return step->address + step->instruction.length;
}
