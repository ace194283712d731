#include "user/runtimes/v8/isolate.h"

#include "base/clock.h"
#include "user/runtimes/v8/code_space.h"
#include "user/runtimes/v8/compiled.h"
#include "user/runtimes/v8/regexp.h"

#define FARTHEST_HEADER (4 * MIB)
#define OPERAND_WIDTHS 3

/* A search that fails reads megabytes, and an addon's own JIT may bring one with every sample. */
#define FOREIGN_SPAN 64
#define FOREIGN_PATIENCE (100 * MILLISECOND)

void v8_isolate__init(struct v8_isolate *isolate, const struct v8_layout *layout,
		      const struct v8_landmarks *landmarks, const struct v8_site *site)
{
	*isolate = (struct v8_isolate){ .thread = site->thread,
					.epoch = site->epoch,
					.heap = { .layout = layout, .isolate = site->isolate },
					.functions = v8_functions__new(),
					.wasm = v8_wasm__new(),
					.landmarks = landmarks };
}

void v8_isolate__forget_addresses(struct v8_isolate *isolate)
{
	v8_functions__end_epoch(&isolate->functions);
	v8_code_list__free(&isolate->code);
	v8_wasm__end_epoch(&isolate->wasm);
	memset(isolate->heap.maps, 0, sizeof(isolate->heap.maps));
}

void v8_isolate__forget(struct v8_isolate *isolate)
{
	v8_isolate__forget_addresses(isolate);
	v8_functions__free(&isolate->functions);
	v8_wasm__free(&isolate->wasm);
	vector__free(&isolate->bytecode_sizes);
}

size_t v8_isolate__bytes(const struct v8_isolate *isolate)
{
	return sizeof(*isolate) + v8_functions__bytes(&isolate->functions) + isolate->code.bytes +
	       vector__bytes(&isolate->code.by_start) + v8_wasm__bytes(&isolate->wasm);
}

static bool is_foreign(const struct v8_isolate *isolate, uint64_t address)
{
	return address / FOREIGN_SPAN == isolate->foreign_address / FOREIGN_SPAN &&
	       clock__monotonic() < isolate->foreign_until;
}

static struct v8_code *find_code(struct v8_isolate *isolate, uint64_t address, bool may_be_wasm)
{
	struct v8_code *known = v8_code_list__find(&isolate->code, address), code;
	uint64_t page = address / V8_PAGE_SIZE * V8_PAGE_SIZE;
	struct v8_heap *heap = &isolate->heap;

	if (known || is_foreign(isolate, address))
		return known;
	if (v8_code_space__find(heap, address, address, page, &code) ||
	    (may_be_wasm && v8_wasm__find_code(&isolate->wasm, heap, address, &code)) ||
	    v8_code_space__find(heap, address, page, page - MIN(page, FARTHEST_HEADER), &code))
		return v8_code_list__add(&isolate->code, &code);
	if (!heap->failed && may_be_wasm) {
		isolate->foreign_address = address;
		isolate->foreign_until = clock__monotonic() + FOREIGN_PATIENCE;
	}
	return NULL;
}

static bool add_name(struct v8_frames *out, const char *name)
{
	out->frames[out->count++] = (struct site_frame){ name, "", 0, 0 };
	return true;
}

static bool add_function(struct v8_isolate *isolate, const struct v8_code *code, uint64_t function,
			 int32_t position, struct v8_frames *out)
{
	struct site_frame *frame = &out->frames[out->count++];

	if (code && code->kind == V8_CODE_WASM)
		return v8_wasm__frame(&isolate->wasm, &isolate->heap, &isolate->functions.scripts,
				      code, (uint32_t)function, frame);
	out->outermost = function;
	return v8_functions__frame(&isolate->functions, &isolate->heap, function, position, frame);
}

/* The function at the position, those that it is inlined in, and the code's own. */
static bool add_functions(struct v8_isolate *isolate, const struct v8_code *code,
			  struct v8_position position, struct v8_frames *out)
{
	while (position.inlining >= 0) {
		const struct v8_inlining *inlining;

		if ((size_t)position.inlining >= code->inlinings.count ||
		    out->count + 1 == MOST_SITE_FRAMES)
			return false;
		inlining = &code->inlinings.items[position.inlining];
		if (!add_function(isolate, code, inlining->function, position.offset, out))
			return false;
		position = inlining->call;
	}
	return add_function(isolate, code, code->function, position.offset, out);
}

/* Without the isolate there are none, and baseline code has no lines. */
static struct bytes bytecode_sizes(struct v8_isolate *isolate)
{
	const struct v8_landmarks *landmarks = isolate->landmarks;
	struct v8_heap *heap = &isolate->heap;

	if (!isolate->bytecode_sizes.count && heap->isolate)
		v8_heap__read_all(
			heap,
			v8_heap__number(heap, heap->isolate + landmarks->bytecode_sizes, V8_WORD),
			(size_t)OPERAND_WIDTHS * landmarks->bytecode_count,
			&isolate->bytecode_sizes);
	return v8_buffer__bytes(&isolate->bytecode_sizes);
}

static const char *name_regexp(struct v8_isolate *isolate, struct v8_code *code, uint64_t object)
{
	char name[JIT_NAME_SIZE];

	if (!code->name && v8_regexp__name(&isolate->heap, code, object, name)) {
		const char *kept =
			v8_scripts__keep(&isolate->functions.scripts, &isolate->heap, name);

		code->name = kept[0] ? kept : NULL;
	}
	return code->name ?: "RegExp";
}

static bool name_code(struct v8_isolate *isolate, struct v8_code *code, uint64_t address,
		      const struct v8_site *site, struct v8_frames *out)
{
	int64_t offset = (int64_t)(address - code->start);
	struct v8_heap *heap = &isolate->heap;

	switch (code->kind) {
	case V8_CODE_OPTIMIZED:
		return v8_optimized__read(heap, code) &&
		       add_functions(isolate, code, v8_optimized__position(heap, code, address),
				     out);
	case V8_CODE_BASELINE:
		out->is_baseline = true;
		return v8_baseline__read(heap, code, site->object, bytecode_sizes(isolate)) &&
		       add_functions(isolate, code, v8_positions__find(&code->positions, offset),
				     out);
	case V8_CODE_INTERPRETER:
		return v8_interpreter_copy__read(heap, code, site->object)
			       ? add_functions(isolate, code, V8_NOWHERE, out)
			       : add_name(out, "Builtins_InterpreterEntryTrampoline");
	case V8_CODE_REGEXP:
		return add_name(out, name_regexp(isolate, code, site->object));
	case V8_CODE_WASM:
		/* It has positions only for calls and traps. */
		return v8_wasm_code__read(heap, code) &&
		       add_functions(isolate, code,
				     site->kind == V8_SITE_RETURN
					     ? v8_positions__find(&code->positions, offset)
					     : V8_NOWHERE,
				     out);
	default:
		return add_name(out, code->name);
	}
}

bool v8_isolate__name(struct v8_isolate *isolate, struct process_memory *memory, uint64_t address,
		      const struct v8_site *site, struct v8_frames *out)
{
	struct v8_heap *heap = &isolate->heap;
	struct v8_code *code;
	bool is_named, is_wrapper;

	heap->memory = memory;
	heap->failed = false;
	out->count = out->outermost = 0;
	out->is_baseline = false;
	if (site->kind == V8_SITE_INTERPRETED) {
		int32_t position = v8_functions__position(&isolate->functions, heap, site->object,
							  site->offset);

		return add_function(isolate, NULL, site->object, position, out);
	}
	/* These wrappers may be in no module. The frame may also be that of a callee's caller. */
	is_wrapper = (int32_t)site->offset == heap->layout->wasm_to_js_frame;
	if (is_wrapper && site->kind == V8_SITE_RETURN && !site->identity)
		return add_name(out, "wasm-to-js");
	code = find_code(isolate, address, !is_wrapper);
	if (is_wrapper && !heap->failed && (!code || code->kind == V8_CODE_WASM))
		return add_name(out, "wasm-to-js");
	if (!code)
		return false;
	isolate->code.bytes -= v8_code__bytes(code);
	is_named = name_code(isolate, code, address, site, out);
	isolate->code.bytes += v8_code__bytes(code);
	return is_named && !heap->failed;
}
