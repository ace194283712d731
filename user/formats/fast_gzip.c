/* RFC 1951 and RFC 1952: one block, with greedy matching and a code that is chosen in advance. */
#include "user/formats/fast_gzip.h"

#include <errno.h>
#include <libdeflate.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "words are read and stored as they are");

#define WINDOW_SIZE 32768
#define HASH_BITS 12
#define WORD_SIZE sizeof(uint64_t)
/* Whole words. The format allows 258. */
#define LONGEST_MATCH 256

#define END_OF_BLOCK 256
#define FIRST_LENGTH_SYMBOL 257
#define SYMBOL_COUNT 286
#define DISTANCE_COUNT 30
#define LONGEST_CODE 12
/* Of gzip's header and trailer, the code's description, and the last store of a whole word. */
#define FRAMING_SIZE 256

/*
 * The bits that each byte, length and distance takes: a Huffman code for their frequencies in pprof
 * messages, flattened so that no kind of name costs much. In each, the sum of 2^-bits must be 1.
 */
/* clang-format off */
static const uint8_t symbol_sizes[SYMBOL_COUNT] = {
	11, 6, 7, 8, 7, 8, 8, 9, 5, 9, 8, 8, 8, 9, 8, 8,
	5, 9, 8, 9, 9, 9, 9, 9, 5, 9, 8, 9, 9, 9, 9, 9,
	6, 9, 6, 9, 9, 9, 9, 9, 7, 9, 7, 9, 9, 8, 8, 7,
	7, 7, 5, 7, 7, 7, 7, 7, 7, 7, 7, 9, 8, 9, 8, 10,
	9, 9, 8, 8, 8, 6, 9, 9, 8, 7, 9, 8, 8, 8, 8, 9,
	8, 9, 8, 7, 8, 9, 9, 9, 9, 9, 8, 10, 10, 9, 10, 5,
	10, 6, 7, 6, 7, 6, 7, 8, 8, 7, 8, 8, 7, 7, 7, 6,
	7, 8, 7, 6, 6, 7, 7, 8, 8, 8, 8, 10, 10, 10, 10, 10,
	9, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10,
	10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10,
	10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 11, 10, 10,
	10, 10, 10, 11, 11, 11, 10, 10, 10, 10, 10, 11, 10, 10, 11, 10,
	10, 11, 11, 10, 10, 11, 10, 10, 10, 10, 11, 11, 10, 11, 11, 10,
	10, 11, 11, 10, 10, 10, 10, 11, 10, 10, 11, 11, 10, 10, 10, 10,
	11, 10, 10, 10, 10, 11, 10, 10, 10, 10, 10, 10, 10, 11, 10, 10,
	10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 11, 10, 10,
	11, 11, 5, 6, 6, 7, 7, 8, 8, 8, 8, 8, 9, 8, 8, 9,
	10, 9, 10, 9, 10, 9, 9, 10, 9, 10, 9, 10, 9, 11,
};

static const uint8_t distance_sizes[DISTANCE_COUNT] = {
	7, 7, 7, 7, 7, 6, 6, 6, 5, 5, 5, 5, 5, 5, 4, 5,
	4, 4, 4, 4, 4, 4, 4, 5, 4, 5, 5, 6, 6, 7,
};
/* clang-format on */

struct code {
	uint32_t bits, size;
};

/* `lengths` has the extra bits too, and is indexed by a match's length. */
static struct code symbols[SYMBOL_COUNT], distances[DISTANCE_COUNT], lengths[LONGEST_MATCH + 1];

struct bit_writer {
	uint8_t *at;
	uint64_t bits;
	uint32_t count;
};

/* Codes go out with their highest bit first, and all else with its lowest. */
static struct code reversed(uint32_t bits, uint32_t size)
{
	struct code code = { 0, size };

	for (; size; size--, bits >>= 1)
		code.bits = code.bits << 1 | (bits & 1);
	return code;
}

static void assign_codes(const uint8_t *sizes, size_t count, struct code *out)
{
	uint32_t next = 0;

	for (uint32_t size = 1; size <= LONGEST_CODE; size++, next <<= 1)
		for (size_t i = 0; i < count; i++)
			if (sizes[i] == size)
				out[i] = reversed(next++, size);
}

static struct code with_extra_bits(struct code code, uint32_t value, uint32_t count)
{
	return (struct code){ code.bits | (value & ((1U << count) - 1)) << code.size,
			      code.size + count };
}

static void make_codes(void)
{
	assign_codes(symbol_sizes, SYMBOL_COUNT, symbols);
	assign_codes(distance_sizes, DISTANCE_COUNT, distances);
	/* Lengths start at 3, and have four symbols for each power of two. */
	for (uint32_t value = 0; value + 3 <= LONGEST_MATCH; value++) {
		uint32_t extra = 29 - (uint32_t)__builtin_clz(value | 4);

		lengths[value + 3] = with_extra_bits(
			symbols[FIRST_LENGTH_SYMBOL + 4 * extra + (value >> extra)], value, extra);
	}
}

/* Distances start at 1, and have two symbols for each power of two. */
static inline struct code distance_code(uint32_t distance)
{
	uint32_t value = distance - 1, extra = 30 - (uint32_t)__builtin_clz(value | 2);

	return with_extra_bits(distances[2 * extra + (value >> extra)], value, extra);
}

/* At most 56 bits between two flushes. */
static inline void put(struct bit_writer *writer, struct code code)
{
	writer->bits |= (uint64_t)code.bits << writer->count;
	writer->count += code.size;
}

static inline void flush(struct bit_writer *writer)
{
	memcpy(writer->at, &writer->bits, WORD_SIZE);
	writer->at += writer->count / 8;
	writer->bits >>= writer->count & ~7U;
	writer->count %= 8;
}

static inline void send(struct bit_writer *writer, struct code code)
{
	put(writer, code);
	flush(writer);
}

/* Each size is spelled in four bits, so the three symbols for runs of sizes have no code. */
static struct bit_writer begin_block(uint8_t *at)
{
	struct bit_writer writer = { .at = at };

	send(&writer, (struct code){ 1, 1 }); /* the last block */
	send(&writer, (struct code){ 2, 2 }); /* which has a code of its own */
	send(&writer, (struct code){ SYMBOL_COUNT - FIRST_LENGTH_SYMBOL, 5 });
	send(&writer, (struct code){ DISTANCE_COUNT - 1, 5 });
	send(&writer, (struct code){ 19 - 4, 4 });
	for (int i = 0; i < 19; i++)
		send(&writer, (struct code){ i < 3 ? 0 : 4, 3 });
	for (size_t i = 0; i < SYMBOL_COUNT; i++)
		send(&writer, reversed(symbol_sizes[i], 4));
	for (size_t i = 0; i < DISTANCE_COUNT; i++)
		send(&writer, reversed(distance_sizes[i], 4));
	return writer;
}

static inline uint64_t word_at(const uint8_t *at)
{
	uint64_t word;

	memcpy(&word, at, sizeof(word));
	return word;
}

/* `most` is at least a word. */
static inline size_t match_length(const uint8_t *at, const uint8_t *earlier, size_t most)
{
	size_t length = 0;

	for (; length + WORD_SIZE <= most; length += WORD_SIZE) {
		uint64_t difference = word_at(at + length) ^ word_at(earlier + length);

		if (difference)
			return length + (size_t)__builtin_ctzll(difference) / 8;
	}
	return length;
}

/*
 * The table has the low bits of the last place of each hash of four bytes. Whatever it holds leads
 * to a place within the window and the input, and the bytes there decide.
 */
static struct bit_writer put_content(struct bit_writer writer, const uint8_t *bytes, size_t size)
{
	uint16_t places[1 << HASH_BITS] = {};
	size_t at = 0;

	if (size)
		send(&writer, symbols[bytes[at++]]);
	while (at + WORD_SIZE <= size) {
		uint32_t four = (uint32_t)word_at(bytes + at);
		uint16_t *place = &places[four * 0x9e3779b1 >> (32 - HASH_BITS)];
		size_t distance = (at - *place - 1) % WINDOW_SIZE + 1, length = 1;

		*place = (uint16_t)at;
		if ((uint32_t)word_at(bytes + at - distance) == four) {
			length = match_length(bytes + at, bytes + at - distance,
					      MIN(size - at, LONGEST_MATCH));
			put(&writer, lengths[length]);
			send(&writer, distance_code((uint32_t)distance));
		} else {
			send(&writer, symbols[(uint8_t)four]);
		}
		at += length;
	}
	while (at < size)
		send(&writer, symbols[bytes[at++]]);
	return writer;
}

int fast_gzip__compress(const void *bytes, size_t size, uint8_t **out, size_t *out_size)
{
	/* Deflate, with no name and no time, at the fastest level, from an unknown system. */
	static const uint8_t header[] = { 0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 4, 0xff };
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct bit_writer writer;

	if (size > INT_MAX)
		return -EFBIG;
	*out = malloc(size * LONGEST_CODE / 8 + FRAMING_SIZE);
	if (!*out)
		return -ENOMEM;
	pthread_once(&once, make_codes);
	memcpy(*out, header, sizeof(header));
	writer = put_content(begin_block(*out + sizeof(header)), bytes, size);
	send(&writer, symbols[END_OF_BLOCK]);
	send(&writer, (struct code){ 0, -writer.count % 8 });
	send(&writer, (struct code){ libdeflate_crc32(0, bytes, size), 32 });
	send(&writer, (struct code){ (uint32_t)size, 32 });
	*out_size = (size_t)(writer.at - *out);
	return 0;
}
