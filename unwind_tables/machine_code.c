/*
 * A stripped file does not say where its functions start, nor where a switch statement jumps. So
 * we sweep the code, and at each instruction that no path has reached, we guess: it is a case of
 * the last switch, or else a function. The trace from there shows which guess holds.
 */
#include "unwind_tables/machine_code.h"

#include <errno.h>

#include "base/macros.h"
#include "unwind_tables/machine_code_trace.h"

/* The marks take twice this much memory. */
#define MAX_CODE_BYTES (8 * MIB)
#define MAX_REGIONS 65536
#define MAX_DECODED_INSTRUCTIONS 4000000
#define MAX_DISPATCHES 8192
#define MAX_SYMBOLS 1000000
/* So many returns that pop arguments betray a virtual machine's own code, such as V8's builtins. */
#define FOREIGN_RETURNS 8

struct sweep {
	struct unwind_builder *builder;
	const struct unwind_image *image;
	const struct machine *machine;
	struct machine_map map;
	struct machine_trace trace;
	/* The frame at each indirect jump that lies ahead. */
	struct hashmap dispatches;
	/* The frame at the current function's switch. */
	struct machine_frame dispatch;
	bool has_dispatch;
};

static void skim(const struct machine *machine, const struct machine_region *region,
		 uint64_t address, struct machine_instruction *out)
{
	machine->skim(region->code + (address - region->start), region->end - address, address,
		      out);
}

static bool is_padding(const struct machine_instruction *instruction)
{
	return instruction->flow == MACHINE_NOP || instruction->flow == MACHINE_TRAP ||
	       instruction->flow == MACHINE_INVALID;
}

/* Nearly every gap is the padding between two functions. */
static uint64_t skip_padding(const struct sweep *sweep, struct address_range gap)
{
	size_t size;
	const uint8_t *code = unwind_image__at(sweep->image, gap.start, &size);
	struct machine_instruction instruction;
	size_t at = 0;

	size = MIN(size, gap.end - gap.start);
	while (at < size) {
		instruction.length = 1;
		if (code[at] != 0xcc || sweep->machine != &machine_x86_64) {
			sweep->machine->skim(code + at, size - at, gap.start + at, &instruction);
			if (!is_padding(&instruction))
				break;
		}
		at += instruction.length;
	}
	return at;
}

static int map_gaps(struct sweep *sweep)
{
	size_t room = MAX_CODE_BYTES, padding = MAX_CODE_BYTES;
	struct address_range gap;
	int err = 0;

	for (uint64_t at = 0; !err && unwind_builder__next_gap(sweep->builder, at, &gap);
	     at = gap.end) {
		size_t size = gap.end - gap.start;

		if (size > room || size > padding || sweep->map.regions.count == MAX_REGIONS)
			continue;
		if (skip_padding(sweep, gap) == size) {
			padding -= size;
			continue;
		}
		room -= size;
		err = machine_map__add(&sweep->map, sweep->image, gap);
	}
	return err;
}

static void set_mark(const struct machine_map *map, uint64_t address, uint16_t bit)
{
	uint16_t *mark = machine_map__mark(map, address);

	if (mark)
		*mark |= bit;
}

static void mark_targets(const struct sweep *sweep, struct machine_region *region)
{
	struct machine_instruction instruction;
	int foreign_returns = 0;

	for (uint64_t at = region->start; at < region->end; at += instruction.length) {
		skim(sweep->machine, region, at, &instruction);
		if (instruction.flow == MACHINE_CALL && instruction.target)
			set_mark(&sweep->map, instruction.target, MACHINE_MARK_CALLED);
		else if (instruction.flow == MACHINE_NEXT && instruction.target)
			set_mark(&sweep->map, instruction.target, MACHINE_MARK_REFERENCED);
		if (instruction.pops_arguments && ++foreign_returns == FOREIGN_RETURNS)
			region->end = region->start;
	}
}

/* Not the full symbol table, which also has the cold parts of functions. */
static void mark_exports(const struct sweep *sweep)
{
	struct unwind_section section;
	Elf64_Sym symbol;

	if (!unwind_image__section(sweep->image, ".dynsym", &section))
		return;
	for (size_t i = 0; i < MIN(section.size / sizeof(symbol), MAX_SYMBOLS); i++) {
		memcpy(&symbol, section.data + i * sizeof(symbol), sizeof(symbol));
		if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF)
			set_mark(&sweep->map, symbol.st_value, MACHINE_MARK_REFERENCED);
	}
}

static int add_rules(struct sweep *sweep)
{
	struct machine_trace *trace = &sweep->trace;
	const struct machine_step *steps = trace->steps.items;
	int err = 0;

	machine_trace__sort(trace);
	for (size_t i = 0; !err && i < trace->steps.count;) {
		uint64_t start = steps[i].address, end = start;
		uint32_t frame = steps[i].frame;
		struct unwind_rule rule;

		for (; i < trace->steps.count && steps[i].address == end && steps[i].frame == frame;
		     i++)
			end += steps[i].length;
		if (machine_frame__rule(&trace->frames.items[frame], sweep->machine, &rule))
			err = unwind_builder__add(sweep->builder, start, end, &rule);
	}
	return err;
}

/* With an empty frame the jump may be a tail call, so any other tells more. */
static void consider_dispatch(struct sweep *sweep, const struct machine_frame *frame)
{
	int32_t depth;

	if (!sweep->has_dispatch || !machine_frame__depth(frame, sweep->machine, &depth) || depth)
		sweep->dispatch = *frame;
	sweep->has_dispatch = true;
}

static int note_dispatches(struct sweep *sweep, uint64_t start)
{
	vector__for_each(&sweep->trace.steps, step) {
		const struct machine_frame *frame = &sweep->trace.frames.items[step->frame];
		struct machine_frame *kept;

		if (step->address < start)
			continue;
		if (step->flow != MACHINE_JUMP_INDIRECT || frame->thread == MACHINE_ROOT ||
		    sweep->dispatches.count == MAX_DISPATCHES)
			continue;
		kept = hashmap__insert(&sweep->dispatches, &step->address, NULL);
		if (!kept)
			return -ENOMEM;
		*kept = *frame;
		set_mark(&sweep->map, step->address, MACHINE_MARK_DISPATCH);
		if (!sweep->has_dispatch)
			consider_dispatch(sweep, frame);
	}
	return 0;
}

static int accept_trace(struct sweep *sweep, uint64_t start)
{
	int err = add_rules(sweep);

	machine_trace__claim(&sweep->trace);
	return err ? err : note_dispatches(sweep, start);
}

/* Whether the next claimed instruction carries on the function that is before `address`. */
static bool is_inside_function(const struct machine_region *region, uint64_t address)
{
	uint64_t end = MIN(region->end, address + 64 * KIB);

	for (; address < end; address++) {
		uint16_t mark = region->marks[address - region->start];

		if (mark & (MACHINE_MARK_CALLED | MACHINE_MARK_CLAIMED))
			return !(mark & MACHINE_MARK_CALLED);
	}
	return false;
}

static int try_case(struct sweep *sweep, const struct machine_region *region, uint64_t address)
{
	struct machine_trace *trace = &sweep->trace;
	int err = machine_trace__run(trace, address, &sweep->dispatch);

	if (err || trace->contradicted)
		return err;
	if (trace->confirmed || (!trace->doubted && is_inside_function(region, address)))
		return accept_trace(sweep, address);
	return 0;
}

static int try_function(struct sweep *sweep, uint64_t address, uint16_t mark)
{
	struct machine_frame frame = machine_frame__at_entry(sweep->machine);
	struct machine_trace *trace = &sweep->trace;
	int err = machine_trace__run(trace, address, &frame);

	if (err || trace->contradicted)
		return err;
	if (trace->confirmed || (mark & MACHINE_MARK_CALLED) ||
	    ((mark & MACHINE_MARK_REFERENCED) && !trace->doubted))
		return accept_trace(sweep, address);
	return 0;
}

/* Some linkers give a library the entry point of its first function, which returns. */
static int try_entry_point(struct sweep *sweep)
{
	struct machine_frame frame = { .thread = MACHINE_ROOT };
	int err;

	if (!machine_map__mark(&sweep->map, sweep->image->entry))
		return 0;
	err = machine_trace__run(&sweep->trace, sweep->image->entry, &frame);
	if (err || sweep->trace.contradicted)
		return err;
	vector__for_each(&sweep->trace.steps, step) {
		if (step->flow == MACHINE_RETURN)
			return 0;
	}
	return accept_trace(sweep, sweep->image->entry);
}

static int try_guesses(struct sweep *sweep, const struct machine_region *region, uint64_t address)
{
	const uint16_t *mark = &region->marks[address - region->start];
	int err = 0;

	if (sweep->has_dispatch)
		err = try_case(sweep, region, address);
	if (!err && !(*mark & MACHINE_MARK_CLAIMED))
		err = try_function(sweep, address, *mark);
	return err;
}

static void pass_dispatch(struct sweep *sweep, uint64_t address)
{
	const struct machine_frame *frame = hashmap__find(&sweep->dispatches, &address);

	if (frame)
		consider_dispatch(sweep, frame);
	hashmap__remove(&sweep->dispatches, &address);
}

static bool ends_block(const struct machine_instruction *instruction)
{
	return instruction->flow == MACHINE_JUMP || instruction->flow == MACHINE_JUMP_INDIRECT ||
	       instruction->flow == MACHINE_RETURN || instruction->flow == MACHINE_TRAP ||
	       instruction->flow == MACHINE_INVALID;
}

/* Moves past an instruction, but not past a place inside it where code is known to start. */
static uint64_t advance(const struct machine_region *region, uint64_t address, size_t length)
{
	uint64_t end = address + length;

	while (++address < end && !(region->marks[address - region->start] &
				    (MACHINE_MARK_CALLED | MACHINE_MARK_CLAIMED)))
		;
	return address;
}

static int sweep_region(struct sweep *sweep, const struct machine_region *region)
{
	bool starts_block = true;
	int err = 0;

	sweep->has_dispatch = false;
	for (uint64_t at = region->start; !err && at < region->end && sweep->trace.budget;) {
		uint16_t mark = region->marks[at - region->start];
		struct machine_instruction instruction;

		if (mark & MACHINE_MARK_CALLED)
			sweep->has_dispatch = false;
		if (mark & MACHINE_MARK_DISPATCH)
			pass_dispatch(sweep, at);
		if (mark & MACHINE_MARK_CLAIMED) {
			starts_block = true;
			at++;
			continue;
		}
		skim(sweep->machine, region, at, &instruction);
		if ((mark & (MACHINE_MARK_CALLED | MACHINE_MARK_REFERENCED)) ||
		    (starts_block && !is_padding(&instruction))) {
			err = try_guesses(sweep, region, at);
			starts_block = false;
		}
		if (region->marks[at - region->start] & MACHINE_MARK_DISPATCH)
			pass_dispatch(sweep, at);
		starts_block |= ends_block(&instruction);
		at = advance(region, at, instruction.length);
	}
	return err;
}

static int sweep_map(struct sweep *sweep)
{
	int err;

	mark_exports(sweep);
	vector__for_each(&sweep->map.regions, region)
		mark_targets(sweep, region);
	err = try_entry_point(sweep);
	for (size_t i = 0; !err && i < sweep->map.regions.count; i++)
		err = sweep_region(sweep, &sweep->map.regions.items[i]);
	return err;
}

int machine_code__add_rules(struct unwind_builder *builder)
{
	struct sweep sweep = {
		.builder = builder,
		.image = unwind_builder__image(builder),
		.dispatches = HASHMAP(uint64_t, struct machine_frame),
	};
	int err;

	sweep.machine = machine__for(sweep.image->machine);
	if (!sweep.machine)
		return 0;
	sweep.trace = machine_trace__create(sweep.machine, &sweep.map, MAX_DECODED_INSTRUCTIONS);
	err = map_gaps(&sweep);
	if (!err && sweep.map.regions.count)
		err = sweep_map(&sweep);
	hashmap__free(&sweep.dispatches);
	machine_trace__free(&sweep.trace);
	machine_map__free(&sweep.map);
	return err;
}
