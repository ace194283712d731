/* What is known of one isolate, and the frames of its sites. */
#pragma once

#include "user/runtimes/v8/functions.h"
#include "user/runtimes/v8/landmarks.h"
#include "user/runtimes/v8/wasm.h"

struct v8_isolate {
	uint16_t thread;
	uint32_t epoch; /* in which all the addresses below were read */
	struct v8_heap heap;
	struct v8_functions functions;
	struct v8_code_list code;
	struct v8_wasm wasm;
	v8_buffer bytecode_sizes;
	/* The last address that was in none of V8's code, and until when that is believed. */
	uint64_t foreign_address, foreign_until;
	const struct v8_landmarks *landmarks;
};

/* The names last until the isolate forgets them. */
struct v8_frames {
	struct site_frame frames[MOST_SITE_FRAMES]; /* innermost first */
	size_t count;
	uint64_t outermost; /* its SharedFunctionInfo, if it is JavaScript */
	bool is_baseline;
};

/* It borrows the layout and the landmarks. */
void v8_isolate__init(struct v8_isolate *isolate, const struct v8_layout *layout,
		      const struct v8_landmarks *landmarks, const struct v8_site *site);
void v8_isolate__forget_addresses(struct v8_isolate *isolate);

/* Leaves it usable, and with no memory to free. */
void v8_isolate__forget(struct v8_isolate *isolate);
size_t v8_isolate__bytes(const struct v8_isolate *isolate);

/* Without `memory`, only by what is known. After a failure, heap.failed says if a read was why. */
bool v8_isolate__name(struct v8_isolate *isolate, struct process_memory *memory, uint64_t address,
		      const struct v8_site *site, struct v8_frames *out);
