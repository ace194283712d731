#include "unwind_tables/machine_code_trace.h"

#include <errno.h>

#include "base/macros.h"

#define MAX_STEPS 65536
#define MAX_FRAMES 16384
#define MAX_ATTEMPTS 16
#define MAX_PADDING 64
#define MAX_DEAD_ENDS 256
#define MAX_CALLS_BACK 256

enum {
	DIGEST_UNKNOWN = 1,
	DIGEST_RECORD,
	DIGEST_FIRST_DEPTH
};

/* A way into an instruction. */
struct path {
	struct machine_frame frame;
	/* The index of a frame that may well be equal, so that it need not be stored again. */
	uint32_t like;
	uint32_t last_call;
};

struct machine_trace machine_trace__create(const struct machine *machine,
					   const struct machine_map *map, size_t budget)
{
	return (struct machine_trace){
		.machine = machine,
		.map = map,
		.budget = budget,
		.indexes = HASHMAP(uint64_t, uint32_t),
	};
}

void machine_trace__free(struct machine_trace *trace)
{
	vector__free(&trace->steps);
	vector__free(&trace->frames);
	vector__free(&trace->pending);
	vector__free(&trace->dead_ends);
	hashmap__free(&trace->indexes);
}

void machine_trace__decode(const struct machine_trace *trace, uint64_t address,
			   struct machine_instruction *out)
{
	const struct machine_region *region = machine_map__region(trace->map, address);

	if (region)
		trace->machine->decode(region->code + (address - region->start),
				       region->end - address, address, out);
	else
		*out = (struct machine_instruction){ .flow = MACHINE_INVALID, .length = 1 };
}

uint16_t machine_trace__digest(const struct machine_trace *trace, const struct machine_frame *frame)
{
	const struct machine *machine = trace->machine;
	int32_t depth;

	if (frame->thread == MACHINE_ROOT)
		return DIGEST_UNKNOWN;
	if (machine_frame__depth(frame, machine, &depth))
		return DIGEST_FIRST_DEPTH +
		       (uint32_t)depth / 8 % (MACHINE_MARK_DIGEST - DIGEST_FIRST_DEPTH);
	return machine_frame__has_record(frame, machine) ? DIGEST_RECORD : DIGEST_UNKNOWN;
}

static const struct machine_step *call_step(const struct machine_trace *trace, uint32_t call)
{
	return &trace->steps.items[call - 1];
}

static uint64_t after_padding(struct machine_trace *trace, const struct machine_step *step)
{
	uint64_t start = step->address + step->length, address = start;
	struct machine_instruction instruction;

	while (address - start < MAX_PADDING && trace->budget) {
		const uint16_t *mark = machine_map__mark(trace->map, address);

		if (!mark || (*mark & MACHINE_MARK_START))
			break;
		trace->budget--;
		machine_trace__decode(trace, address, &instruction);
		if (instruction.flow != MACHINE_NOP)
			break;
		address += instruction.length;
	}
	return address;
}

static bool is_dead_end(struct machine_trace *trace, uint64_t address)
{
	vector__for_each(&trace->dead_ends, dead_end) {
		if (*dead_end == address)
			return true;
	}
	return false;
}

static void add_dead_end(struct machine_trace *trace, uint64_t address)
{
	if (trace->dead_ends.count < MAX_DEAD_ENDS && !is_dead_end(trace, address) &&
	    vector__push(&trace->dead_ends, address))
		trace->error = -ENOMEM;
}

/* The cold parts of all functions lie before them, side by side, and most end in a call. */
static uint32_t first_cold_call(const struct machine_trace *trace, const struct path *path)
{
	uint32_t call = path->last_call, found = 0;

	for (int turn = 0; call && turn < MAX_CALLS_BACK; turn++) {
		if (call_step(trace, call)->address < trace->steps.items[0].address)
			found = call;
		call = call_step(trace, call)->last_call;
	}
	return found;
}

/* Most contradictions come from running on past a call that never returns. */
static void contradict(struct machine_trace *trace, const struct path *path, uint32_t suspect_call)
{
	trace->contradicted = true;
	if (trace->suspect)
		return;
	if (!suspect_call)
		suspect_call = first_cold_call(trace, path);
	if (suspect_call)
		trace->suspect = call_step(trace, suspect_call)->address;
}

/* A call right before the place of a contradiction is no mere suspect. */
static void blame_if_adjacent(struct machine_trace *trace, uint32_t call, uint64_t address)
{
	if (call && after_padding(trace, call_step(trace, call)) == address)
		add_dead_end(trace, call_step(trace, call)->address);
}

/* A function that we ran into from a call leaves with the sp of that call. */
static uint32_t call_with_same_sp(const struct machine_trace *trace, const struct path *path)
{
	struct machine_value sp = machine_frame__sp(&path->frame, trace->machine);
	uint32_t call = path->last_call;

	for (int turn = 0; call && turn < MAX_CALLS_BACK; turn++) {
		const struct machine_step *step = call_step(trace, call);

		if (machine_value__equal(sp, machine_frame__sp(&trace->frames.items[step->frame],
							       trace->machine)))
			return call;
		call = step->last_call;
	}
	return 0;
}

/* For a return, or a tail call. */
static void leave(struct machine_trace *trace, const struct path *path)
{
	struct unwind_rule rule;
	int32_t depth;

	if (path->frame.thread == MACHINE_ROOT)
		return;
	trace->returns = true;
	if (!machine_frame__depth(&path->frame, trace->machine, &depth)) {
		if (call_with_same_sp(trace, path))
			contradict(trace, path, call_with_same_sp(trace, path));
	} else if (depth) {
		contradict(trace, path, call_with_same_sp(trace, path));
		/* With no call to blame, further attempts would end the same way. */
		if (!trace->suspect && !trace->ignores_abi)
			trace->pending.count = 0;
	} else if (machine_frame__rule(&path->frame, trace->machine, &rule)) {
		trace->confirmed = true;
	}
}

static void join_claimed(struct machine_trace *trace, const struct path *path, uint64_t address,
			 uint16_t theirs)
{
	uint16_t ours = machine_trace__digest(trace, &path->frame);

	trace->returns = true;
	if (theirs && (ours == DIGEST_UNKNOWN || theirs == DIGEST_UNKNOWN))
		return;
	if (ours == theirs) {
		trace->confirmed = true;
	} else if (!theirs || !machine_frame__has_record(&path->frame, trace->machine) ||
		   (ours != DIGEST_RECORD && theirs != DIGEST_RECORD)) {
		blame_if_adjacent(trace, path->last_call, address);
		contradict(trace, path, 0);
	}
}

static uint32_t keep_frame(struct machine_trace *trace, const struct machine_frame *frame,
			   uint32_t like)
{
	if (like < trace->frames.count &&
	    !memcmp(frame, &trace->frames.items[like], sizeof(*frame)))
		return like;
	if (vector__push(&trace->frames, *frame)) {
		trace->error = -ENOMEM;
		return 0;
	}
	return (uint32_t)trace->frames.count - 1;
}

static void join_step(struct machine_trace *trace, const struct path *path, uint32_t index)
{
	struct machine_step *step = &trace->steps.items[index];
	struct machine_frame merged = trace->frames.items[step->frame];
	uint32_t frame;

	if (!machine_frame__merge(&merged, trace->machine, &path->frame)) {
		blame_if_adjacent(trace, path->last_call, step->address);
		blame_if_adjacent(trace, step->last_call, step->address);
		contradict(trace, path, 0);
		return;
	}
	frame = keep_frame(trace, &merged, step->frame);
	if (frame != step->frame && vector__push(&trace->pending, index))
		trace->error = -ENOMEM;
	step->frame = frame;
}

static void enter(struct machine_trace *trace, const struct path *path, uint64_t address)
{
	struct machine_step step = { .address = address, .last_call = path->last_call };
	bool added;
	uint32_t *index = hashmap__insert(&trace->indexes, &address, &added);

	if (index && !added) {
		join_step(trace, path, *index);
		return;
	}
	step.frame = keep_frame(trace, &path->frame, path->like);
	if (index)
		*index = (uint32_t)trace->steps.count;
	if (!index || vector__push(&trace->steps, step) || vector__push(&trace->pending, *index))
		trace->error = -ENOMEM;
}

static void go_to(struct machine_trace *trace, const struct path *path, uint64_t address)
{
	const uint16_t *mark = machine_map__mark(trace->map, address);
	bool own_start = address == trace->steps.items[0].address;

	if (trace->error)
		return;
	if (!mark || ((*mark & MACHINE_MARK_CALLED) && !own_start))
		leave(trace, path);
	else if (*mark & MACHINE_MARK_CLAIMED)
		join_claimed(trace, path, address, *mark & MACHINE_MARK_DIGEST);
	else
		enter(trace, path, address);
}

static bool is_aligned(const struct machine_frame *frame, const struct machine *machine)
{
	struct machine_value sp = machine_frame__sp(frame, machine);

	return sp.offset % 16 == 0;
}

/* The ABI fixes sp's alignment at a call, or on arm64 has the link register saved before it. */
static void check_call(struct machine_trace *trace, const struct path *path)
{
	const struct machine *machine = trace->machine;
	const struct machine_frame *previous = NULL;
	int32_t depth;

	if (path->frame.thread == MACHINE_ROOT ||
	    !machine_frame__depth(&path->frame, machine, &depth))
		return;
	if (path->last_call)
		previous = &trace->frames.items[call_step(trace, path->last_call)->frame];
	if (!machine__calls_push(machine))
		trace->doubted |= !path->frame.stored[UNWIND_SLOT_RA].kind;
	else if (is_aligned(&path->frame, machine))
		trace->plausible = true;
	else if (previous && is_aligned(previous, machine))
		contradict(trace, path, path->last_call);
	else
		trace->doubted = true;
}

static void check_prologue(struct machine_trace *trace, const struct path *path)
{
	uint8_t link = trace->machine->slot_registers[UNWIND_SLOT_RA];

	if (path->frame.thread == MACHINE_ROOT)
		return;
	if (path->frame.stored[UNWIND_SLOT_RA].kind)
		contradict(trace, path, path->last_call);
	else if (path->frame.registers[link].kind == MACHINE_CALLERS)
		trace->plausible = true;
}

static bool may_return(struct machine_trace *trace, const struct machine_step *call,
		       uint64_t target)
{
	const uint16_t *callee = machine_map__mark(trace->map, target);
	const uint16_t *next = machine_map__mark(trace->map, after_padding(trace, call));

	if (callee && (*callee & MACHINE_MARK_DEAD_END))
		return false;
	return next && !(*next & MACHINE_MARK_START) && !is_dead_end(trace, call->address) &&
	       !(*machine_map__mark(trace->map, call->address) & MACHINE_MARK_DEAD_END);
}

/* After clone, the side of the branch on which the result is zero is the new thread. */
static void branch(struct machine_trace *trace, struct path *path, uint64_t if_zero,
		   uint64_t otherwise)
{
	if (path->frame.thread != MACHINE_EITHER) {
		go_to(trace, path, if_zero);
		go_to(trace, path, otherwise);
		return;
	}
	path->frame.thread = MACHINE_PARENT;
	go_to(trace, path, otherwise);
	path->frame = (struct machine_frame){ .thread = MACHINE_ROOT };
	go_to(trace, path, if_zero);
}

static void follow(struct machine_trace *trace, struct path *path, uint32_t index,
		   const struct machine_instruction *instruction)
{
	const struct machine_step *step = &trace->steps.items[index];
	uint64_t next = step->address + step->length;

	switch (instruction->flow) {
	case MACHINE_CALL:
		check_call(trace, path);
		path->last_call = index + 1;
		if (may_return(trace, step, instruction->target))
			go_to(trace, path, next);
		break;
	case MACHINE_BRANCH:
		go_to(trace, path, instruction->target);
		go_to(trace, path, next);
		break;
	case MACHINE_BRANCH_IF_ZERO:
		branch(trace, path, instruction->target, next);
		break;
	case MACHINE_BRANCH_IF_NONZERO:
		branch(trace, path, next, instruction->target);
		break;
	case MACHINE_JUMP:
		go_to(trace, path, instruction->target);
		break;
	case MACHINE_RETURN:
		leave(trace, path);
		break;
	case MACHINE_INVALID:
		blame_if_adjacent(trace, path->last_call, step->address);
		contradict(trace, path, 0);
		break;
	case MACHINE_JUMP_INDIRECT:
		trace->returns = true;
		break;
	case MACHINE_TRAP:
		break;
	default:
		go_to(trace, path, next);
	}
}

static bool overlaps_known_code(const struct machine_trace *trace, const struct machine_step *step)
{
	const uint16_t *marks = machine_map__mark(trace->map, step->address);

	for (unsigned int i = 1; i < step->length; i++) {
		if (marks[i] & (MACHINE_MARK_CALLED | MACHINE_MARK_CLAIMED))
			return true;
	}
	return false;
}

static void visit(struct machine_trace *trace, uint32_t index)
{
	struct machine_step *step = &trace->steps.items[index];
	struct path path = { trace->frames.items[step->frame], step->frame, step->last_call };
	struct machine_instruction instruction;

	machine_trace__decode(trace, step->address, &instruction);
	step->length = instruction.length;
	if (overlaps_known_code(trace, step))
		instruction.flow = MACHINE_INVALID;
	step->flow = (uint8_t)instruction.flow;
	if (instruction.opens_function)
		check_prologue(trace, &path);
	machine_frame__apply(&path.frame, trace->machine, &instruction, step->address);
	follow(trace, &path, index, &instruction);
}

static void attempt(struct machine_trace *trace, uint64_t start, const struct machine_frame *frame)
{
	struct path path = { .frame = *frame };

	trace->steps.count = trace->frames.count = trace->pending.count = 0;
	trace->contradicted = trace->confirmed = trace->plausible = false;
	trace->doubted = trace->returns = false;
	trace->suspect = 0;
	hashmap__free(&trace->indexes);
	enter(trace, &path, start);
	while (trace->pending.count && !trace->error) {
		if (!trace->budget || trace->steps.count > MAX_STEPS ||
		    trace->frames.count > MAX_FRAMES) {
			trace->contradicted = true;
			trace->steps.count = 0;
			return;
		}
		trace->budget--;
		visit(trace, trace->pending.items[--trace->pending.count]);
	}
}

int machine_trace__run(struct machine_trace *trace, uint64_t start,
		       const struct machine_frame *frame)
{
	trace->dead_ends.count = 0;
	for (int turn = 0; turn < MAX_ATTEMPTS; turn++) {
		size_t known = trace->dead_ends.count;

		attempt(trace, start, frame);
		if (trace->error || !trace->contradicted || !trace->steps.count ||
		    trace->ignores_abi)
			break;
		if (trace->dead_ends.count == known && trace->suspect)
			add_dead_end(trace, trace->suspect);
		if (trace->dead_ends.count == known)
			break;
	}
	return trace->error;
}

void machine_trace__claim(struct machine_trace *trace)
{
	vector__for_each(&trace->steps, step) {
		uint16_t *marks = machine_map__mark(trace->map, step->address);

		marks[0] |= machine_trace__digest(trace, &trace->frames.items[step->frame]);
		for (unsigned int i = 0; i < step->length; i++)
			marks[i] |= MACHINE_MARK_CLAIMED;
	}
}

static int compare_steps(const void *a, const void *b)
{
	return COMPARE(((const struct machine_step *)a)->address,
		       ((const struct machine_step *)b)->address);
}

void machine_trace__sort(struct machine_trace *trace)
{
	vector__sort(&trace->steps, compare_steps);
}
