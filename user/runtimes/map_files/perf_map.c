#include "user/runtimes/map_files/perf_map.h"

#include <ctype.h>

#include "base/macros.h"

struct line {
	const char *at, *end;
};

static void skip_blanks(struct line *line)
{
	while (line->at < line->end && isblank((unsigned char)*line->at))
		line->at++;
}

static void strip(struct line *line)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";

	if (line->end - line->at >= 3 && !memcmp(line->at, byte_order_mark, 3))
		line->at += 3;
	skip_blanks(line);
	while (line->end > line->at && isspace((unsigned char)line->end[-1]))
		line->end--;
}

/* A hexadecimal number, and the blanks that must follow it. */
static bool take_number(struct line *line, uint64_t *out)
{
	const char *first;

	if (line->end - line->at > 2 && line->at[0] == '0' && (line->at[1] | 0x20) == 'x')
		line->at += 2;
	*out = 0;
	for (first = line->at; line->at < line->end && isxdigit((unsigned char)*line->at);) {
		char digit = *line->at++;

		if (*out >> 60)
			return false;
		*out = *out << 4 |
		       (uint64_t)(digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10);
	}
	if (line->at == first || line->at == line->end || !isblank((unsigned char)*line->at))
		return false;
	skip_blanks(line);
	return true;
}

/* The file's time is that of its last line. */
static struct code_piece date_line(const struct jit_chunk *chunk)
{
	uint64_t time = jit_chunk__time(chunk, chunk->consumed);

	if (chunk->consumed < chunk->undated)
		return (struct code_piece){ .time = MIN(time, chunk->doubt.until),
					    .doubt = chunk->doubt };
	return (struct code_piece){ .time = chunk->consumed == chunk->undated
						    ? chunk->doubt.until
						    : MAX(time, chunk->doubt.until) };
}

static int parse_line(struct jit_chunk *chunk, struct line line, struct code_map *map)
{
	struct code_piece piece = date_line(chunk);
	uint64_t size;

	strip(&line);
	if (line.at == line.end)
		return 0;
	if (!take_number(&line, &piece.start) || !take_number(&line, &size) || !*line.at) {
		jit_chunk__complain(chunk, "lines that are not START SIZE NAME are skipped");
		return 0;
	}
	if (size > UINT32_MAX || piece.start + size < size) {
		jit_chunk__complain(chunk, "lines with an absurd size are skipped");
		return 0;
	}
	piece.size = (uint32_t)size;
	piece.name = line.at;
	piece.name_length = strnlen(line.at, (size_t)(line.end - line.at));
	return code_map__add(map, &piece);
}

int perf_map__parse(struct perf_map *parser, struct jit_chunk *chunk, struct code_map *map)
{
	const char *text = (const char *)chunk->data, *newline;
	int err = 0;

	while (!err &&
	       (newline = memchr(text + chunk->consumed, '\n', chunk->size - chunk->consumed))) {
		struct line line = { text + chunk->consumed, newline };

		chunk->consumed = (uint64_t)(newline + 1 - text);
		if (!parser->inside_line)
			err = parse_line(chunk, line, map);
		parser->inside_line = false;
	}
	if (!chunk->consumed && chunk->size >= JIT_CHUNK_SIZE) {
		if (!parser->inside_line)
			jit_chunk__complain(chunk, "lines of absurd length are skipped");
		parser->inside_line = true;
		chunk->consumed = chunk->size;
	}
	return err;
}
