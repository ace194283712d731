#include "user/events/alloc/places/entries.h"

#include <errno.h>

#define MAX_OPENING_STEPS 64

/* What is known before an instruction of the straight code that opens a function. */
struct opening {
	struct step step;
	uint32_t holders[PROBE_ARGUMENTS]; /* the registers that hold each argument */
	uint32_t link;
	int64_t depth; /* how far sp has gone down */
};

struct reentry_search {
	const struct allocator_code *code;
	const struct elf_symbol *function;
	uint64_t place;
	uint64_t epilogue_next; /* the next instruction of an epilogue */
};

static struct opening begin(struct allocator_code *code, size_t index)
{
	struct opening opening = { .link = code->conventions->link };

	for (int i = 0; i < PROBE_ARGUMENTS; i++)
		opening.holders[i] =
			1U << code->conventions->arguments[entry_points[index].arguments[i]];
	allocator_code__read(code, code->found[index].address, &opening.step);
	return opening;
}

/* Adds what the step adds to sp. Returns false if it sets sp in another way. */
static bool add_stack_change(const struct allocator_code *code, const struct step *step,
			     int64_t *sum)
{
	uint8_t sp = code->conventions->sp;

	for (unsigned int i = 0; i < step->instruction.effect_count; i++) {
		const struct machine_effect *effect = &step->instruction.effects[i];

		if (effect->reg != sp || effect->operation == MACHINE_STORE)
			continue;
		if (effect->operation != MACHINE_SET || effect->base != sp)
			return false;
		*sum += effect->offset;
	}
	return !(step->instruction.clobbers >> sp & 1);
}

/* Returns false if the next instruction could not have the probe, nor any later one. */
static bool advance(struct allocator_code *code, struct opening *opening, enum allocator_call call)
{
	const struct step *step = &opening->step;
	int64_t change = 0;

	if ((step->instruction.flow != MACHINE_NEXT && step->instruction.flow != MACHINE_NOP) ||
	    step->traits.loads_exclusively || !add_stack_change(code, step, &change))
		return false;
	opening->depth -= change;
	opening->link = allocator_code__carry(code, step, opening->link) & code->conventions->link;
	for (unsigned int i = 0; i < PROBE_ARGUMENTS; i++) {
		opening->holders[i] = allocator_code__carry(code, step, opening->holders[i]);
		if (!opening->holders[i] && allocator_call__reads(call, i))
			return false;
	}
	allocator_code__read(code, step__next(step), &opening->step);
	return opening->link == code->conventions->link &&
	       probe_cookie__fits(opening->depth, PROBE_DEPTH_BITS);
}

/* A jump through a pointer is a tail call if it ends an epilogue. Else it may be a switch's. */
static bool stays_out_of_opening(const struct step *step, void *context)
{
	struct reentry_search *search = context;
	uint64_t start = search->function->address;
	bool in_epilogue = step->address == search->epilogue_next;
	int64_t change = 0;

	if (step->instruction.flow == MACHINE_JUMP_INDIRECT)
		return in_epilogue || !step__is_in(step, search->function);
	if (step->instruction.flow == MACHINE_NEXT &&
	    (in_epilogue || (add_stack_change(search->code, step, &change) && change > 0)))
		search->epilogue_next = step__next(step);
	return !step__jumps(step) || step->target <= start || step->target > search->place;
}

static struct opening choose(struct allocator_code *code, size_t index)
{
	struct reentry_search search = { code, .function = &code->found[index] };
	struct opening first = begin(code, index), opening = first;

	for (int i = 0; !opening.step.traits.emulated; i++)
		if (i == MAX_OPENING_STEPS || !advance(code, &opening, entry_points[index].call))
			return first;
	search.place = opening.step.address;
	if (search.place == first.step.address ||
	    !allocator_code__walk(code, first.step.address, stays_out_of_opening, &search))
		return first;
	return opening;
}

static uint8_t argument_word(const struct allocator_code *code, uint32_t holders)
{
	return holders ? code->conventions->saved_at((uint8_t)__builtin_ctz(holders)) : 0;
}

uint64_t entries__place(struct allocator_code *code, size_t index, struct ways_out ways,
			place_list *places)
{
	struct opening opening = choose(code, index);
	struct place *place = place_list__at(places, &opening.step);

	if (!place) {
		code->error = -ENOMEM;
		return opening.step.address;
	}
	place->cookie.call = entry_points[index].call;
	place->cookie.rank = ways.some_unknown ? entry_points[index].rank : 0;
	place->cookie.is_noted = ways.has_shared_handover;
	place->cookie.first = argument_word(code, opening.holders[0]);
	place->cookie.second = argument_word(code, opening.holders[1]);
	place->cookie.third = argument_word(code, opening.holders[2]);
	place->cookie.depth = (uint64_t)opening.depth / 8;
	return place->address;
}
