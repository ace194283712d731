#include "unwind_tables/machine_code/landmarks.h"

#include <errno.h>

#include "base/elf/symbols.h"
#include "base/hashmap.h"
#include "base/macros.h"

/* The marks take twice this much memory. */
#define MAX_CODE_BYTES (16 * MIB)
#define MAX_REGIONS 65536
#define MAX_CALLS 262144
#define MAX_ENTRY_SIZE 64
#define MAX_SYMBOLS 1000000
/* With this many returns that pop arguments, code is a VM's own, such as V8's builtins. */
#define FOREIGN_RETURNS 8
/* Code that is decoded out of step recovers at once; random bytes keep failing to decode. */
#define DATA_PROBE_SIZE 128
#define DATA_PROBE_FAILURES 3
#define DATA_STRIDE 2048
/* A function may lie between two small tables. */
#define MIN_TABLE_SIZE 8192

struct call {
	uint64_t address;
	/* 0 if the call is indirect. */
	uint64_t target;
	/* The next instruction that is not padding. */
	uint64_t next;
	/* The nearest later instruction that jumps to `next`, or 0. */
	uint64_t rejoined_from;
	bool padded;
};

/* How many calls of one function there are, and how many of them look like the end of another. */
struct callee {
	uint32_t calls, last, padded;
};

struct reading {
	const struct elf_file *elf;
	const struct machine *machine;
	struct machine_map *map;
	VECTOR(struct call) calls;
};

/* Most gaps are the padding between two functions. */
static bool is_all_padding(const struct reading *reading, struct address_range gap)
{
	struct machine_instruction instruction;
	struct bytes code = elf_file__at(reading->elf, gap.start);
	size_t size = MIN(code.size, gap.end - gap.start);

	for (size_t at = 0; at < size; at += instruction.length) {
		reading->machine->skim(code.data + at, size - at, gap.start + at, &instruction);
		if (!machine_instruction__is_padding(&instruction))
			return false;
	}
	return true;
}

static int map_gaps(const struct reading *reading, const struct unwind_builder *builder)
{
	size_t room = MAX_CODE_BYTES;
	struct address_range gap;
	int err = 0;

	for (uint64_t at = 0; !err && unwind_builder__next_gap(builder, at, &gap); at = gap.end) {
		if (gap.end - gap.start > room || reading->map->regions.count == MAX_REGIONS)
			continue;
		room -= gap.end - gap.start;
		if (!is_all_padding(reading, gap))
			err = machine_map__add(reading->map, reading->elf, gap);
	}
	return err;
}

/* Not the full symbol table, which also has the cold parts of functions. */
static void mark_exports(const struct reading *reading)
{
	struct elf_symbols symbols;

	if (!elf_file__nonempty_section(reading->elf, ".dynsym"))
		return;
	symbols = elf_symbols__find(reading->elf, SHT_DYNSYM);
	for (size_t i = 0; i < MIN(symbols.count, MAX_SYMBOLS); i++) {
		struct elf_symbol symbol = elf_symbols__at(&symbols, i);

		if (symbol.type == STT_FUNC && symbol.section != SHN_UNDEF)
			machine_map__set(reading->map, symbol.address, MACHINE_MARK_REFERENCED);
	}
}

/*
 * Marks what the entry point calls as a function. No trace finds that call, since the entry point
 * has its rule already, and the callee has no return that could confirm a guess.
 */
static void mark_first_call(const struct reading *reading)
{
	struct machine_instruction instruction;
	struct bytes code = elf_file__at(reading->elf, reading->elf->entry);

	for (size_t at = 0; at < MIN(code.size, MAX_ENTRY_SIZE); at += instruction.length) {
		reading->machine->skim(code.data + at, code.size - at, reading->elf->entry + at,
				       &instruction);
		if (instruction.flow == MACHINE_CALL || instruction.flow == MACHINE_JUMP) {
			machine_map__set(reading->map, instruction.target, MACHINE_MARK_REFERENCED);
			return;
		}
	}
}

static int note_call(struct reading *reading, uint64_t address,
		     const struct machine_instruction *instruction)
{
	struct call call = { .address = address,
			     .target = instruction->target,
			     .next = address + instruction->length };

	if (call.target)
		machine_map__set(reading->map, call.target, MACHINE_MARK_CALLED);
	return reading->calls.count < MAX_CALLS ? vector__push(&reading->calls, call) : 0;
}

static void note_padding(struct reading *reading, uint64_t address, size_t length)
{
	struct call *call =
		reading->calls.count ? &reading->calls.items[reading->calls.count - 1] : NULL;

	if (call && call->next == address) {
		call->next += length;
		call->padded = true;
	}
}

static void note_backward_jump(struct reading *reading, uint64_t address, uint64_t target)
{
	struct call *calls = reading->calls.items;
	size_t first = COUNT_LEADING(reading->calls.count, i, calls[i].next < target);

	if (first < reading->calls.count && calls[first].next == target &&
	    !calls[first].rejoined_from)
		calls[first].rejoined_from = address;
}

static bool looks_like_data(const struct reading *reading, const uint8_t *bytes, uint64_t address)
{
	struct machine_instruction instruction;
	int failures = 0;

	for (size_t at = 0; at < DATA_PROBE_SIZE; at += instruction.length) {
		reading->machine->skim(bytes + at, 2UL * DATA_PROBE_SIZE - at, address + at,
				       &instruction);
		if (instruction.flow == MACHINE_INVALID && bytes[at] &&
		    ++failures == DATA_PROBE_FAILURES)
			return true;
	}
	return false;
}

/* Claims a large table, such as OpenSSL keeps among its code, without decoding all of it. */
static uint64_t skip_data(const struct reading *reading, struct machine_region *region,
			  uint64_t start)
{
	uint64_t end = start;

	for (uint64_t at = start; at + 2UL * DATA_PROBE_SIZE <= region->end; at += DATA_STRIDE) {
		if (!looks_like_data(reading, region->code + (at - region->start), at))
			break;
		end = at;
	}
	if (end - start < MIN_TABLE_SIZE)
		return start;
	for (uint64_t at = start; at < end; at++)
		region->marks[at - region->start] |= MACHINE_MARK_CLAIMED;
	return end;
}

static int read_region(struct reading *reading, struct machine_region *region)
{
	struct machine_instruction instruction;
	int foreign_returns = 0, err = 0;
	uint64_t next_probe = 0;

	for (uint64_t at = region->start; !err && at < region->end; at += instruction.length) {
		reading->machine->skim(region->code + (at - region->start), region->end - at, at,
				       &instruction);
		if (instruction.flow == MACHINE_CALL)
			err = note_call(reading, at, &instruction);
		else if (instruction.flow == MACHINE_NEXT && instruction.target)
			machine_map__set(reading->map, instruction.target, MACHINE_MARK_REFERENCED);
		else if (machine_instruction__is_padding(&instruction))
			note_padding(reading, at, instruction.length);
		else if (instruction.target && instruction.target < at)
			note_backward_jump(reading, at, instruction.target);
		if (instruction.flow == MACHINE_INVALID && at >= next_probe) {
			at = skip_data(reading, region, at);
			next_probe = at + DATA_PROBE_SIZE;
		}
		if (instruction.pops_arguments && ++foreign_returns == FOREIGN_RETURNS)
			region->end = region->start;
	}
	return err;
}

static bool is_last_in_function(const struct machine_map *map, const struct call *call)
{
	const uint16_t *mark = machine_map__mark(map, call->next);

	return !mark || (*mark & MACHINE_MARK_START);
}

/*
 * A function never returns if its callers often end with the call. Once is not enough: error()
 * ends the program for some arguments only, and padding also comes before loops.
 */
static int mark_dead_ends(struct reading *reading)
{
	struct hashmap callees = HASHMAP(uint64_t, struct callee);

	vector__for_each(&reading->calls, call) {
		struct callee *callee = hashmap__insert(&callees, &call->target, NULL);

		if (!callee) {
			hashmap__free(&callees);
			return -ENOMEM;
		}
		callee->calls++;
		if (is_last_in_function(reading->map, call))
			callee->last++;
		else
			callee->padded += call->padded;
	}
	vector__for_each(&reading->calls, call) {
		const struct callee *callee = hashmap__find(&callees, &call->target);

		if (call->target && callee->last &&
		    (callee->last + callee->padded) * 4 >= callee->calls)
			machine_map__set(reading->map, call->address, MACHINE_MARK_DEAD_END);
	}
	hashmap__free(&callees);
	return 0;
}

/* The first called address from `address` on, or else the end of its region. */
static uint64_t next_function(const struct machine_map *map, uint64_t address)
{
	const struct machine_region *region = machine_map__region(map, address);

	while (region && address < region->end &&
	       !(region->marks[address - region->start] & MACHINE_MARK_CALLED))
		address++;
	return address;
}

/*
 * The cold parts of all functions lie side by side before them, and most end in a call that never
 * returns. One begins where a jump from beyond the next function lands, so no trace goes on from a
 * call into it. If the call does return, nothing is lost: the jump leads there with the same frame.
 */
static void mark_ends_of_cold_parts(struct reading *reading)
{
	uint64_t function = 0;

	vector__for_each(&reading->calls, call) {
		if (!call->rejoined_from)
			continue;
		if (function < call->next)
			function = next_function(reading->map, call->next);
		if (function <= call->rejoined_from)
			machine_map__set(reading->map, call->address, MACHINE_MARK_DEAD_END);
	}
}

int machine_landmarks__find(const struct unwind_builder *builder, const struct machine *machine,
			    struct machine_map *map)
{
	struct reading reading = { unwind_builder__elf(builder), machine, map, {} };
	int err = map_gaps(&reading, builder);

	if (err || !map->regions.count)
		return err;
	mark_exports(&reading);
	mark_first_call(&reading);
	for (size_t i = 0; !err && i < map->regions.count; i++)
		err = read_region(&reading, &map->regions.items[i]);
	mark_ends_of_cold_parts(&reading);
	if (!err)
		err = mark_dead_ends(&reading);
	vector__free(&reading.calls);
	return err;
}
