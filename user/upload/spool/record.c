#include "user/upload/spool/record.h"

#include <errno.h>
#include <libdeflate.h>

#include "base/macros.h"

#define MAGIC 'E', 'P', 'S', 'P'

_Static_assert(sizeof(struct record_header) == 28, "the header is stored as it is");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the header is stored as it is");

static uint32_t header_crc(struct record_header header)
{
	header.settled = 0;
	header.header_crc = 0;
	return libdeflate_crc32(0, &header, sizeof(header));
}

int request_batch__add(struct request_batch *batch, const struct request *request)
{
	size_t lines_size = strlen(request->lines) + 1;
	size_t content_size = lines_size + request->body_size;
	struct record_header header = {
		.magic = { MAGIC },
		.version = RECORD_VERSION,
		.route = (uint8_t)request->route,
		.lines_size = (uint32_t)lines_size,
		.body_size = (uint32_t)request->body_size,
		.cost = (uint32_t)MIN(request->cost, RECORD_MAX_BODY_SIZE),
	};
	uint8_t *record, *content;

	if (lines_size > RECORD_MAX_LINES_SIZE || request->body_size > RECORD_MAX_BODY_SIZE)
		return -E2BIG;
	if (vector__reserve(&batch->bytes, batch->bytes.count + sizeof(header) + content_size))
		return -ENOMEM;
	record = batch->bytes.items + batch->bytes.count;
	content = record + sizeof(header);
	memcpy(content, request->lines, lines_size);
	memcpy(content + lines_size, request->body, request->body_size);
	header.content_crc = libdeflate_crc32(0, content, content_size);
	header.header_crc = header_crc(header);
	memcpy(record, &header, sizeof(header));
	batch->last = header;
	batch->bytes.count += sizeof(header) + content_size;
	return 0;
}

int record_header__check(const struct record_header *header, uint64_t room)
{
	if (memcmp(header->magic, (const char[]){ MAGIC }, sizeof(header->magic)) != 0)
		return -EBADMSG;
	if (header->version > RECORD_VERSION)
		return -EPROTONOSUPPORT;
	if (header->header_crc != header_crc(*header) || header->route >= ROUTE_COUNT)
		return -EBADMSG;
	if (!header->lines_size || header->lines_size > RECORD_MAX_LINES_SIZE ||
	    header->body_size > RECORD_MAX_BODY_SIZE || header->cost > RECORD_MAX_BODY_SIZE)
		return -EBADMSG;
	return record_header__content_size(header) > room ? -EBADMSG : 0;
}

int record__read(const struct record_header *header, const uint8_t *content, struct request *out)
{
	if (header->content_crc !=
		    libdeflate_crc32(0, content, record_header__content_size(header)) ||
	    content[header->lines_size - 1] != '\0')
		return -EBADMSG;
	*out = (struct request){
		.route = header->route,
		.lines = (const char *)content,
		.body = content + header->lines_size,
		.body_size = header->body_size,
		.cost = header->cost,
		.id = header->content_crc,
	};
	return 0;
}
