#include "user/events/alloc/call_sites.h"

#include "base/elf/elf_file.h"
#include "base/macros.h"
#include "unwind_tables/machine_code/instruction.h"
#include "user/binaries/binaries.h"
#include "user/collect/records.h"
#include "user/events/alloc/places/conventions.h"
#include "user/symbols/tables/plt.h"

#define MAX_CALLEES 16384
/* Allocators reach their own public functions through a helper or two at the most. */
#define MAX_NESTING 4

/* The callee of a call that goes straight to an allocator function's helper. */
static const struct entry_point helper_itself = {};

struct call_sites call_sites__new(struct binaries *binaries, struct entry_frames *entries)
{
	return (struct call_sites){
		.binaries = binaries,
		.entries = entries,
		.callees = HASHMAP(uint64_t, const struct entry_point *),
	};
}

void call_sites__free(struct call_sites *sites)
{
	hashmap__free(&sites->callees);
	vector__free(&sites->copy);
}

/* The allocator function that a call instruction of this address and length goes to, or NULL. */
static const struct entry_point *decode_call(struct call_sites *sites, const struct elf_file *elf,
					     uint32_t file_id, uint64_t address, size_t length)
{
	struct bytes code = elf_file__at(elf, address);
	const struct elf_segment *segment;
	struct machine_instruction call;
	struct entry_frame callee;
	struct plt_stub stub;
	uint64_t slot, frame;

	if (!length || code.size < length)
		return NULL;
	code.size = length;
	machine__for(elf->machine)->skim(code.data, length, address, &call);
	if (call.flow != MACHINE_CALL || call.length != length)
		return NULL;
	slot = conventions__for(elf->machine)->traits(code, address).slot;
	if (slot ? plt__find_slot(elf, slot, &stub) : plt__find(elf, call.target, &stub))
		return stub.target ? entry_point__find(stub.target) : NULL;
	segment = elf_file__segment(elf, call.target);
	if (!call.target || !segment)
		return NULL;
	frame = FRAME(file_id, call.target - segment->address + segment->offset);
	callee = entry_frames__find(sites->entries, frame);
	if (callee.start != frame)
		return NULL;
	return callee.is_helper ? &helper_itself : callee.function;
}

static const struct entry_point *read_callee(struct call_sites *sites, uint64_t caller)
{
	const struct conventions *conventions = NULL;
	const struct entry_point *callee = NULL;
	struct elf_file *elf = NULL;
	struct symbol_file file;
	uint64_t last_byte = 0;

	binaries__get_file(sites->binaries, FRAME_FILE_ID(caller), &file);
	if (!elf_file__open(file.mapped, &elf) &&
	    elf_file__address_of(elf, FRAME_OFFSET(caller), &last_byte))
		conventions = conventions__for(elf->machine);
	for (size_t i = 0; conventions && !callee && i < ARRAY_SIZE(conventions->call_lengths); i++)
		callee = decode_call(sites, elf, FRAME_FILE_ID(caller),
				     last_byte + 1 - conventions->call_lengths[i],
				     conventions->call_lengths[i]);
	elf_file__free(elf);
	binaries__put_file(&file);
	return callee;
}

static const struct entry_point *find_callee(struct call_sites *sites, uint64_t caller)
{
	const struct entry_point **callee;
	bool added;

	if (frame__type(caller) != FRAME_TYPE_NATIVE)
		return NULL;
	if (sites->callees.count >= MAX_CALLEES)
		hashmap__free(&sites->callees);
	callee = hashmap__insert(&sites->callees, &caller, &added);
	if (callee && added)
		*callee = read_callee(sites, caller);
	return callee ? *callee : NULL;
}

/*
 * The probed function that `frame` works for, or NULL. One that jumped there has left the stack,
 * and shows only in the instruction of `caller`, which is 0 if there is none.
 */
static const struct entry_point *find_probed(struct call_sites *sites, uint64_t frame,
					     uint64_t caller)
{
	struct entry_frame entry = entry_frames__find(sites->entries, frame);
	const struct entry_point *callee;

	if (entry.function && !entry.is_helper)
		return entry.is_wrapper ? NULL : entry.function;
	callee = caller && frame__type(frame) == FRAME_TYPE_NATIVE ? find_callee(sites, caller)
								   : NULL;
	if (callee == &helper_itself)
		return NULL;
	if (!callee || allocator_call__only_frees(callee->call))
		callee = entry.function;
	/* The frame may then be that of a wrapper, which has no probe. */
	return callee && entry_frames__have_helper_near(sites->entries, frame) ? NULL : callee;
}

static bool is_collected(const struct entry_point *function)
{
	return function && allocator_call__is_collected(function->call);
}

bool call_sites__are_nested(struct call_sites *sites, const struct sample_record *record)
{
	const uint64_t *stack = (const uint64_t *)(record + 1) + record->kernel_frames;
	const struct entry_point *sampled = NULL;
	size_t at = 0;

	for (int depth = 0; at < record->user_words && depth <= MAX_NESTING; depth++) {
		uint64_t frame = stack[at];
		const struct entry_point *probed;

		if (frame__type(frame) == FRAME_TYPE_SPAWNED)
			break;
		at += frame__words(frame);
		probed =
			find_probed(sites, frame, depth && at < record->user_words ? stack[at] : 0);
		/* A collector's function counts what it takes from its pools, not from malloc. */
		if (!depth)
			sampled = probed;
		else if (probed && is_collected(probed) == is_collected(sampled))
			return true;
	}
	return false;
}

/* A wrapper that ends in a jump, as operator new[] does, shows only in the caller's instruction. */
static struct entry_frame find_called(struct call_sites *sites, struct entry_frame outermost,
				      uint64_t caller)
{
	const struct entry_point *callee = find_callee(sites, caller);
	struct entry_frame wrapper = {};

	if (callee && callee != outermost.function)
		wrapper = entry_frames__find_wrapper(sites->entries, callee, outermost.start);
	return wrapper.function ? wrapper : outermost;
}

const struct sample_record *call_sites__trim(struct call_sites *sites,
					     const struct sample_record *record)
{
	const uint64_t *stack = (const uint64_t *)(record + 1);
	size_t native = (size_t)record->user_words - record->interpreted_words, inner = 0;
	struct entry_frame called = {};
	struct sample_record *copy;

	if (native && !record->kernel_frames)
		called = entry_frames__find(sites->entries, stack[0]);
	if (!called.function)
		return record;
	for (; inner + 1 < native; inner++) {
		struct entry_frame caller = entry_frames__find(sites->entries, stack[inner + 1]);

		if (!caller.is_wrapper) {
			called = find_called(sites, called, stack[inner + 1]);
			break;
		}
		called = caller;
	}
	if (vector__reserve(&sites->copy, sizeof(*record) / 8 + record->user_words))
		return NULL;
	copy = (struct sample_record *)sites->copy.items;
	*copy = *record;
	copy->user_words -= (uint16_t)inner;
	memcpy(copy + 1, stack + inner, sample_record__frame_bytes(copy));
	*(uint64_t *)(copy + 1) = called.start;
	return copy;
}
