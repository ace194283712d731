#include "user/formats/gzip.h"

#include <errno.h>
#include <libdeflate.h>
#include <limits.h>
#include <stdlib.h>
#include <zlib.h>

/* An agent compresses all day. Higher levels take twice the time, and three times the memory. */
#define LEVEL 1
#define STREAM_LEVEL 3
/* The 16 asks zlib for gzip's header. */
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

void gzip_compressor__free(struct gzip_compressor *compressor)
{
	libdeflate_free_compressor(compressor->state);
	compressor->state = NULL;
}

int gzip__compress(struct gzip_compressor *compressor, const void *bytes, size_t size,
		   uint8_t **out, size_t *out_size)
{
	size_t room = libdeflate_gzip_compress_bound(NULL, size), used = 0;
	uint8_t *packed, *shrunk;

	if (size > INT_MAX)
		return -EFBIG;
	if (!compressor->state)
		compressor->state = libdeflate_alloc_compressor(LEVEL);
	packed = malloc(room);
	if (compressor->state && packed)
		used = libdeflate_gzip_compress(compressor->state, bytes, size, packed, room);
	if (!used) {
		free(packed);
		return -ENOMEM;
	}
	/* The result may wait in a queue, so it gives back the room that it did not need. */
	shrunk = realloc(packed, used);
	*out = shrunk ? shrunk : packed;
	*out_size = used;
	return 0;
}

struct gzip_stream {
	z_stream state;
	FILE *to;
};

static int deflate_all(struct gzip_stream *gzip, int flush)
{
	uint8_t packed[16384];
	int result;

	do {
		gzip->state.next_out = packed;
		gzip->state.avail_out = sizeof(packed);
		result = deflate(&gzip->state, flush);
		fwrite(packed, 1, sizeof(packed) - gzip->state.avail_out, gzip->to);
	} while (result == Z_OK && !gzip->state.avail_out);
	return result;
}

static ssize_t write_stream(void *cookie, const char *bytes, size_t size)
{
	struct gzip_stream *gzip = cookie;

	gzip->state.next_in = (Bytef *)bytes;
	gzip->state.avail_in = (uInt)size;
	deflate_all(gzip, Z_NO_FLUSH);
	return (ssize_t)(size - gzip->state.avail_in);
}

static int close_stream(void *cookie)
{
	struct gzip_stream *gzip = cookie;
	int result = deflate_all(gzip, Z_FINISH);

	deflateEnd(&gzip->state);
	free(gzip);
	return result == Z_STREAM_END ? 0 : EOF;
}

/* libdeflate needs all the text at once, and zlib does not. */
FILE *gzip__open(FILE *to)
{
	const cookie_io_functions_t functions = { .write = write_stream, .close = close_stream };
	struct gzip_stream *gzip = calloc(1, sizeof(*gzip));
	FILE *stream = NULL;

	if (!gzip)
		return NULL;
	gzip->to = to;
	if (deflateInit2(&gzip->state, STREAM_LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS,
			 MAX_MEM_LEVEL - 1, Z_DEFAULT_STRATEGY) == Z_OK)
		stream = fopencookie(gzip, "w", functions);
	if (!stream) {
		deflateEnd(&gzip->state);
		free(gzip);
	}
	return stream;
}
