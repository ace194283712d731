#include "user/export/gzip.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WINDOW_BITS (16 + MAX_WBITS)
#define DEFAULT_MEMORY_LEVEL 8

int gzip__compress(const void *bytes, size_t size, uint8_t **out, size_t *out_size)
{
	z_stream stream = { .next_in = bytes, .avail_in = (uInt)size };
	uint8_t *packed;
	int status;

	if (size > INT_MAX)
		return -EFBIG;
	if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
			 DEFAULT_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		return -ENOMEM;
	stream.avail_out = (uInt)deflateBound(&stream, size);
	stream.next_out = packed = malloc(stream.avail_out);
	status = packed ? deflate(&stream, Z_FINISH) : Z_MEM_ERROR;
	deflateEnd(&stream);
	if (status != Z_STREAM_END) {
		free(packed);
		return -ENOMEM;
	}
	/* The result may wait in a queue, so it gives back the room that it did not need. */
	*out = realloc(packed, stream.total_out);
	if (!*out)
		*out = packed;
	*out_size = stream.total_out;
	return 0;
}
