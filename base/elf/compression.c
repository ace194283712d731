#include "base/elf/compression.h"

#include <errno.h>
#include <libdeflate.h>
#include <lzma.h>
#include <sys/mman.h>
#include <zlib.h>
#include <zstd.h>

#include "base/heap.h"
#include "base/macros.h"
#include "base/mapped_file.h"
#include "base/vector.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

/* xz -9 asks for a dictionary of 64 MiB, and touches only as much as it writes. */
#define XZ_MEMORY_LIMIT (80 * MIB)

struct compressed {
	uint32_t method;
	uint64_t size;
	struct bytes stream;
};

bool compression__is_used(const struct elf_section *section)
{
	return (section->flags & SHF_COMPRESSED) || !strncmp(section->name, ".zdebug", 7);
}

static struct compressed read_header(const struct elf_file *elf, const struct elf_section *section)
{
	struct cursor cursor = cursor__at(section->bytes, 0);
	size_t word = elf->is_64_bit ? 8 : 4;
	struct compressed compressed = {};

	if (section->flags & SHF_COMPRESSED) {
		compressed.method = (uint32_t)cursor__uint(&cursor, word);
		compressed.size = cursor__uint(&cursor, word);
		cursor__skip(&cursor, word);
	} else if (compression__is_used(section)) {
		compressed.method = ELFCOMPRESS_ZLIB;
		cursor__skip(&cursor, strlen("ZLIB"));
		compressed.size = __builtin_bswap64(cursor__uint(&cursor, 8));
	}
	compressed.stream = cursor__rest(&cursor);
	return compressed;
}

uint64_t compression__full_size(const struct elf_file *elf, const struct elf_section *section)
{
	return read_header(elf, section).size;
}

static bool decompress(const struct compressed *compressed, void *out)
{
	struct bytes in = compressed->stream;
	struct libdeflate_decompressor *decompressor;
	bool done;

	if (compressed->method == ELFCOMPRESS_ZSTD)
		return ZSTD_decompress(out, compressed->size, in.data, in.size) == compressed->size;
	if (compressed->method != ELFCOMPRESS_ZLIB)
		return false;
	/* Over twice as fast as zlib, and libc's debug file is on the path of most runs. */
	decompressor = libdeflate_alloc_decompressor();
	done = decompressor && libdeflate_zlib_decompress(decompressor, in.data, in.size, out,
							  compressed->size, NULL) == 0;
	libdeflate_free_decompressor(decompressor);
	return done;
}

int compression__decompress(const struct elf_file *elf, const struct elf_section *section,
			    struct bytes *out)
{
	struct compressed compressed = read_header(elf, section);
	void *memory;

	if (!compressed.size || !compressed.stream.size)
		return -EBADMSG;
	if (!heap__count_mapping(compressed.size))
		return -ENOMEM;
	/* Not from the heap, so that freeing it always gives it back. */
	memory = mmap(NULL, compressed.size, PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	if (memory == MAP_FAILED) {
		heap__count_unmapping(compressed.size);
		return -ENOMEM;
	}
	if (!decompress(&compressed, memory)) {
		compression__free((struct bytes){ memory, compressed.size });
		return -EBADMSG;
	}
	*out = (struct bytes){ memory, compressed.size };
	return 0;
}

void compression__free(struct bytes decompressed)
{
	if (decompressed.size)
		munmap((void *)decompressed.data, decompressed.size);
	heap__count_unmapping(decompressed.size);
}

/* One of the two decoders is in use. */
struct stream {
	z_stream zlib;
	ZSTD_DStream *zstd;
	ZSTD_inBuffer input;
	bool has_ended;
};

/* Returns whether it got any further. */
static bool stream__step(struct stream *stream, ZSTD_outBuffer *output)
{
	ZSTD_inBuffer *input = &stream->input;
	size_t before = input->pos + output->pos;
	z_stream *zlib = &stream->zlib;
	int status;

	if (stream->zstd) {
		size_t left = ZSTD_decompressStream(stream->zstd, output, input);

		stream->has_ended = !left && input->pos == input->size;
		return !ZSTD_isError(left) && input->pos + output->pos > before;
	}
	zlib->next_in = (uint8_t *)input->src + input->pos;
	zlib->avail_in = (uInt)MIN(input->size - input->pos, GIB);
	zlib->next_out = (uint8_t *)output->dst + output->pos;
	zlib->avail_out = (uInt)MIN(output->size - output->pos, GIB);
	status = inflate(zlib, Z_NO_FLUSH);
	input->pos = zlib->next_in - (const uint8_t *)input->src;
	output->pos = zlib->next_out - (uint8_t *)output->dst;
	stream->has_ended = status == Z_STREAM_END;
	return status == Z_OK || status == Z_STREAM_END;
}

static int stream__open(struct stream *stream, const struct compressed *compressed)
{
	*stream =
		(struct stream){ .input = { compressed->stream.data, compressed->stream.size, 0 } };
	if (!compressed->stream.size)
		return -EBADMSG;
	if (compressed->method == ELFCOMPRESS_ZLIB)
		return inflateInit(&stream->zlib) == Z_OK ? 0 : -ENOMEM;
	if (compressed->method != ELFCOMPRESS_ZSTD)
		return -EBADMSG;
	stream->zstd = ZSTD_createDStream();
	return stream->zstd ? 0 : -ENOMEM;
}

int compression__each_piece(const struct elf_file *elf, const struct elf_section *section,
			    uint8_t *room, size_t room_size,
			    int (*visit)(struct bytes piece, void *context), void *context)
{
	struct compressed compressed = read_header(elf, section);
	ZSTD_outBuffer output = { room, room_size, 0 };
	uint64_t left = compressed.size;
	struct stream stream;
	int err = stream__open(&stream, &compressed);

	while (!err && !stream.has_ended) {
		if (!stream__step(&stream, &output) || output.pos > left) {
			err = -EBADMSG;
		} else if (output.pos == room_size || (stream.has_ended && output.pos)) {
			err = visit((struct bytes){ room, output.pos }, context);
			left -= output.pos;
			output.pos = 0;
		}
	}
	inflateEnd(&stream.zlib);
	ZSTD_freeDStream(stream.zstd);
	return err ?: left ? -EBADMSG : 0;
}

static int unxz(lzma_stream *stream, size_t limit, struct mapped_file **out)
{
	VECTOR(uint8_t) image = {};
	lzma_ret status = LZMA_OK;
	int err = 0;

	while (status == LZMA_OK) {
		err = image.count < limit ? vector__reserve(&image, image.count + 64 * KIB)
					  : -E2BIG;
		if (err)
			break;
		stream->next_out = image.items + image.count;
		stream->avail_out = 64 * KIB;
		status = lzma_code(stream, LZMA_FINISH);
		image.count = stream->total_out;
	}
	if (!err && status != LZMA_STREAM_END)
		err = -EBADMSG;
	if (!err)
		err = mapped_file__copy(image.items, image.count, out);
	vector__free(&image);
	return err;
}

int compression__open_mini_debug_info(const struct elf_file *elf, size_t limit,
				      struct elf_file **out)
{
	struct bytes packed = elf_file__section_bytes(elf, ".gnu_debugdata");
	lzma_stream stream = { .next_in = packed.data, .avail_in = packed.size };
	struct mapped_file *mapped = NULL;
	int err;

	if (!packed.size)
		return -ENOENT;
	if (lzma_stream_decoder(&stream, XZ_MEMORY_LIMIT, 0) != LZMA_OK)
		return -ENOMEM;
	err = unxz(&stream, limit, &mapped) ?: elf_file__open(mapped, out);
	lzma_end(&stream);
	mapped_file__put(mapped);
	return err;
}
