#include "user/symbols/dwarf/packed_section.h"

#include <errno.h>
#include <zstd.h>

#include "base/elf/compression.h"
#include "base/macros.h"

/* A block takes about 50 µs to decompress. Twice the size would save 7% of the memory. */
#define BLOCK_SIZE (32 * KIB)
#define ZSTD_LEVEL 1
#define BLOCKS_PER_RELEASE 32

struct packing {
	struct packed_section *packed;
	const struct elf_file *elf;
	ZSTD_CCtx *compressor;
};

static int add_block(struct bytes block, void *context)
{
	struct packing *packing = context;
	struct packed_section *packed = packing->packed;
	size_t bound = ZSTD_compressBound(block.size), size;

	if (vector__reserve(&packed->blocks, packed->blocks.count + bound))
		return -ENOMEM;
	size = ZSTD_compressCCtx(packing->compressor, packed->blocks.items + packed->blocks.count,
				 bound, block.data, block.size, ZSTD_LEVEL);
	if (ZSTD_isError(size))
		return -ENOMEM;
	packed->blocks.count += size;
	packed->size += block.size;
	if (packed->ends.count % BLOCKS_PER_RELEASE == BLOCKS_PER_RELEASE - 1)
		elf_file__release_pages(packing->elf);
	return vector__push(&packed->ends, packed->blocks.count);
}

int packed_section__load(struct packed_section *packed, const struct elf_file *elf,
			 const struct elf_section *section)
{
	struct packing packing = { packed, elf, ZSTD_createCCtx() };
	int err = -ENOMEM;

	*packed = (struct packed_section){ .last = malloc(BLOCK_SIZE) };
	if (packing.compressor && packed->last)
		err = compression__each_piece(elf, section, packed->last, BLOCK_SIZE, add_block,
					      &packing);
	ZSTD_freeCCtx(packing.compressor);
	if (err)
		packed_section__free(packed);
	return err;
}

void packed_section__free(struct packed_section *packed)
{
	vector__free(&packed->blocks);
	vector__free(&packed->ends);
	free(packed->last);
	*packed = (struct packed_section){};
}

static bool unpack(struct packed_section *packed, size_t number)
{
	size_t start = number ? packed->ends.items[number - 1] : 0;

	if (packed->last_number == number + 1)
		return true;
	packed->last_number = 0;
	if (ZSTD_isError(ZSTD_decompress(packed->last, BLOCK_SIZE, packed->blocks.items + start,
					 packed->ends.items[number] - start)))
		return false;
	packed->last_number = number + 1;
	return true;
}

bool packed_section__read(struct packed_section *packed, uint64_t offset, size_t size, void *out)
{
	if (offset > packed->size || size > packed->size - offset)
		return false;
	for (size_t done = 0; done < size;) {
		size_t within = (offset + done) % BLOCK_SIZE;
		size_t part = MIN(size - done, BLOCK_SIZE - within);

		if (!unpack(packed, (offset + done) / BLOCK_SIZE))
			return false;
		memcpy((uint8_t *)out + done, packed->last + within, part);
		done += part;
	}
	return true;
}

/* The spare capacity of `blocks` is never touched, so it is not resident. */
size_t packed_section__memory(const struct packed_section *packed)
{
	return packed->blocks.count + vector__bytes(&packed->ends) +
	       (packed->last ? BLOCK_SIZE : 0);
}
