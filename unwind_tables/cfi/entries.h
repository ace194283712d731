/* The CIEs and FDEs of an .eh_frame or .debug_frame section. */
#pragma once

#include "base/cursor.h"
#include "base/elf/elf_file.h"

#define CFI_CACHED_CIES 8

struct cfi_section {
	struct bytes bytes;
	uint64_t address;
	bool is_debug_frame;
	/* Then it owns its bytes. */
	bool was_decompressed;
	/* If set, this file's pages are released as the entries are read. */
	const struct elf_file *elf;
};

struct cfi_cie {
	/* Where the CIE starts in its section's bytes, which tells one from another. */
	const uint8_t *identity;
	struct cursor instructions;
	uint64_t code_alignment;
	uint64_t data_alignment;
	uint64_t return_column;
	uint8_t pointer_encoding;
	bool has_augmentation_data;
	bool is_signal_frame;
};

struct cfi_fde {
	/* Valid until the next FDE is read. */
	const struct cfi_cie *cie;
	struct address_range range;
	struct cursor instructions;
};

struct cfi_entries {
	const struct cfi_section *section;
	struct cursor rest;
	struct cfi_cie cies[CFI_CACHED_CIES];
	unsigned int cies_read;
	size_t malformed;
	size_t next_release; /* a position */
};

void cfi_entries__init(struct cfi_entries *entries, const struct cfi_section *section);

/* Yields each FDE that covers something, in the section's order. Counts and skips bad ones. */
bool cfi_entries__next(struct cfi_entries *entries, struct cfi_fde *fde);

/* Reads a pointer in a DW_EH_PE encoding with a cursor on `section`'s bytes. */
uint64_t cfi_section__pointer(const struct cfi_section *section, struct cursor *cursor,
			      uint8_t encoding);
