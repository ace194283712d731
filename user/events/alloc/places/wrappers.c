#include "user/events/alloc/places/wrappers.h"

#define MAX_PATHS 256

enum role {
	ROLE_OTHER,
	ROLE_ALLOCATES,
	ROLE_RESIZES,
	ROLE_STORES_BLOCK,
	ROLE_FREES,
	ROLE_MAKES_OBJECT,
};

/* An instruction, with the registers that hold the pointer to be freed or a fit result. */
struct path {
	uint64_t address;
	uint32_t holders;
};

struct proof {
	struct allocator_code *code;
	const struct elf_symbol *function;
	enum role role;
	struct path paths[MAX_PATHS];
	size_t count;
	bool passes_on, has_helper;
};

static enum role role_of(enum allocator_call call)
{
	switch (call) {
	case CALL_MALLOC:
	case CALL_CALLOC:
	case CALL_MEMALIGN:
	case CALL_WORDS:
		return ROLE_ALLOCATES;
	case CALL_REALLOC:
	case CALL_REALLOCARRAY:
		return ROLE_RESIZES;
	case CALL_POSIX_MEMALIGN:
		return ROLE_STORES_BLOCK;
	case CALL_FREE:
		return ROLE_FREES;
	case CALL_JULIA_OBJECT:
		return ROLE_MAKES_OBJECT;
	default:
		return ROLE_OTHER;
	}
}

static bool add_path(struct proof *proof, uint64_t address, uint32_t holders)
{
	for (size_t i = 0; i < proof->count; i++)
		if (proof->paths[i].address == address && proof->paths[i].holders == holders)
			return true;
	if (proof->count == MAX_PATHS)
		return false;
	proof->paths[proof->count++] = (struct path){ address, holders };
	return true;
}

/* Whether the step leaves the work to another function of the same role. */
static bool passes_on(struct proof *proof, const struct step *step, uint32_t holders)
{
	bool passes =
		step->destination == TO_ALLOCATOR && role_of(step->entry->call) == proof->role &&
		proof->code->found[step->entry - entry_points].address != proof->function->address;

	if (proof->role == ROLE_FREES)
		passes = passes && holders >> proof->code->conventions->arguments[0] & 1;
	proof->passes_on |= passes;
	return passes;
}

static bool follow_jump(struct proof *proof, const struct step *step, uint32_t holders)
{
	switch (step->destination) {
	case TO_CODE:
		return add_path(proof, step->target, holders);
	case TO_COPY:
		return proof->role == ROLE_ALLOCATES &&
		       holders >> proof->code->conventions->arguments[0] & 1;
	case TO_FATAL:
		return true;
	default:
		return passes_on(proof, step, holders);
	}
}

static bool follow_call(struct proof *proof, const struct step *step, uint32_t holders)
{
	uint32_t after = allocator_code__carry(proof->code, step, holders);

	if (proof->role == ROLE_FREES && passes_on(proof, step, holders))
		return true;
	if (proof->role == ROLE_ALLOCATES && passes_on(proof, step, holders)) {
		after |= 1U << proof->code->conventions->result;
		proof->has_helper |= !step__is_in(step, proof->function);
	}
	return add_path(proof, step__next(step), after);
}

/* Returns false if the path shows that the function is no wrapper. */
static bool follow(struct proof *proof, struct path path)
{
	bool returns_block = proof->role == ROLE_ALLOCATES || proof->role == ROLE_RESIZES;
	uint32_t holders;
	struct step step;

	allocator_code__read(proof->code, path.address, &step);
	switch (step.instruction.flow) {
	case MACHINE_INVALID:
		return false;
	case MACHINE_TRAP:
		return true;
	case MACHINE_RETURN:
		return returns_block && path.holders >> proof->code->conventions->result & 1;
	case MACHINE_CALL:
		return follow_call(proof, &step, path.holders);
	default:
		break;
	}
	holders = allocator_code__carry(proof->code, &step, path.holders) |
		  (returns_block ? step.traits.zeroes : 0);
	if (step__jumps(&step) && !follow_jump(proof, &step, holders))
		return false;
	return !(step__goes_on(&step) || step__branches(&step)) ||
	       add_path(proof, step__next(&step), holders);
}

bool wrappers__recognise(struct allocator_code *code, size_t index, bool *has_helper)
{
	struct proof proof = { code, &code->found[index],
			       .role = role_of(entry_points[index].call) };

	*has_helper = false;
	if (proof.role == ROLE_OTHER)
		return false;
	add_path(&proof, proof.function->address,
		 proof.role == ROLE_FREES ? 1U << code->conventions->arguments[0] : 0);
	for (size_t i = 0; i < proof.count; i++)
		if (!follow(&proof, proof.paths[i]))
			return false;
	*has_helper = proof.has_helper;
	return proof.passes_on;
}
