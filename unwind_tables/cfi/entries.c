#include "unwind_tables/cfi/entries.h"

#include <dwarf.h>

#include "base/macros.h"

/* Real ones take about 30 bytes. Without a bound, every FDE could make us read a huge one. */
#define MAX_CIE_SIZE 256
#define PREFETCH_DISTANCE 1024
#define BYTES_PER_RELEASE MIB
#define ENCODING_FORMAT 0x0f

struct entry {
	bool is_cie;
	uint64_t cie_offset;
	struct cursor body;
};

static uint64_t read_rare_format(struct cursor *cursor, uint8_t encoding)
{
	switch (encoding & ENCODING_FORMAT) {
	case DW_EH_PE_udata4:
		return cursor__uint(cursor, 4);
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor__uint(cursor, 8);
	case DW_EH_PE_sdata2:
		return (uint64_t)(int16_t)cursor__uint(cursor, 2);
	case DW_EH_PE_udata2:
		return cursor__uint(cursor, 2);
	case DW_EH_PE_uleb128:
		return cursor__uleb(cursor);
	case DW_EH_PE_sleb128:
		return cursor__sleb(cursor);
	default:
		cursor__fail(cursor);
		return 0;
	}
}

static inline uint64_t read_encoded(struct cursor *cursor, uint8_t encoding)
{
	if ((encoding & ENCODING_FORMAT) == DW_EH_PE_sdata4)
		return (uint64_t)(int32_t)cursor__uint(cursor, 4);
	return read_rare_format(cursor, encoding);
}

static inline uint64_t read_pointer(const struct cfi_section *section, struct cursor *cursor,
				    uint8_t encoding)
{
	uint64_t here = section->address + cursor->position;
	uint64_t value = read_encoded(cursor, encoding);

	switch (encoding & ~ENCODING_FORMAT) {
	case DW_EH_PE_pcrel:
		/* Linkers leave 0 for a function that they discarded. */
		return value ? here + value : 0;
	case DW_EH_PE_absptr:
		return value;
	case DW_EH_PE_datarel:
		return section->address + value;
	default:
		cursor__fail(cursor);
		return 0;
	}
}

uint64_t cfi_section__pointer(const struct cfi_section *section, struct cursor *cursor,
			      uint8_t encoding)
{
	return read_pointer(section, cursor, encoding);
}

/* Returns false for a terminator, and if the entry overruns the section, which fails `rest`. */
static inline bool read_entry(const struct cfi_section *section, struct cursor *rest,
			      struct entry *entry)
{
	uint64_t length = cursor__uint(rest, 4), id;
	bool is_wide = length == UINT32_MAX;

	if (is_wide)
		length = cursor__uint(rest, 8);
	entry->body = cursor__take(rest, length);
	if (!length || rest->failed)
		return false;
	entry->cie_offset = entry->body.position;
	if (section->is_debug_frame) {
		id = is_wide ? cursor__uint(&entry->body, 8) : cursor__uint(&entry->body, 4);
		entry->is_cie = id == (is_wide ? UINT64_MAX : UINT32_MAX);
		entry->cie_offset = id;
	} else {
		/* Signed, because BOLT puts CIEs after their FDEs. */
		id = (uint64_t)(int32_t)cursor__uint(&entry->body, 4);
		entry->is_cie = id == 0;
		entry->cie_offset -= id;
	}
	return true;
}

static bool read_augmentation(struct cfi_cie *cie, const char *letters, struct cursor *body)
{
	struct cursor data = cursor__take(body, 0);

	if (*letters == 'z') {
		cie->has_augmentation_data = true;
		data = cursor__take(body, cursor__uleb(body));
		letters++;
	}
	for (; *letters; letters++) {
		switch (*letters) {
		case 'R':
			cie->pointer_encoding = cursor__byte(&data);
			break;
		case 'P':
			read_encoded(&data, cursor__byte(&data));
			break;
		case 'L':
			cursor__byte(&data);
			break;
		case 'S':
			cie->is_signal_frame = true;
			break;
		case 'B': /* arm64: signed with the B key */
		case 'G': /* arm64: a tagged stack frame */
			break;
		default:
			return cie->has_augmentation_data && !data.failed;
		}
	}
	return !data.failed;
}

static bool read_cie(const struct cfi_section *section, uint64_t offset, struct cfi_cie *cie)
{
	struct cursor rest = cursor__at(section->bytes, offset), *body;
	char letters[16] = "";
	struct entry entry;
	uint8_t version;

	if (!read_entry(section, &rest, &entry) || !entry.is_cie ||
	    cursor__left(&entry.body) > MAX_CIE_SIZE)
		return false;
	body = &entry.body;
	version = cursor__byte(body);
	if (version != 1 && version != 3 && version != 4)
		return false;
	for (size_t i = 0; (letters[i] = (char)cursor__byte(body)); i++) {
		if (i == sizeof(letters) - 1)
			return false;
	}
	/* Version 4 gives the sizes of an address and of a segment selector. */
	if (version == 4 && cursor__uint(body, 2) != sizeof(uint64_t))
		return false;
	*cie = (struct cfi_cie){ .identity = section->bytes.data + offset,
				 .pointer_encoding = DW_EH_PE_absptr };
	cie->code_alignment = cursor__uleb(body);
	cie->data_alignment = cursor__sleb(body);
	cie->return_column = version == 1 ? cursor__byte(body) : cursor__uleb(body);
	if (!read_augmentation(cie, letters, body))
		return false;
	cie->instructions = *body;
	return !body->failed && cie->code_alignment <= UINT16_MAX;
}

static const struct cfi_cie *find_cie(struct cfi_entries *entries, uint64_t offset)
{
	const struct cfi_section *section = entries->section;
	struct cfi_cie cie, *slot;

	if (offset >= section->bytes.size)
		return NULL;
	for (size_t i = 0; i < CFI_CACHED_CIES; i++) {
		if (entries->cies[i].identity == section->bytes.data + offset)
			return &entries->cies[i];
	}
	if (!read_cie(section, offset, &cie))
		return NULL;
	slot = &entries->cies[entries->cies_read++ % CFI_CACHED_CIES];
	*slot = cie;
	return slot;
}

static bool read_fde(struct cfi_entries *entries, struct entry *entry, struct cfi_fde *fde)
{
	const struct cfi_cie *cie = find_cie(entries, entry->cie_offset);
	struct cursor *body = &entry->body;

	if (!cie)
		return false;
	fde->cie = cie;
	fde->range.start = read_pointer(entries->section, body, cie->pointer_encoding);
	fde->range.end = fde->range.start + read_encoded(body, cie->pointer_encoding);
	if (cie->has_augmentation_data)
		cursor__skip(body, cursor__uleb(body));
	fde->instructions = *body;
	return !body->failed;
}

void cfi_entries__init(struct cfi_entries *entries, const struct cfi_section *section)
{
	*entries = (struct cfi_entries){
		.section = section,
		.rest = cursor__at(section->bytes, 0),
		.next_release = section->elf ? BYTES_PER_RELEASE : SIZE_MAX,
	};
}

bool cfi_entries__next(struct cfi_entries *entries, struct cfi_fde *fde)
{
	if (entries->rest.position > entries->next_release) {
		elf_file__release_pages(entries->section->elf);
		entries->next_release = entries->rest.position + BYTES_PER_RELEASE;
	}
	while (cursor__left(&entries->rest) >= sizeof(uint32_t)) {
		struct entry entry;

		/* The CPU's own prefetcher stops at the end of each page. */
		__builtin_prefetch(entries->rest.bytes.data + entries->rest.position +
				   MIN(PREFETCH_DISTANCE, cursor__left(&entries->rest)));
		if (!read_entry(entries->section, &entries->rest, &entry))
			entries->malformed += entries->rest.failed;
		else if (entry.is_cie)
			continue;
		else if (!read_fde(entries, &entry, fde))
			entries->malformed++;
		else if (fde->range.start && fde->range.start < fde->range.end)
			return true;
	}
	return false;
}
