/*
 * A return probe would replace the return address, which breaks exceptions, fibers and the
 * program's own backtraces. So a result is read on the function's way out. arm64's kernel emulates
 * the return instruction, and x86-64's does not: there the probe goes on the last jump before it,
 * if the straight code in between takes the result from a register.
 */
#include "user/events/alloc/places/exits.h"

#include <errno.h>

#define MAX_RUN 256
#define MAX_PLACES 2048

/* The value reg + offset, or NULL. */
struct value {
	uint8_t reg;
	bool is_null;
	int64_t offset;
};

/* How, before some instruction, to compute what the function returns and its sp at that time. */
struct outcome {
	struct value result, sp;
};

struct search {
	struct allocator_code *code;
	const struct elf_symbol *function;
	place_list *places;
	bool results;
	/* posix_memalign stores its block, so nothing is known before it returns. */
	bool only_at_returns;
	/* A restartable sequence is not restarted if the kernel is stepping a copy of its code. */
	bool may_step_anywhere;
	struct ways_out ways;
	struct step run[MAX_RUN];
};

/* Turns a value after the step into the same value before it. Returns false if that is unknown. */
static bool undo(const struct conventions *conventions, const struct step *step,
		 struct value *value)
{
	const struct machine_instruction *instruction = &step->instruction;

	if (value->is_null || (step->traits.zeroes >> value->reg & 1 && !value->offset))
		return value->is_null = true;
	if (instruction->flow == MACHINE_CALL && step->destination == TO_COPY &&
	    value->reg == conventions->result) {
		value->reg = conventions->arguments[0];
		return true;
	}
	if (instruction->clobbers >> value->reg & 1)
		return false;
	for (unsigned int i = instruction->effect_count; i-- > 0;) {
		const struct machine_effect *effect = &instruction->effects[i];

		if (effect->reg != value->reg || effect->operation == MACHINE_STORE)
			continue;
		if (effect->operation != MACHINE_SET)
			return false;
		value->reg = effect->base;
		value->offset += effect->offset;
	}
	return true;
}

/* Returns a cookie without an exit if the outcome does not fit in one. */
static union probe_cookie encode(const struct conventions *conventions, struct outcome outcome,
				 enum probe_exit exit)
{
	struct value result = outcome.result, sp = outcome.sp;

	if (sp.is_null || (sp.reg != conventions->sp && sp.reg != conventions->fp) ||
	    !probe_cookie__fits(sp.offset, PROBE_FRAME_BITS) ||
	    !probe_cookie__fits(result.offset, PROBE_OFFSET_BITS))
		return (union probe_cookie){};
	return (union probe_cookie){
		.exit = result.is_null ? EXIT_FAILURE_AHEAD : exit,
		.result = result.is_null ? 0 : conventions->saved_at(result.reg),
		.result_offset = (uint64_t)result.offset / 8,
		.frame_from_fp = sp.reg == conventions->fp,
		.frame = (uint64_t)sp.offset / 8,
	};
}

static bool have_same_exit(union probe_cookie one, union probe_cookie other)
{
	return one.exit == other.exit && one.result == other.result &&
	       one.result_offset == other.result_offset &&
	       one.frame_from_fp == other.frame_from_fp && one.frame == other.frame;
}

/* Returns false if the instruction cannot stand for this exit, as when it has another. */
static bool add_exit(struct search *search, const struct step *step, uint8_t condition,
		     union probe_cookie exit)
{
	struct place *place;

	if (!exit.exit || (step__branches(step) && !condition) ||
	    search->places->count >= MAX_PLACES)
		return false;
	place = place_list__at(search->places, step);
	if (!place) {
		search->code->error = -ENOMEM;
		return false;
	}
	if (!place->cookie.exit) {
		exit.condition = condition;
		place->cookie.bits |= exit.bits;
	} else if (!have_same_exit(place->cookie, exit)) {
		return false;
	} else if (place->cookie.condition != condition) {
		place->cookie.condition = 0;
	}
	return true;
}

static struct outcome outcome_in(const struct search *search, uint8_t reg)
{
	return (struct outcome){ { .reg = reg }, { .reg = search->code->conventions->sp } };
}

static void add_return(struct search *search, const struct step *step)
{
	const struct conventions *conventions = search->code->conventions;
	union probe_cookie exit =
		encode(conventions, outcome_in(search, conventions->result), EXIT_RETURN);

	search->ways.some_unknown |= !add_exit(search, step, 0, exit);
}

/*
 * Reads straight code, up to and with the first instruction that is not. Returns how many of them
 * search->run has: of a long run, only the last ones.
 */
static size_t read_run(struct search *search, uint64_t address)
{
	size_t count = 0;

	do {
		count %= MAX_RUN;
		allocator_code__read(search->code, address, &search->run[count]);
		address = step__next(&search->run[count]);
	} while (step__goes_on(&search->run[count++]));
	return count;
}

/* The kernel refuses some instructions, but none of the plain ones that the decoder describes. */
static bool can_step(const struct search *search, const struct step *step)
{
	return search->may_step_anywhere && (step->instruction.effect_count || step->traits.zeroes);
}

/*
 * If the code at `address` runs straight to a return, probes the jump that led there, which may be
 * NULL. Failing that it probes the earliest instruction that knows the result, which the fewest
 * other paths share. A conditional jump to a failure is left alone, since all calls would pay.
 */
static void add_run(struct search *search, const struct step *jump, uint8_t condition,
		    uint64_t address)
{
	const struct conventions *conventions = search->code->conventions;
	size_t at = read_run(search, address) - 1;
	const struct step *last = &search->run[at], *earliest = last;
	struct outcome outcome = outcome_in(search, conventions->result);
	union probe_cookie exit = {};

	if (search->run[0].address != address)
		jump = NULL;
	if (last->instruction.flow != MACHINE_RETURN || last->traits.emulated)
		return;
	for (; at > 0; at--) {
		const struct step *step = &search->run[at - 1];

		if (!undo(conventions, step, &outcome.result) ||
		    !undo(conventions, step, &outcome.sp))
			break;
		if (can_step(search, step) &&
		    encode(conventions, outcome, EXIT_RESULT_AHEAD).exit) {
			exit = encode(conventions, outcome, EXIT_RESULT_AHEAD);
			earliest = step;
		}
	}
	if (!at && jump && !(outcome.result.is_null && condition) &&
	    add_exit(search, jump, condition, encode(conventions, outcome, EXIT_RESULT_AHEAD)))
		return;
	if (!add_exit(search, earliest, 0, exit))
		add_return(search, last);
}

static void add_jump(struct search *search, const struct step *step)
{
	const struct conventions *conventions = search->code->conventions;
	struct outcome outcome = outcome_in(search, conventions->arguments[0]);
	uint8_t condition = step->traits.condition;

	if (step->destination == TO_UNKNOWN) {
		search->ways.some_unknown = true;
	} else if (step->destination == TO_ALLOCATOR &&
		   !allocator_call__only_frees(step->entry->call)) {
		bool is_shared = !step__is_in(step, search->function);
		enum probe_exit exit = is_shared ? EXIT_SHARED_HANDOVER : EXIT_HANDOVER;

		search->ways.has_shared_handover |= is_shared;
		search->ways.some_unknown |=
			!add_exit(search, step, condition, encode(conventions, outcome, exit));
	} else if (step->destination == TO_COPY && search->results) {
		add_exit(search, step, condition, encode(conventions, outcome, EXIT_RESULT_AHEAD));
	}
}

static bool visit(const struct step *step, void *context)
{
	struct search *search = context;
	uint8_t condition = step->traits.condition;

	if (step__jumps(step))
		add_jump(search, step);
	if (!search->results)
		return true;
	if (step->instruction.flow == MACHINE_RETURN &&
	    (step->traits.emulated || search->only_at_returns))
		add_return(search, step);
	if (!search->only_at_returns && step__jumps(step) && step->destination == TO_CODE)
		add_run(search, step, condition, step->target);
	/* The lowest bit of a condition code negates it. */
	if (!search->only_at_returns && step__branches(step))
		add_run(search, step, condition ? condition ^ 1 : 0, step__next(step));
	return true;
}

struct ways_out exits__place(struct allocator_code *code, size_t index, bool results,
			     place_list *places)
{
	struct search *search = malloc(sizeof(*search));
	uint64_t start = code->found[index].address;
	struct ways_out ways = {};
	bool whole;

	if (!search) {
		code->error = -ENOMEM;
		return ways;
	}
	*search = (struct search){
		.code = code,
		.function = &code->found[index],
		.places = places,
		.results = results,
		.only_at_returns = entry_points[index].call == CALL_POSIX_MEMALIGN,
		.may_step_anywhere = !elf_file__section(code->elf, "__rseq_cs"),
	};
	if (results && !search->only_at_returns)
		add_run(search, NULL, 0, start);
	whole = allocator_code__walk(code, start, visit, search);
	ways = search->ways;
	ways.some_unknown |= !whole;
	free(search);
	return ways;
}
