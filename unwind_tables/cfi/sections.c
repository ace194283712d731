#include "unwind_tables/cfi/sections.h"

#include <errno.h>

#include "base/elf/compression.h"

#define MAX_DECOMPRESSED_SIZE (256U << 20)
/* CFI shrinks about fivefold. */
#define MAX_COMPRESSION_RATIO 64
#define MAX_SEARCH_CANDIDATES 64

static bool rest_of_segment(const struct elf_file *elf, uint64_t address, struct cfi_section *out)
{
	*out = (struct cfi_section){ .bytes = elf_file__at(elf, address), .address = address };
	return out->bytes.size;
}

/* Ends a section of unknown size at its terminator, or after the entry at offset `last`. */
static void trim(struct cfi_section *section, uint64_t last)
{
	struct cursor rest = cursor__at(section->bytes, 0);
	size_t size = 0;

	while (size <= last) {
		uint64_t length = cursor__uint(&rest, 4);

		cursor__skip(&rest, length);
		if (rest.failed || (!length && last == UINT64_MAX))
			break;
		size = rest.position;
	}
	section->bytes.size = size;
}

/* The loader and the vDSO have no terminator, so the header's table tells where they end. */
static bool find_through_header(const struct elf_file *elf, struct cfi_section *out)
{
	const Elf64_Phdr *segment = elf_file__program_header(elf, PT_GNU_EH_FRAME);
	uint8_t pointer_encoding, count_encoding, table_encoding;
	uint64_t count, last = 0;
	struct cfi_section header;
	struct cursor cursor;

	if (!segment || !segment->p_vaddr || !rest_of_segment(elf, segment->p_vaddr, &header))
		return false;
	cursor = cursor__at(header.bytes, 0);
	if (cursor__byte(&cursor) != 1)
		return false;
	pointer_encoding = cursor__byte(&cursor);
	count_encoding = cursor__byte(&cursor);
	table_encoding = cursor__byte(&cursor);
	if (!rest_of_segment(elf, cfi_section__pointer(&header, &cursor, pointer_encoding), out) ||
	    cursor.failed)
		return false;
	count = cfi_section__pointer(&header, &cursor, count_encoding);
	for (uint64_t i = 0; i < count && !cursor.failed; i++) {
		uint64_t offset;

		cfi_section__pointer(&header, &cursor, table_encoding);
		offset = cfi_section__pointer(&header, &cursor, table_encoding) - out->address;
		if (offset < out->bytes.size && offset > last)
			last = offset;
	}
	trim(out, cursor.failed || !last ? UINT64_MAX : last);
	return true;
}

/* An ELF file embedded as data has CFI too, but that does not describe our entry point. */
static bool describes_file(const struct elf_file *elf, const struct cfi_section *section)
{
	struct cfi_entries entries;
	bool covers_entry = false;
	struct cfi_fde fde;

	cfi_entries__init(&entries, section);
	while (!entries.malformed && cfi_entries__next(&entries, &fde)) {
		const struct elf_segment *segment = elf_file__segment(elf, fde.range.start);

		if (!segment || !segment->executable)
			return false;
		covers_entry |=
			fde.range.start < elf->entry + 4096 && elf->entry < fde.range.end + 4096;
	}
	return covers_entry && !entries.malformed;
}

/* A static program without section headers says nowhere where its .eh_frame is. */
static bool find_by_search(const struct elf_file *elf, struct cfi_section *out)
{
	static const uint8_t cie[] = { 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0 };
	unsigned int candidates = 0;

	for (size_t i = 0; i < elf->segment_count; i++) {
		const struct elf_segment *segment = &elf->segments[i];
		const uint8_t *start = elf->bytes.data + segment->offset,
			      *end = start + segment->size;

		/* The match begins at the second byte of the CIE's length. */
		for (const uint8_t *at = start + 1;
		     (at = memmem(at, (size_t)(end - at), cie, sizeof(cie))); at++) {
			if (++candidates > MAX_SEARCH_CANDIDATES)
				return false;
			rest_of_segment(elf, segment->address + (uint64_t)(at - 1 - start), out);
			trim(out, UINT64_MAX);
			if (describes_file(elf, out))
				return true;
		}
	}
	return false;
}

bool cfi_section__find_eh_frame(const struct elf_file *elf, struct cfi_section *out)
{
	const struct elf_section *found = elf_file__nonempty_section(elf, ".eh_frame");

	if (found) {
		*out = (struct cfi_section){ .bytes = found->bytes,
					     .address = found->address,
					     .elf = elf };
		return true;
	}
	return find_through_header(elf, out) ||
	       (!elf_file__nonempty_section(elf, ".text") && find_by_search(elf, out));
}

int cfi_section__open_debug_frame(const struct elf_file *elf, struct cfi_section *out)
{
	const struct elf_section *found =
		elf_file__nonempty_section(elf, ".debug_frame")
			?: elf_file__nonempty_section(elf, ".zdebug_frame");
	uint64_t size;
	int err;

	*out = (struct cfi_section){ .is_debug_frame = true };
	if (!found)
		return -ENOENT;
	if (!compression__is_used(found)) {
		out->bytes = found->bytes;
		return 0;
	}
	size = compression__full_size(elf, found);
	if (size > MAX_DECOMPRESSED_SIZE || size / MAX_COMPRESSION_RATIO > found->bytes.size)
		return -ENOENT;
	err = compression__decompress(elf, found, &out->bytes);
	out->was_decompressed = !err;
	return err == -EBADMSG ? -ENOENT : err;
}

void cfi_section__release(struct cfi_section *section)
{
	if (section->was_decompressed)
		compression__free(section->bytes);
	*section = (struct cfi_section){};
}
