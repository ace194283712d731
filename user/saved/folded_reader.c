/* Lines of "outermost;...;innermost VALUE". Each distinct frame is parsed once. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/errors.h"
#include "base/log.h"
#include "user/saved/folded_frame.h"
#include "user/saved/readers.h"
#include "user/saved/weights.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define MAX_LINE (16 * MIB)
#define WINDOW (256 * KIB)
#define MAX_QUOTED 60

/* No stack gets so many samples that all counts share such a divisor; perf's periods do. */
#define LEAST_PERIOD 50000

#define CURE_FOLDED                                                                   \
	"Give pprof, or folded text: lines like 'main;work 12'. From perf, that is: " \
	"perf script report stackcollapse"

struct folded_reader {
	struct reading *reading;
	enum event event;
	bool has_processes; /* each line begins with the name of one */
	uint64_t line_number;
	struct pool texts;
	VECTOR(struct folded_frame) frames; /* by text */
	VECTOR(struct folded_frame) path;   /* of one line, outermost first */
};

struct folded_line {
	struct bytes stack;
	uint64_t value;
};

static bool is_blank(uint8_t byte)
{
	return byte == ' ' || byte == '\t' || byte == '\r';
}

static struct bytes trim(struct bytes text)
{
	while (text.size && is_blank(text.data[text.size - 1]))
		text.size--;
	while (text.size && is_blank(text.data[0]))
		text = bytes__from(text, 1);
	return text;
}

/* Takes off `rest` what comes before the separator, and that. */
static struct bytes take_until(struct bytes *rest, uint8_t separator)
{
	const uint8_t *end = rest->size ? memchr(rest->data, separator, rest->size) : NULL;
	struct bytes part = { rest->data, end ? (size_t)(end - rest->data) : rest->size };

	*rest = bytes__from(*rest, part.size + 1);
	return part;
}

/* Of trimmed text. False if its last word is no whole number; one that is too large saturates. */
static bool split_value(struct bytes text, struct folded_line *out)
{
	size_t start = text.size;

	while (start && text.data[start - 1] >= '0' && text.data[start - 1] <= '9')
		start--;
	if (start == text.size || (start && !is_blank(text.data[start - 1])))
		return false;
	*out = (struct folded_line){ trim(bytes__slice(text, 0, start)), 0 };
	for (size_t i = start; i < text.size; i++)
		if (__builtin_mul_overflow(out->value, 10, &out->value) ||
		    __builtin_add_overflow(out->value, text.data[i] - '0', &out->value))
			out->value = UINT64_MAX;
	return true;
}

static bool is_comment(struct bytes text)
{
	return !text.size || (text.data[0] == '#' && !memchr(text.data, ';', text.size));
}

/* What the first lines say of the whole file. */
struct survey {
	size_t lines, with_two_values, with_state, end_in_allocator, begin_with_code,
		have_root_second;
	unsigned named_events; /* whose kind of sample is some stack's innermost frame */
};

static bool ends_in_kind(struct bytes stack, const struct sample_kind *kind)
{
	char frame[64];
	size_t size = (size_t)snprintf(frame, sizeof(frame), ";%s_[k]", kind->name);

	return stack.size >= size && !memcmp(stack.data + stack.size - size, frame, size);
}

static unsigned events_named_by(struct bytes stack)
{
	for (enum event event = 0; event < EVENT_COUNT; event++)
		for (size_t i = 1; i < event__description(event)->kind_count; i++)
			if (ends_in_kind(stack, &event__description(event)->kinds[i]))
				return EVENT_BIT(event);
	return 0;
}

static struct survey survey(struct bytes head)
{
	static const char *const states[] = { "[sleeping]_[k]", "[disk wait]_[k]",
					      "[runnable]_[k]" };
	struct survey survey = {};

	while (head.size) {
		struct bytes text = trim(take_until(&head, '\n'));
		struct folded_line line, again;

		if (is_comment(text) || !split_value(text, &line) || !line.stack.size)
			continue;
		survey.lines++;
		survey.with_two_values += split_value(line.stack, &again);
		for (size_t i = 0; i < ARRAY_SIZE(states); i++)
			survey.with_state += !!memmem(line.stack.data, line.stack.size, states[i],
						      strlen(states[i]));
		survey.named_events |= events_named_by(line.stack);
		survey.end_in_allocator += folded_frame__ends_in_allocator(line.stack);
		survey.begin_with_code +=
			folded_frame__is_surely_code(take_until(&line.stack, ';'));
		survey.have_root_second += folded_frame__is_root(take_until(&line.stack, ';'));
	}
	return survey;
}

/* Samples, microseconds and bytes look alike, so a choice that the stacks belie is told. */
static void warn_of_doubt(const struct folded_reader *reader, const struct survey *found)
{
	const char *name = input__name(reader->reading->input);
	bool looks_like_bytes = found->lines && found->end_in_allocator == found->lines;

	if (reader->event == EVENT_CPU && looks_like_bytes)
		log_warn("%s is read as cpu, though all its stacks end in an allocator.\n"
			 "If its values are bytes, give -e alloc or -e inuse.",
			 name);
	else if (reader->event != EVENT_CPU && !found->with_state && !found->named_events &&
		 (reader->event == EVENT_OFFCPU || !looks_like_bytes))
		log_warn("%s does not name its event: it is read as %s, as -e says", name,
			 event__name(reader->event));
}

static int choose_event(struct folded_reader *reader, unsigned events, const struct survey *found)
{
	if (found->with_state)
		events = EVENT_BIT(EVENT_OFFCPU);
	else if (__builtin_popcount(found->named_events) == 1)
		events = found->named_events;
	if (__builtin_popcount(events) > 1) {
		log_error("%s is folded text, which holds one event and does not name it.\n"
			  "Give -e once, with that event.",
			  input__name(reader->reading->input));
		return -EUSAGE;
	}
	reader->event = events ? (enum event)__builtin_ctz(events) : EVENT_CPU;
	reader->reading->profile->events = EVENT_BIT(reader->event);
	warn_of_doubt(reader, found);
	return 0;
}

static int begin(struct folded_reader *reader, unsigned events)
{
	struct input *input = reader->reading->input;
	struct survey found;
	struct bytes head;
	int err = input__peek(input, WINDOW, &head);

	if (err)
		return err;
	head.size = MIN(head.size, WINDOW);
	if (head.size >= 3 && !memcmp(head.data, BYTE_ORDER_MARK, 3))
		head = bytes__from(head, 3);
	found = survey(head);
	if (found.lines > 2 && found.with_two_values == found.lines)
		return input__refuse(input, "To compare two profiles, give both to ebpfprof diff.",
				     "its lines have two values each");
	reader->has_processes = found.have_root_second && !found.begin_with_code;
	return choose_event(reader, events, &found);
}

static int push_frame(struct folded_reader *reader, struct bytes text)
{
	int id = pool__add(&reader->texts, text.data, text.size), err;
	struct folded_frame frame;

	if (id < 0)
		return id;
	if ((size_t)id == reader->frames.count) {
		err = folded_frame__read(reader->reading, text, &frame)
			      ?: vector__push(&reader->frames, frame);
		if (err)
			return err;
	}
	return vector__push(&reader->path, reader->frames.items[id]);
}

/* The location of path[outer], with the frames after it and before `end` inlined. */
static int join_inlined(struct folded_reader *reader, size_t outer, size_t end)
{
	struct reading *reading = reader->reading;
	const struct profile_location *location = NULL;

	if (end == outer + 1)
		return (int)reader->path.items[outer].location;
	reading->lines.count = 0;
	do {
		location = profile__location(reading->profile, reader->path.items[--end].location);
		if (vector__push(&reading->lines, location->lines[0]))
			return -ENOMEM;
	} while (end > outer);
	return reading__add_location(reading, location);
}

static int add_stack(struct folded_reader *reader, struct profile_sample *sample)
{
	const struct folded_frame *path = reader->path.items;
	struct reading *reading = reader->reading;
	size_t end = reader->path.count, state = 0;

	reading->stack.count = 0;
	/* It is the last frame, or a waker follows it. */
	while (state < end &&
	       !(path[state].state && (state + 1 == end || path[state + 1].is_waker)))
		state++;
	for (size_t at = end; at--;) {
		int location;

		if (path[at].is_inlined && at && !path[at - 1].reason)
			continue;
		if (at == state) {
			sample->wait_state = path[at].state;
		} else if (path[at].reason && at < state) {
			sample->reason = path[at].reason;
		} else {
			location = join_inlined(reader, at, end);
			if (location < 0 || vector__push(&reading->stack, (uint32_t)location))
				return location < 0 ? location : -ENOMEM;
		}
		end = at;
	}
	return reading__add_stack(reading);
}

static int add_process(struct reading *reading, struct bytes text)
{
	int name = reading__add_string(reading, text);

	return name < 0
		       ? name
		       : profile__add_labels(reading->profile,
					     &(struct profile_labels){ .process = (uint32_t)name });
}

static int add_line(struct folded_reader *reader, struct folded_line line)
{
	enum cost_unit unit = event__description(reader->event)->unit;
	struct profile_sample sample = { .event = reader->event };
	int labels = 0, stack = 0;

	if (reader->has_processes)
		labels = add_process(reader->reading, take_until(&line.stack, ';'));
	for (reader->path.count = 0; line.stack.size && !stack;)
		stack = push_frame(reader, take_until(&line.stack, ';'));
	stack = stack ?: add_stack(reader, &sample);
	if (stack < 0 || labels < 0)
		return MIN(stack, labels);
	sample.stack = (uint32_t)stack;
	sample.labels = (uint32_t)labels;
	if (unit == COST_SAMPLES)
		sample.count = line.value;
	else if (__builtin_mul_overflow(line.value, unit == COST_NANOSECONDS ? MICROSECOND : 1,
					&sample.value))
		sample.value = UINT64_MAX;
	return reading__add_sample(reader->reading, &sample);
}

static int read_line(struct folded_reader *reader, struct bytes text)
{
	struct folded_line line;

	/* Files that were laid end to end have one each. */
	if (text.size >= 3 && !memcmp(text.data, BYTE_ORDER_MARK, 3))
		text = bytes__from(text, 3);
	text = trim(text);
	if (is_comment(text))
		return 0;
	if (!split_value(text, &line) || memchr(text.data, '\0', text.size))
		return input__refuse(reader->reading->input, CURE_FOLDED,
				     "line %" PRIu64 " is no stack with a whole number: '%s%.*s'",
				     reader->line_number, text.size > MAX_QUOTED ? "..." : "",
				     (int)MIN(text.size, MAX_QUOTED),
				     text.data + text.size - MIN(text.size, MAX_QUOTED));
	return line.value ? add_line(reader, line) : 0;
}

/* `out` has its line break, and is empty at the end of the file. */
static int peek_line(struct folded_reader *reader, struct bytes *out)
{
	struct input *input = reader->reading->input;

	for (size_t wanted = 1; wanted <= MAX_LINE; wanted = MAX(2 * out->size, WINDOW)) {
		int err = input__peek(input, wanted, out);
		const uint8_t *end = out->size ? memchr(out->data, '\n', out->size) : NULL;

		if (end)
			out->size = (size_t)(end + 1 - out->data);
		if (err || end || out->size < wanted)
			return err;
	}
	return input__refuse(input, CURE_FOLDED, "line %" PRIu64 " is megabytes long",
			     reader->line_number + 1);
}

static int read_lines(struct folded_reader *reader)
{
	struct bytes text;
	int err;

	while (!(err = peek_line(reader, &text)) && text.size) {
		input__consume(reader->reading->input, text.size);
		text.size -= text.data[text.size - 1] == '\n';
		/* A carriage return ends a line too, alone or before a line feed. */
		do {
			reader->line_number++;
			err = read_line(reader, take_until(&text, '\r'));
		} while (!err && text.size);
		if (err)
			break;
	}
	return err;
}

/* stackcollapse-perf.pl adds up the samples' periods. */
static void count_periods(struct reading *reading)
{
	struct profile *profile = reading->profile;
	uint64_t period = weights__divisor(profile, EVENT_CPU, true);

	if (period < LEAST_PERIOD || profile->samples.count < 2)
		return;
	log_info("every value in %s is a multiple of %" PRIu64 ", which is taken for one sample",
		 input__name(reading->input), period);
	vector__for_each(&profile->samples, sample)
		sample->count /= period;
}

int folded__read(struct reading *reading, unsigned events)
{
	struct folded_reader reader = { .reading = reading };
	int err = begin(&reader, events) ?: read_lines(&reader);

	if (!err && !reading->profile->samples.count)
		err = input__refuse(reading->input, CURE_FOLDED, "it has no stacks");
	if (!err)
		count_periods(reading);
	pool__free(&reader.texts);
	vector__free(&reader.frames);
	vector__free(&reader.path);
	return err;
}
