/* One line a stack, as flame graph tools read it. */
#include <inttypes.h>

#include "base/clock.h"
#include "user/formats/format.h"
#include "user/formats/frames.h"

static const char *suffix(const struct frame_symbol *symbol, bool inlined)
{
	enum symbol_kind kind = symbol->kind;

	/* Tools know one suffix a frame. Whoever leaves out the kernel's frames wants no state. */
	if (kind == SYMBOL_KERNEL || kind == SYMBOL_STATE)
		return "_[k]";
	if (inlined)
		return "_[i]";
	if (symbol->is_precompiled)
		return "";
	return kind == SYMBOL_JIT || symbol_kind__is_interpreted(kind) ? "_[j]" : "";
}

/* A profile has millions of frames, and no other thread has the stream. */
static void write_frame(const struct frames *frames, uint32_t frame, FILE *stream)
{
	const char *name = frames__name(frames, frame), *end;
	const char *mark = suffix(frames__symbol(frames, frame), FRAME_IS_INLINED(frame));

	for (;; name = end + 1) {
		end = strchrnul(name, ';');
		fwrite_unlocked(name, 1, (size_t)(end - name), stream);
		if (!*end)
			break;
		fputc_unlocked(':', stream);
	}
	if (*mark)
		fputs_unlocked(mark, stream);
}

static void write_stacks(const struct frames *frames, const struct named_stacks *stacks,
			 uint64_t unit, FILE *stream)
{
	/* What one line loses by rounding goes to the next, so that the total is right. */
	uint64_t carry = unit / 2;

	vector__for_each(&stacks->sorted, stack) {
		uint64_t value = (stack->cost + carry) / unit;

		carry = (stack->cost + carry) % unit;
		if (!value)
			continue;
		for (uint32_t i = 0; i < stack->depth; i++) {
			if (i)
				fputc_unlocked(';', stream);
			write_frame(frames, stack->frames[i], stream);
		}
		fprintf(stream, " %" PRIu64 "\n", value);
	}
}

int folded__write(const struct export_request *request, FILE *stream)
{
	enum event event = export_request__first_event(request);
	uint64_t unit = event__description(event)->unit == COST_NANOSECONDS ? MICROSECOND : 1;
	struct named_stacks stacks = {};
	struct frames frames;
	int err = frames__init(&frames, request->profile, request->split_by, false);

	if (!err)
		err = named_stacks__init(&stacks, &frames, event);
	if (!err)
		write_stacks(&frames, &stacks, unit, stream);
	named_stacks__free(&stacks);
	frames__free(&frames);
	return err;
}
