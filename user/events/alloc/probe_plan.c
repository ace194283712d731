#include "user/events/alloc/probe_plan.h"

#include "base/macros.h"
#include "unwind_tables/cfi/function_ranges.h"
#include "user/events/alloc/places/entries.h"
#include "user/events/alloc/places/exits.h"
#include "user/events/alloc/places/wrappers.h"

#define MAX_FUNCTION_SIZE (64 * KIB)

struct planning {
	struct allocator_code code;
	uint32_t file_id;
	bool inuse;
	place_list places;
	struct entry_frames *frames;
};

static bool find_offset(const struct elf_file *elf, uint64_t address, uint64_t *offset)
{
	const struct elf_segment *segment = elf_file__segment(elf, address);

	if (!segment || !segment->executable)
		return false;
	*offset = address - segment->address + segment->offset;
	return true;
}

static bool has_earlier_name(const struct allocator_code *code, size_t index)
{
	for (size_t e = 0; e < index; e++)
		if (code->found[e].address == code->found[index].address)
			return true;
	return false;
}

static int add_frame(struct planning *planning, uint64_t address, uint64_t size,
		     struct entry_frame frame)
{
	uint64_t offset;

	if (!find_offset(planning->code.elf, address, &offset))
		return 0;
	frame.start = FRAME(planning->file_id, offset);
	frame.end = frame.start + size;
	return entry_frames__add(planning->frames, frame);
}

struct helper_search {
	struct planning *planning;
	size_t index;
};

/*
 * A function that jumps to a helper leaves no frame of its own. So the helper's must show that an
 * allocation which it makes is part of a call that was counted already.
 */
static bool add_helper_frame(const struct step *step, void *context)
{
	const struct helper_search *search = context;
	struct allocator_code *code = &search->planning->code;
	const struct elf_symbol *function = &code->found[search->index];
	uint64_t start, end;

	if (step->instruction.flow == MACHINE_CALL && step->destination == TO_ALLOCATOR &&
	    !allocator_call__only_frees(step->entry->call) && code->functions &&
	    function_ranges__find(code->functions, step->address, &start, &end) &&
	    (end <= function->address || start > function->address) && !code->error)
		code->error =
			add_frame(search->planning, start, end - start,
				  (struct entry_frame){ .function = &entry_points[search->index],
							.is_helper = true });
	return true;
}

static int plan_function(struct planning *planning, size_t index)
{
	struct allocator_code *code = &planning->code;
	const struct entry_point *entry = &entry_points[index];
	const struct elf_symbol *symbol = &code->found[index];
	uint64_t offset, size = CLAMP(symbol->size, 1, MAX_FUNCTION_SIZE);
	bool frees = allocator_call__only_frees(entry->call), is_wrapper, has_helper;
	bool needs_results = planning->inuse && !allocator_call__is_collected(entry->call);

	if (!symbol->address || (frees && !planning->inuse) || has_earlier_name(code, index) ||
	    !find_offset(code->elf, symbol->address, &offset))
		return 0;
	is_wrapper = wrappers__recognise(code, index, &has_helper);
	if (!is_wrapper) {
		struct ways_out ways =
			frees ? (struct ways_out){}
			      : exits__place(code, index, needs_results, &planning->places);
		uint64_t place = entries__place(code, index, ways, &planning->places);

		size = MAX(size, place - symbol->address + 1);
	}
	if (frees || code->error)
		return code->error;
	if (!is_wrapper)
		allocator_code__walk(code, symbol->address, add_helper_frame,
				     &(struct helper_search){ planning, index });
	return code->error
		       ?: add_frame(planning, symbol->address, size,
				    (struct entry_frame){ .function = entry,
							  .is_wrapper = is_wrapper,
							  .has_helper = has_helper });
}

/* Probes go in one by one. No call may be sampled before its end and its block's can be seen. */
static int compare_places(const void *left, const void *right)
{
	union probe_cookie one = ((const struct place *)left)->cookie;
	union probe_cookie other = ((const struct place *)right)->cookie;

	return COMPARE(one.call != CALL_NONE && !allocator_call__only_frees(one.call),
		       other.call != CALL_NONE && !allocator_call__only_frees(other.call));
}

static int plan_probes(struct planning *planning, struct probe_plan *plan)
{
	int err = 0;

	for (size_t e = 0; e < entry_point_count && !err; e++)
		err = plan_function(planning, e);
	vector__sort(&planning->places, compare_places);
	vector__for_each(&planning->places, place) {
		struct probe probe = { .cookie = place->cookie.bits };

		if (!err && find_offset(planning->code.elf, place->address, &probe.offset))
			err = vector__push(&plan->calls, probe);
	}
	return err;
}

int probe_plan__make(const struct mapped_file *file, uint32_t file_id, bool inuse,
		     struct entry_frames *frames, struct probe_plan *out)
{
	struct planning planning = { .file_id = file_id, .inuse = inuse, .frames = frames };
	struct elf_file *elf;
	int err = elf_file__open(file, &elf);

	*out = (struct probe_plan){};
	if (err)
		return err;
	if (allocator_code__open(&planning.code, elf))
		err = plan_probes(&planning, out);
	/* A breakpoint inside an instruction would change it. */
	if (elf_file__has_changed(elf))
		probe_plan__free(out);
	allocator_code__free(&planning.code);
	vector__free(&planning.places);
	elf_file__free(elf);
	return err;
}
