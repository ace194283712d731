#include "user/symbols/dwarf/sections.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/elf/compression.h"
#include "base/macros.h"

#define NAME_SIZE 24
#define FIRST_SECTION 2 /* after the null section and the names */

static const char names[DEBUG_SECTION_COUNT][NAME_SIZE] = {
	[DEBUG_INFO] = ".debug_info",         [DEBUG_ABBREV] = ".debug_abbrev",
	[DEBUG_LINE] = ".debug_line",         [DEBUG_STR] = ".debug_str",
	[DEBUG_LINE_STR] = ".debug_line_str", [DEBUG_STR_OFFSETS] = ".debug_str_offsets",
	[DEBUG_ADDR] = ".debug_addr",         [DEBUG_RANGES] = ".debug_ranges",
	[DEBUG_RNGLISTS] = ".debug_rnglists", [DEBUG_ARANGES] = ".debug_aranges",
	[DEBUG_CU_INDEX] = ".debug_cu_index",
};

struct stand_in {
	Elf64_Ehdr header;
	Elf64_Shdr sections[FIRST_SECTION + DEBUG_SECTION_COUNT];
	char names[DEBUG_SECTION_COUNT][NAME_SIZE];
};

static const struct elf_section *find_section(const struct elf_file *elf, size_t index, bool split)
{
	char name[NAME_SIZE + sizeof(".dwo")];

	snprintf(name, sizeof(name), "%.*s%s", NAME_SIZE, names[index],
		 split && index != DEBUG_CU_INDEX ? ".dwo" : "");
	return elf_file__section(elf, name);
}

size_t debug_sections__size(const struct elf_file *elf, bool split, size_t limit)
{
	size_t total = 0;

	for (size_t i = 0; i < DEBUG_SECTION_COUNT && total <= limit; i++) {
		const struct elf_section *section = find_section(elf, i, split);

		total += section ? MIN(compression__full_size(elf, section), limit + 1) : 0;
	}
	return total;
}

static int load(struct debug_sections *sections, const struct elf_file *elf, bool split,
		unsigned int left_out, size_t limit)
{
	int err = 0;

	*sections = (struct debug_sections){};
	if (debug_sections__size(elf, split, limit) > limit)
		return -E2BIG;
	for (size_t i = 0; i < DEBUG_SECTION_COUNT && !err; i++) {
		const struct elf_section *found = find_section(elf, i, split);

		if (!found || left_out >> i & 1)
			continue;
		sections->decompressed[i] = compression__full_size(elf, found);
		if (sections->decompressed[i])
			err = compression__decompress(elf, found, &sections->bytes[i]);
		else
			sections->bytes[i] = found->bytes;
		sections->memory += sections->decompressed[i] ? sections->bytes[i].size : 0;
	}
	if (sections->memory)
		elf_file__release_pages(elf);
	if (err)
		debug_sections__free(sections);
	return err;
}

int debug_sections__load(struct debug_sections *sections, const struct elf_file *elf, bool split,
			 size_t limit)
{
	return load(sections, elf, split, 0, limit);
}

int debug_sections__load_without(struct debug_sections *sections, const struct elf_file *elf,
				 unsigned int left_out, size_t limit)
{
	return load(sections, elf, false, left_out, limit);
}

void debug_sections__free(struct debug_sections *sections)
{
	for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
		if (sections->decompressed[i])
			compression__free(sections->bytes[i]);
	*sections = (struct debug_sections){};
}

/* Each section starts with one byte of content, which is replaced once libelf has it. */
static void build_stand_in(struct stand_in *image, const struct bytes *bytes)
{
	image->header = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_DYN,
		.e_version = EV_CURRENT,
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shoff = offsetof(struct stand_in, sections),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = ARRAY_SIZE(image->sections),
		.e_shstrndx = 1,
	};
	image->sections[1] = (Elf64_Shdr){ .sh_name = NAME_SIZE - 1,
					   .sh_type = SHT_STRTAB,
					   .sh_offset = offsetof(struct stand_in, names),
					   .sh_size = sizeof(names) };
	image->sections[0].sh_name = NAME_SIZE - 1;
	memcpy(image->names, names, sizeof(names));
	for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
		/* We read these two ourselves. */
		bool shown = bytes[i].size && i != DEBUG_CU_INDEX && i != DEBUG_ARANGES;

		image->sections[FIRST_SECTION + i] = (Elf64_Shdr){
			.sh_name = shown ? i * NAME_SIZE : NAME_SIZE - 1,
			.sh_type = SHT_PROGBITS,
			.sh_size = 1,
		};
	}
}

/* libdw 0.188 reads a section with elf_getdata(), and later versions with elf_rawdata(). */
static bool attach_bytes(Elf *elf, const struct bytes *bytes)
{
	for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
		Elf_Scn *section = elf_getscn(elf, FIRST_SECTION + i);
		Elf_Data *raw = elf_rawdata(section, NULL);
		Elf_Data *converted = elf_getdata(section, NULL);

		if (!raw || !converted)
			return false;
		raw->d_buf = converted->d_buf = (void *)bytes[i].data;
		raw->d_size = converted->d_size = bytes[i].size;
	}
	return true;
}

int dwarf_handle__open(struct dwarf_handle *handle, const struct bytes bytes[DEBUG_SECTION_COUNT])
{
	struct stand_in *image = calloc(1, sizeof(*image));

	*handle = (struct dwarf_handle){ .image = image };
	if (!image)
		return -ENOMEM;
	build_stand_in(image, bytes);
	elf_version(EV_CURRENT);
	handle->elf = elf_memory(handle->image, sizeof(*image));
	if (handle->elf && attach_bytes(handle->elf, bytes))
		handle->dwarf = dwarf_begin_elf(handle->elf, DWARF_C_READ, NULL);
	if (handle->dwarf)
		return 0;
	dwarf_handle__close(handle);
	return -EBADMSG;
}

void dwarf_handle__close(struct dwarf_handle *handle)
{
	dwarf_end(handle->dwarf);
	elf_end(handle->elf);
	free(handle->image);
	*handle = (struct dwarf_handle){};
}
