#include "user/events/alloc/places/code.h"

#include <errno.h>

#include "base/macros.h"
#include "unwind_tables/cfi/function_ranges.h"
#include "user/symbols/tables/plt.h"

#define MAX_STEPS_OF_FILE 2000000
#define MAX_STEPS_OF_WALK 32768
/* How many calls deep we look for proof that a function never returns. */
#define MAX_DEPTH 3
#define MAX_COPIES 16

static bool is_copy(const char *name)
{
	return !strcmp(name, "memset") || !strcmp(name, "memcpy") || !strcmp(name, "memmove");
}

static bool is_fatal(const char *name)
{
	static const char *const names[] = {
		"abort",           "exit",
		"_exit",           "__assert_fail",
		"__cxa_throw",     "__cxa_rethrow",
		"_Unwind_Resume",  "__stack_chk_fail",
		"_ZSt9terminatev", "_ZSt17__throw_bad_allocv",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(name, names[i]))
			return true;
	return false;
}

static bool search_symbols(struct allocator_code *code, uint32_t type)
{
	struct elf_symbols symbols = elf_symbols__find(code->elf, type);
	bool any = false;

	for (size_t i = 0; i < symbols.count; i++) {
		struct elf_symbol symbol = elf_symbols__at(&symbols, i);
		const char *name = bytes__string(symbols.names, symbol.name);
		const struct entry_point *entry;

		if ((symbol.type != STT_FUNC && symbol.type != STT_GNU_IFUNC) ||
		    symbol.section == SHN_UNDEF || !name)
			continue;
		if (is_copy(name) && code->copies.count < MAX_COPIES &&
		    vector__push(&code->copies, symbol.address))
			code->error = -ENOMEM;
		entry = symbol.type == STT_FUNC ? entry_point__find(name) : NULL;
		if (entry && entry_point__is_inlined_in(entry, code->elf))
			continue;
		if (entry)
			code->found[entry - entry_points] = symbol;
		any = any || entry;
	}
	return any;
}

bool allocator_code__open(struct allocator_code *code, const struct elf_file *elf)
{
	bool any;

	*code = (struct allocator_code){
		.elf = elf,
		.machine = machine__for(elf->machine),
		.conventions = conventions__for(elf->machine),
		.returns = HASHMAP(uint64_t, bool),
		.budget = MAX_STEPS_OF_FILE,
	};
	if (!elf->is_64_bit || !code->machine || !code->conventions)
		return false;
	any = search_symbols(code, SHT_SYMTAB);
	any = search_symbols(code, SHT_DYNSYM) || any;
	if (any && function_ranges__read(elf, &code->functions))
		code->functions = NULL;
	return any;
}

void allocator_code__free(struct allocator_code *code)
{
	if (code->functions)
		function_ranges__free(code->functions);
	hashmap__free(&code->returns);
	vector__free(&code->copies);
}

static bool is_copy_at(const struct allocator_code *code, uint64_t address)
{
	vector__for_each(&code->copies, copy)
		if (*copy == address)
			return true;
	return false;
}

static void go_to_address(const struct allocator_code *code, uint64_t address, struct step *step)
{
	step->target = address;
	step->destination = is_copy_at(code, address) ? TO_COPY : TO_CODE;
	for (size_t e = 0; e < entry_point_count && !step->entry; e++) {
		if (code->found[e].address == address) {
			step->destination = TO_ALLOCATOR;
			step->entry = &entry_points[e];
		}
	}
}

static void go_to_import(const struct allocator_code *code, const struct plt_stub *stub,
			 struct step *step)
{
	uint64_t own;

	if (stub->target ? is_copy(stub->target) : is_copy_at(code, stub->resolver))
		step->destination = TO_COPY;
	else if (!stub->target)
		step->destination = TO_UNKNOWN;
	else if ((step->entry = entry_point__find(stub->target)))
		step->destination = TO_ALLOCATOR;
	else if (is_fatal(stub->target))
		step->destination = TO_FATAL;
	else if ((own = elf_symbols__exported(code->elf, stub->target)))
		go_to_address(code, own, step);
}

static void find_destination(const struct allocator_code *code, struct step *step)
{
	uint64_t target = step->instruction.target;
	struct plt_stub stub;

	if (target ? plt__find(code->elf, target, &stub)
		   : step->traits.slot && plt__find_slot(code->elf, step->traits.slot, &stub))
		go_to_import(code, &stub, step);
	else if (target)
		go_to_address(code, target, step);
	if (step->instruction.flow == MACHINE_JUMP_INDIRECT && step->destination != TO_UNKNOWN)
		step->instruction.flow = MACHINE_JUMP;
}

static bool stays_inside(const struct step *step, void *context)
{
	(void)context;
	if (step__jumps(step))
		return step->destination == TO_CODE || step->destination == TO_FATAL;
	return step->instruction.flow != MACHINE_RETURN;
}

/* NOLINTBEGIN(misc-no-recursion): MAX_DEPTH bounds it. */
static bool may_return(struct allocator_code *code, uint64_t function)
{
	bool *known = hashmap__find(&code->returns, &function), returns;

	if (known || code->depth >= MAX_DEPTH)
		return !known || *known;
	code->depth++;
	returns = !allocator_code__walk(code, function, stays_inside, NULL);
	code->depth--;
	known = hashmap__insert(&code->returns, &function, NULL);
	if (known)
		*known = returns;
	return returns;
}

static bool ends_function(const struct allocator_code *code, const struct step *step)
{
	uint64_t start, end;

	return code->functions &&
	       function_ranges__find(code->functions, step->address, &start, &end) &&
	       step__next(step) >= end;
}

static bool keeps_result_and_frame(const struct step *step, void *context)
{
	const struct allocator_code *code = context;
	const struct conventions *conventions = code->conventions;
	uint32_t kept = 1U << conventions->result | 1U << conventions->sp | conventions->link;

	if (step__jumps(step))
		return step->destination == TO_CODE;
	for (unsigned int i = 0; i < step->instruction.effect_count; i++) {
		const struct machine_effect *effect = &step->instruction.effects[i];

		if (effect->operation != MACHINE_STORE && kept >> effect->reg & 1)
			return false;
	}
	return step->instruction.flow != MACHINE_INVALID && !(step->instruction.clobbers & kept);
}

/*
 * arm64's glibc jumps from calloc to a memset that has no symbol, where probes would slow all of
 * its other callers. It shows as a function that leaves its first argument, the result, alone.
 */
static bool is_unnamed_copy(struct allocator_code *code, uint64_t target)
{
	uint64_t start, end;
	bool keeps;

	if (code->conventions->result != code->conventions->arguments[0] || code->depth ||
	    !code->functions || !function_ranges__find(code->functions, target, &start, &end) ||
	    start != target)
		return false;
	code->depth++;
	keeps = allocator_code__walk(code, target, keeps_result_and_frame, code);
	code->depth--;
	return keeps;
}

void allocator_code__read(struct allocator_code *code, uint64_t address, struct step *out)
{
	const struct elf_segment *segment = elf_file__segment(code->elf, address);
	struct bytes bytes = elf_file__at(code->elf, address);

	*out = (struct step){ address, .instruction = { MACHINE_INVALID, .length = 1 } };
	if (!segment || !segment->executable || !bytes.size || !code->budget)
		return;
	code->budget--;
	code->machine->decode(bytes.data, bytes.size, address, &out->instruction);
	if (out->instruction.flow == MACHINE_INVALID)
		return;
	bytes.size = out->instruction.length;
	out->traits = code->conventions->traits(bytes, address);
	if (step__jumps(out) || out->instruction.flow == MACHINE_CALL)
		find_destination(code, out);
	if (out->instruction.flow == MACHINE_JUMP && out->destination == TO_CODE &&
	    is_unnamed_copy(code, out->target))
		out->destination = TO_COPY;
	if (out->instruction.flow == MACHINE_CALL &&
	    (out->destination == TO_FATAL || ends_function(code, out) ||
	     (out->destination == TO_CODE && !may_return(code, out->target))))
		out->instruction.flow = MACHINE_TRAP;
}

bool allocator_code__walk(struct allocator_code *code, uint64_t start,
			  bool (*visit)(const struct step *step, void *context), void *context)
{
	struct hashmap seen = HASHMAP(uint64_t, bool);
	VECTOR(uint64_t) pending = {};
	int err = vector__push(&pending, start);
	bool whole = true;

	while (!err && whole && pending.count) {
		uint64_t address = pending.items[--pending.count];
		struct step step;
		bool added;

		if (!hashmap__insert(&seen, &address, &added))
			err = -ENOMEM;
		if (err || !added)
			continue;
		allocator_code__read(code, address, &step);
		whole = code->budget && seen.count < MAX_STEPS_OF_WALK && visit(&step, context);
		if (step__jumps(&step) && step.destination == TO_CODE)
			err = vector__push(&pending, step.target);
		if (!err && (step__goes_on(&step) || step__branches(&step)))
			err = vector__push(&pending, step__next(&step));
	}
	vector__free(&pending);
	hashmap__free(&seen);
	code->error = err ? err : code->error;
	return whole && !err;
}
/* NOLINTEND(misc-no-recursion) */

uint32_t allocator_code__carry(const struct allocator_code *code, const struct step *step,
			       uint32_t holders)
{
	const struct machine_instruction *instruction = &step->instruction;
	bool copies = instruction->flow == MACHINE_CALL && step->destination == TO_COPY &&
		      holders >> code->conventions->arguments[0] & 1;

	for (unsigned int i = 0; i < instruction->effect_count; i++) {
		const struct machine_effect *effect = &instruction->effects[i];
		uint32_t moved;

		if (effect->operation == MACHINE_STORE || effect->operation == MACHINE_COMPARE_SP ||
		    effect->reg == MACHINE_NO_REGISTER)
			continue;
		moved = effect->operation == MACHINE_SET && !effect->offset &&
			holders >> effect->base & 1;
		holders = (holders & ~(1U << effect->reg)) | moved << effect->reg;
	}
	return (holders & ~instruction->clobbers) | (uint32_t)copies << code->conventions->result;
}
