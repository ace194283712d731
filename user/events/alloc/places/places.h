/* The instructions of a file that get a probe, and what each probe is to read there. */
#pragma once

#include "user/events/alloc/places/code.h"

struct place {
	uint64_t address;
	union probe_cookie cookie;
};

typedef VECTOR(struct place) place_list;

/* What the probe at a function's entry must know of its exits. */
struct ways_out {
	bool some_unknown; /* as a jump through a pointer is */
	bool has_shared_handover;
};

/*
 * The step's place, which is added if it is new: the kernel would run the program twice for two
 * probes on one instruction. NULL without memory.
 */
static inline struct place *place_list__at(place_list *places, const struct step *step)
{
	struct place place = { step->address, { .is_stepped = !step->traits.emulated } };

	vector__for_each(places, known)
		if (known->address == step->address)
			return known;
	return vector__push(places, place) ? NULL : &places->items[places->count - 1];
}
