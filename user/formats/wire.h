/* Writes protobuf fields into room that the caller has made. Each returns where it ended. */
#pragma once

#include <string.h>

#include "base/cursor.h"
#include "base/leb128.h"

/* At most, of a tag with its number or length. */
#define WIRE_FIELD_SIZE (5 + LEB128_MAX_SIZE)

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_WITH_LENGTH = 2,
};

static inline uint8_t *wire__tag(uint8_t *at, uint32_t field, enum wire_type type)
{
	return at + leb128__put(at, field << 3 | type);
}

/* Zero is the default, and is left out. */
static inline uint8_t *wire__number(uint8_t *at, uint32_t field, uint64_t number)
{
	if (!number)
		return at;
	at = wire__tag(at, field, WIRE_VARINT);
	return at + leb128__put(at, number);
}

static inline uint8_t *wire__bytes(uint8_t *at, uint32_t field, struct bytes bytes)
{
	at = wire__tag(at, field, WIRE_WITH_LENGTH);
	at += leb128__put(at, bytes.size);
	memcpy(at, bytes.data, bytes.size);
	return at + bytes.size;
}

/* Begins a message or a packed list, with one byte for its length. */
static inline uint8_t *wire__open(uint8_t *at, uint32_t field)
{
	return wire__tag(at, field, WIRE_WITH_LENGTH) + 1;
}

/* `start` is what wire__open() returned. The content moves if its length takes more bytes. */
static inline uint8_t *wire__close(uint8_t *start, uint8_t *end)
{
	size_t size = (size_t)(end - start), more = 0;

	for (size_t rest = size >> 7; rest; rest >>= 7)
		more++;
	if (more)
		memmove(start + more, start, size);
	leb128__put(start - 1, size);
	return end + more;
}
