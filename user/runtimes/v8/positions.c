#include "user/runtimes/v8/positions.h"

#include <errno.h>

#include "base/macros.h"

#define FUNCTION_ENTRY (-1)
#define LIKELY_ENTRY_SIZE 4

/* The first four bytecodes are prefixes: Wide, ExtraWide and the debugger's forms of those. */
#define PREFIXES 4
#define OPERAND_WIDTHS 3

/*
 * Relocations are written backwards. An exit has four in a row, each a mode, a step of the pc and a
 * number: the script offset, the inlining, the reason in one byte, and the exit's own number.
 */
#define EXIT_RECORD_SIZE 21
#define LONG_RECORD_TAG 3
#define MODE_STEP 4

struct v8_position v8_position__unpack(uint64_t bits)
{
	/* The lowest bit marks a place in V8's own source. */
	if (bits & 1)
		return V8_NOWHERE;
	return (struct v8_position){ (int32_t)(bits >> 1 & 0x3fffffff) - 1,
				     (int32_t)(bits >> 31 & 0xffff) - 1 };
}

struct v8_position v8_positions__find(const v8_positions *rows, int64_t at)
{
	size_t begun = COUNT_LEADING(rows->count, i, rows->items[i].at <= at);

	return begun ? rows->items[begun - 1].position : V8_NOWHERE;
}

/* A row takes the place of one at the same offset, and one that changes nothing is left out. */
static int add_row(v8_positions *rows, uint64_t at, struct v8_position position)
{
	struct v8_position_row row = { (int32_t)at, position };

	if (rows->count && rows->items[rows->count - 1].at == row.at)
		rows->count--;
	if (rows->count &&
	    !memcmp(&rows->items[rows->count - 1].position, &position, sizeof(position)))
		return 0;
	return vector__push(rows, row);
}

static uint64_t unzigzag(uint64_t number)
{
	return number >> 1 ^ -(number & 1);
}

int v8_positions__decode(struct bytes table, bool has_breakable_bit, v8_positions *out)
{
	struct cursor cursor = cursor__at(table, 0);
	uint64_t at = (uint64_t)FUNCTION_ENTRY, bits = 0;
	int err = vector__reserve(out, out->count + table.size / LIKELY_ENTRY_SIZE);

	while (!err && cursor__left(&cursor)) {
		/* The step's lowest bits say whether it begins a statement, and can be stopped at.
		 */
		at += cursor__uleb(&cursor) >> (has_breakable_bit ? 2 : 1);
		bits += unzigzag(cursor__uleb(&cursor));
		if (!cursor.failed)
			err = add_row(out, at, v8_position__unpack(bits));
	}
	return err;
}

/* With its prefix; 0 if it is no bytecode. */
static uint64_t size_of_bytecode(const struct v8_baseline *baseline, uint64_t at)
{
	uint64_t first = bytes__uint(baseline->bytecode, at, 1), count, size;

	count = baseline->bytecode_sizes.size / OPERAND_WIDTHS;
	if (first >= PREFIXES)
		return first < count ? baseline->bytecode_sizes.data[first] : 0;
	size = bytes__uint(baseline->bytecode_sizes,
			   (1 + first % 2) * count + bytes__uint(baseline->bytecode, at + 1, 1), 1);
	return size ? 1 + size : 0;
}

int v8_positions__of_baseline(const struct v8_baseline *baseline, const v8_positions *of_bytecode,
			      v8_positions *out)
{
	struct cursor sizes = cursor__at(baseline->code_sizes, 0);
	uint64_t pc = cursor__uleb(&sizes), at = 0, size = 1;
	int err = add_row(out, 0, v8_positions__find(of_bytecode, FUNCTION_ENTRY));

	for (; !err && size && at < baseline->bytecode.size && cursor__left(&sizes); at += size) {
		err = add_row(out, pc, v8_positions__find(of_bytecode, (int64_t)at));
		pc += cursor__uleb(&sizes);
		size = size_of_bytecode(baseline, at);
	}
	if (at != baseline->bytecode.size || cursor__left(&sizes))
		out->count = 0;
	return err;
}

static int32_t backward_int(const uint8_t *last)
{
	return (int32_t)(last[0] | last[-1] << 8 | last[-2] << 16 | (uint32_t)last[-3] << 24);
}

/* The modes' numbers change with each version, but these four always follow each other. */
static bool is_exit_record(const uint8_t *last)
{
	return last[0] % MODE_STEP == LONG_RECORD_TAG && last[-6] == last[0] + MODE_STEP &&
	       last[-12] == last[0] + 2 * MODE_STEP && last[-15] == last[0] + 3 * MODE_STEP &&
	       !last[-7] && !last[-13] && !last[-16];
}

int v8_positions__of_exits(struct bytes relocations, v8_positions *out)
{
	int err = 0;

	for (size_t end = relocations.size; !err && end >= EXIT_RECORD_SIZE; end--) {
		const uint8_t *last = relocations.data + end - 1;
		uint32_t number;

		if (!is_exit_record(last))
			continue;
		number = (uint32_t)backward_int(last - 17);
		err = add_row(out, number,
			      (struct v8_position){ backward_int(last - 2),
						    backward_int(last - 8) })
			      ?: add_row(out, number + 1ULL, V8_NOWHERE);
		end -= EXIT_RECORD_SIZE - 1;
	}
	return err;
}

/* The sizes of an entry's fields. One that has an exit has a second pc, for its trampoline. */
struct safepoint_format {
	uint64_t count;
	size_t pc, exit, entry;
};

static struct safepoint_format read_safepoint_format(struct bytes header, size_t count_offset)
{
	uint64_t bits = bytes__uint(header, count_offset + 4, 4);
	struct safepoint_format format = { bytes__uint(header, count_offset, 4), bits >> 4 & 7,
					   bits >> 7 & 7, 0 };

	if (!(bits & 1) || !format.pc || !format.exit)
		return (struct safepoint_format){};
	format.entry = 2 * format.pc + format.exit + 1 + (bits >> 1 & 7);
	return format;
}

uint64_t v8_safepoints__size(struct bytes header, size_t count_offset)
{
	struct safepoint_format format = read_safepoint_format(header, count_offset);

	return V8_SAFEPOINT_HEADER + format.count * format.entry;
}

int v8_positions__of_calls(struct bytes safepoints, size_t count_offset, const v8_positions *exits,
			   v8_positions *out)
{
	struct safepoint_format format = read_safepoint_format(safepoints, count_offset);
	struct cursor entries = cursor__at(safepoints, V8_SAFEPOINT_HEADER);
	int err = 0;

	for (uint64_t i = 0; !err && i < format.count && cursor__left(&entries) >= format.entry;
	     i++) {
		struct cursor entry = cursor__take(&entries, format.entry);
		uint64_t pc = cursor__uint(&entry, format.pc);
		uint64_t exit_plus_one = cursor__uint(&entry, format.exit);

		if (exit_plus_one)
			err = add_row(out, pc - 1,
				      v8_positions__find(exits, (int64_t)exit_plus_one - 1))
				      ?: add_row(out, pc, V8_NOWHERE);
	}
	return err;
}
