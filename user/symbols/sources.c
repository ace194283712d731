#include "user/symbols/sources.h"

#include <errno.h>

#include "base/elf/compression.h"
#include "base/ledger.h"
#include "base/macros.h"
#include "base/mapped_file.h"
#include "unwind_tables/cfi/function_ranges.h"
#include "user/symbols/julia_name.h"
#include "user/symbols/tables/go_symbols.h"
#include "user/symbols/tables/plt.h"
#include "user/symbols/tables/vdso.h"

#define LIKELY_XZ_RATIO 8
/* An FDE has 8 bytes in .eh_frame_hdr, and as many in our index, which grows and is sorted. */
#define FDE_INDEX_GROWTH 3

int sources__open(const struct sources_config *config, struct sources **out)
{
	struct sources *sources = calloc(1, sizeof(*sources));
	int err;

	if (!sources)
		return -ENOMEM;
	sources->config = *config;
	err = elf_file__open(config->mapped, &sources->binary);
	if (err) {
		free(sources);
		return err;
	}
	if (go_symbols__open(sources->binary, &sources->go))
		sources->go = NULL;
	*out = sources;
	return 0;
}

void sources__free(struct sources *sources)
{
	if (!sources)
		return;
	debug_info__free(sources->debug_info);
	for (size_t i = 0; i < SYMBOL_SOURCE_COUNT; i++)
		symbol_table__free(&sources->tables[i]);
	if (sources->fdes)
		function_ranges__free(sources->fdes);
	if (sources->go)
		go_symbols__free(sources->go);
	elf_file__free(sources->mini);
	elf_file__free(sources->supplement);
	elf_file__free(sources->debug);
	elf_file__free(sources->binary);
	free(sources);
}

static bool load_table(struct sources *sources, enum symbol_source source,
		       const struct elf_file *elf, uint32_t type)
{
	struct symbol_table *table = &sources->tables[source];
	int err = elf ? symbol_table__load(table, elf, type, sources->config.limit, &sources->room)
		      : 0;

	if (err)
		sources->symbols_error = err;
	return table->index.ranges.count;
}

/* GNU ld cannot, and leaves no mark. */
static bool linker_can_fold(const struct elf_file *elf)
{
	struct bytes comment;

	if (!elf)
		return false;
	comment = elf_file__section_bytes(elf, ".comment");
	comment.size = MIN(comment.size, 64 * KIB);
	return elf_file__section(elf, ".note.gnu.gold-version") ||
	       (comment.size && (memmem(comment.data, comment.size, "LLD ", 4) ||
				 memmem(comment.data, comment.size, "mold ", 5)));
}

/* Its size is not known beforehand. It is there three times: in xz's dictionary, and in two copies.
 */
static void read_mini_debug_info(struct sources *sources)
{
	const struct sources_config *config = &sources->config;
	size_t packed = elf_file__section_bytes(sources->binary, ".gnu_debugdata").size;
	size_t likely = MIN(packed * LIKELY_XZ_RATIO, config->limit);
	size_t granted = symbol_room__make(&sources->room, 3 * likely) ? likely : 0;
	size_t limit = MIN(granted + ledger__spare(ACCOUNT_SYMBOLS) / 3, config->limit);
	int err = compression__open_mini_debug_info(sources->binary, limit, &sources->mini);

	if (!err)
		load_table(sources, SYMBOLS_MINI_DEBUG_INFO, sources->mini, SHT_SYMTAB);
	else if (err == -E2BIG)
		sources->symbols_error = err;
}

static void read_tables(struct sources *sources)
{
	const struct sources_config *config = &sources->config;
	bool complete;

	if (sources->tables_read)
		return;
	sources->tables_read = true;
	debug_files__search(config->debug_files, sources->binary, config->lines,
			    config->debuginfod);
	elf_file__open(config->debug_files->debug.mapped, &sources->debug);
	sources->linker_folds = linker_can_fold(sources->binary) || linker_can_fold(sources->debug);

	complete = load_table(sources, SYMBOLS_DEBUG_FILE, sources->debug, SHT_SYMTAB) ||
		   load_table(sources, SYMBOLS_SYMTAB, sources->binary, SHT_SYMTAB);
	if (!complete)
		read_mini_debug_info(sources);
	load_table(sources, SYMBOLS_DYNSYM, sources->binary, SHT_DYNSYM);
}

static void read_debug_info(struct sources *sources)
{
	struct debug_files *debug_files = sources->config.debug_files;
	struct debug_info_config config = {
		.binary = sources->binary,
		.elf = elf_file__has_dwarf(sources->debug) ? sources->debug : sources->binary,
		.search = &debug_files->search,
		.limit = sources->config.limit,
		.room = sources->room,
		.stays_compressed = sources->config.stays_compressed,
	};

	if (sources->debug_info_read || !sources->config.lines)
		return;
	sources->debug_info_read = true;
	if (!elf_file__has_dwarf(config.elf))
		return;
	elf_file__open(debug_files->supplement.mapped, &sources->supplement);
	config.supplement = sources->supplement;
	sources->debug_info_error = debug_info__open(&config, &sources->debug_info);
}

static void read_fdes(struct sources *sources)
{
	size_t size = elf_file__section_bytes(sources->binary, ".eh_frame_hdr").size;

	sources->fdes_read = true;
	if (!symbol_room__make(&sources->room, FDE_INDEX_GROWTH * size))
		sources->symbols_error = -E2BIG;
	else if (!function_ranges__read(sources->binary, &sources->fdes))
		sources->fde_memory = size;
}

static bool find_fde(struct sources *sources, uint64_t address, uint64_t *start)
{
	uint64_t end;

	if (!sources->fdes_read)
		read_fdes(sources);
	return sources->fdes && function_ranges__find(sources->fdes, address, start, &end);
}

static bool lookup_go(const struct sources *sources, struct place *place)
{
	struct go_frame frames[SOURCES_MAX_FRAMES];
	size_t count = sources->go ? go_symbols__lookup(sources->go, place->address, frames,
							ARRAY_SIZE(frames))
				   : 0;

	if (!count)
		return false;
	place->is_go = true;
	place->frame_count = sources->config.lines ? count : 1;
	for (size_t i = 0; i < place->frame_count; i++) {
		const struct go_frame *frame = &frames[count - place->frame_count + i];

		place->frames[i] =
			(struct source_frame){ frame->function,   NULL, frame->file, frame->line,
					       frame->start_line, NULL };
	}
	return true;
}

static bool lookup_plt(const struct sources *sources, struct place *place)
{
	struct plt_stub stub;

	if (!plt__find(sources->binary, place->address, &stub))
		return false;
	for (size_t i = 0; i < SYMBOL_SOURCE_COUNT && stub.resolver && !stub.target; i++)
		stub.target = symbol_table__indirect_function(&sources->tables[i], stub.resolver);
	place->is_plt = stub.target && stub.target[0];
	place->frames[0].name = place->is_plt ? stub.target : NULL;
	place->function_offset -= place->address - stub.start;
	return true;
}

static const char *sized_symbol(const struct sources *sources, struct place *place)
{
	struct symbol symbol;

	for (size_t i = 0; i < SYMBOL_SOURCE_COUNT; i++) {
		if (!symbol_table__find(&sources->tables[i], place->address, &symbol))
			continue;
		place->symbols = symbol_table__group(&sources->tables[i], &symbol);
		place->linker_folds = sources->linker_folds;
		return symbol.name;
	}
	return NULL;
}

/*
 * A symbol without a size would lend its name to whatever follows it. Believe it where an FDE says
 * that it is in the same function, or where there is no FDE and no symbol has been stripped.
 */
static const char *label(const struct sources *sources, uint64_t address, const uint64_t *fde_start)
{
	struct symbol symbol;

	for (size_t i = 0; i < SYMBOL_SOURCE_COUNT; i++)
		if (symbol_table__find_label(&sources->tables[i], address, &symbol) &&
		    (fde_start ? symbol.start >= *fde_start : i <= SYMBOLS_DEBUG_FILE))
			return symbol.name;
	return NULL;
}

static const char *name_without_symbol(struct sources *sources, struct place *place)
{
	uint64_t start;

	if (!find_fde(sources, place->address, &start))
		return label(sources, place->address, NULL);
	place->function_offset -= place->address - start;
	if (!strcmp(sources->config.debug_files->search.path, "[vdso]"))
		return vdso__name_of_body(&sources->tables[SYMBOLS_DYNSYM], start);
	return label(sources, place->address, &start);
}

/* For an instruction of no line, LLVM leaves the file of the last one, which may be another's. */
static void mend_julia_file(struct place *place)
{
	const char *own = place->frames[place->frame_count - 1].start_file;

	if (!place->frames[0].line && own && julia_name__is_source(own))
		place->frames[0].file = place->frames[0].start_file;
}

static void lookup_native(struct sources *sources, struct place *place)
{
	struct source_frame *function;

	read_debug_info(sources);
	if (sources->debug_info)
		place->frame_count = debug_info__lookup(sources->debug_info, place->address,
							place->frames, SOURCES_MAX_FRAMES)
					     ?: 1;
	mend_julia_file(place);
	/* The symbol comes first, so that a function has one name with and without DWARF. */
	function = &place->frames[place->frame_count - 1];
	place->dwarf_name = function->name;
	function->name = sized_symbol(sources, place) ?: function->name;
	if (!function->name || !function->name[0])
		function->name = name_without_symbol(sources, place);
}

static void release_pages(const struct sources *sources)
{
	elf_file__release_pages(sources->binary);
	elf_file__release_pages(sources->debug);
}

/* Makes it a place without a name. False if the offset is not loaded. */
static bool begin_place(const struct sources *sources, uint64_t offset, struct place *out)
{
	out->address = out->function_offset = offset;
	out->is_plt = out->is_go = out->is_shared = false;
	out->symbols = (struct symbol_group){};
	out->frame_count = 1;
	out->frames[0] = (struct source_frame){};
	return sources && (sources->config.by_address ||
			   elf_file__address_of(sources->binary, offset, &out->address));
}

void sources__callee(struct sources *sources, uint64_t offset, struct place *out)
{
	if (!begin_place(sources, offset, out))
		return;
	read_tables(sources);
	read_debug_info(sources);
	if (sources->debug_info)
		out->frames[0].name = debug_info__callee(sources->debug_info, out->address + 1);
}

void sources__lookup(struct sources *sources, uint64_t offset, struct place *out)
{
	if (!begin_place(sources, offset, out))
		return;
	if (residency__look(&sources->residency) && residency__has_grown(&sources->residency))
		release_pages(sources);
	if (lookup_go(sources, out))
		return;
	read_tables(sources);
	if (!lookup_plt(sources, out))
		lookup_native(sources, out);
}

static bool has_changed(const struct found_file *file, const struct elf_file *elf)
{
	return elf ? elf_file__has_changed(elf)
		   : file->mapped && mapped_file__has_changed(file->mapped);
}

bool sources__have_changed(const struct sources *sources)
{
	const struct debug_files *files = sources ? sources->config.debug_files : NULL;

	return sources && (elf_file__has_changed(sources->binary) ||
			   has_changed(&files->debug, sources->debug) ||
			   has_changed(&files->supplement, sources->supplement) ||
			   debug_info__has_changed(sources->debug_info));
}

void sources__read_all(struct sources *sources)
{
	read_tables(sources);
	read_debug_info(sources);
	if (sources->debug_info)
		debug_info__probe(sources->debug_info);
}

void sources__trim(struct sources *sources)
{
	if (!sources)
		return;
	debug_info__trim(sources->debug_info);
	release_pages(sources);
}

size_t sources__memory(const struct sources *sources)
{
	size_t memory;

	if (!sources)
		return 0;
	memory = sizeof(*sources) + sources->fde_memory + debug_info__memory(sources->debug_info) +
		 elf_file__memory(sources->binary) + elf_file__memory(sources->debug) +
		 elf_file__memory(sources->supplement);
	for (size_t i = 0; i < SYMBOL_SOURCE_COUNT; i++)
		memory += vector__bytes(&sources->tables[i].index.ranges);
	return memory + (sources->mini ? sources->mini->bytes.size : 0);
}
