#include "user/symbols/symbols.h"

#include <errno.h>
#include <malloc.h>

#include "base/clock.h"
#include "base/errand.h"
#include "base/hash.h"
#include "base/ledger.h"
#include "base/log.h"
#include "base/macros.h"
#include "base/mapped_file.h"
#include "base/metric.h"
#include "user/symbols/folded_code.h"
#include "user/symbols/kernel/kallsyms.h"
#include "user/symbols/problems.h"
#include "user/symbols/symbol_cache.h"

/* In trims, which come once a profile. */
#define SOURCES_IDLE_LIMIT 8
#define PACKED_IDLE_LIMIT 240
#define CACHE_IDLE_LIMIT 40
#define SEARCH_AGAIN_AFTER 40
#define LIMIT_WITHOUT_BUDGET (2 * GIB)
#define LEAST_WORTH_A_TRIM (256 * KIB)
#define MAX_OVERWRITTEN_PATHS 1024

struct known_file {
	struct mapped_file *mapped;
	struct debug_files debug_files;
	char build_id[ELF_BUILD_ID_TEXT_SIZE];
	struct symbol_file_facts facts;
	unsigned int problems_reported;
	bool malformed;
	uint64_t last_searched;
	/* These two can be evicted. */
	struct sources *sources;
	struct symbol_cache cache;
	uint64_t last_read, last_asked;
	size_t memory;
};

/* What is asked about one offset. */
struct question {
	uint64_t offset;
	/* In the cache: the offset, with a tag above it for either of the following. */
	uint64_t key;
	bool wants_callee;
	const char *called_as;
};

struct symbolizer {
	struct symbolizer_config config;
	struct hashmap files;
	/* The last that was asked about: the only one that may hold file pages and libdw's memory.
	 */
	struct known_file *current;
	bool current_was_read;
	size_t file_memory;
	uint64_t trims;
	bool heap_needs_trim;
	size_t high_water; /* since the heap was trimmed: free() keeps small blocks resident */
	struct pool overwritten_paths; /* that have been warned of */
	struct demangler *demangler;
	struct kallsyms *kallsyms;
	struct debuginfod *debuginfod;
	struct metric *memory, *evictions;
	struct place place;
	struct folded_name folded_name;
	struct resolved_frame frames[SOURCES_MAX_FRAMES];
};

int symbolizer__new(const struct symbolizer_config *config, struct symbolizer **out)
{
	struct symbolizer *symbolizer = calloc(1, sizeof(*symbolizer));

	if (!symbolizer)
		return -ENOMEM;
	symbolizer->config = *config;
	symbolizer->files = HASHMAP(uint64_t, struct known_file *);
	symbolizer->demangler = demangler__new();
	symbolizer->kallsyms = kallsyms__new();
	symbolizer->debuginfod = debuginfod__new();
	symbolizer->memory =
		metric__gauge("symbol_memory_bytes", "Memory held for symbols and debug data");
	symbolizer->evictions = metric__counter(
		"symbol_evictions", "Times that a file's symbols gave way to the memory limit");
	if (!symbolizer->demangler || !symbolizer->kallsyms) {
		symbolizer__free(symbolizer);
		return -ENOMEM;
	}
	*out = symbolizer;
	return 0;
}

static void free_file(struct known_file *known)
{
	sources__free(known->sources);
	symbol_cache__free(&known->cache);
	debug_files__free(&known->debug_files);
	mapped_file__put(known->mapped);
	free(known);
}

void symbolizer__free(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	hashmap__for_each(&symbolizer->files, struct known_file *, known)
		free_file(*known);
	hashmap__free(&symbolizer->files);
	pool__free(&symbolizer->overwritten_paths);
	debuginfod__free(symbolizer->debuginfod);
	kallsyms__free(symbolizer->kallsyms);
	demangler__free(symbolizer->demangler);
	ledger__set(ACCOUNT_SYMBOLS, 0);
	free(symbolizer);
}

static void recount(struct symbolizer *symbolizer, struct known_file *known)
{
	symbolizer->file_memory -= known->memory;
	known->memory = sizeof(*known) + sources__memory(known->sources) +
			symbol_cache__memory(&known->cache);
	symbolizer->file_memory += known->memory;
	symbolizer->high_water = MAX(symbolizer->high_water, symbolizer__memory(symbolizer));
	ledger__set(ACCOUNT_SYMBOLS, symbolizer->high_water);
	metric__set(symbolizer->memory, symbolizer__memory(symbolizer));
}

/* libdw's many small blocks leave holes that free() keeps resident. */
static void trim_heap(struct symbolizer *symbolizer)
{
	if (symbolizer->heap_needs_trim ||
	    symbolizer->high_water > symbolizer__memory(symbolizer) + LEAST_WORTH_A_TRIM)
		malloc_trim(0);
	symbolizer->heap_needs_trim = false;
	symbolizer->high_water = symbolizer__memory(symbolizer);
	ledger__set(ACCOUNT_SYMBOLS, symbolizer->high_water);
}

static void drop_sources(struct symbolizer *symbolizer, struct known_file *known)
{
	symbolizer->heap_needs_trim |= known->sources != NULL;
	sources__free(known->sources);
	known->sources = NULL;
	recount(symbolizer, known);
}

static void drop_cache(struct symbolizer *symbolizer, struct known_file *known)
{
	symbol_cache__free(&known->cache);
	recount(symbolizer, known);
}

static void release_current(struct symbolizer *symbolizer)
{
	if (symbolizer->current && symbolizer->current_was_read) {
		sources__trim(symbolizer->current->sources);
		recount(symbolizer, symbolizer->current);
		symbolizer->heap_needs_trim = true;
	}
	symbolizer->current = NULL;
	symbolizer->current_was_read = false;
}

static int coldest_first(const void *a, const void *b)
{
	const struct known_file *left = *(void *const *)a, *right = *(void *const *)b;

	return COMPARE(left->last_asked, right->last_asked) ?: COMPARE(right->memory, left->memory);
}

/* Caches go last: they are small, and save reading the sources again. */
static void evict(struct symbolizer *symbolizer, size_t target)
{
	VECTOR(struct known_file *) files = {};

	if (symbolizer__memory(symbolizer) <= target)
		return;
	hashmap__for_each(&symbolizer->files, struct known_file *, known)
		if (*known != symbolizer->current && vector__push(&files, *known))
			break;
	vector__sort(&files, coldest_first);
	for (size_t i = 0; i < files.count && symbolizer__memory(symbolizer) > target; i++) {
		metric__add(symbolizer->evictions, files.items[i]->sources != NULL);
		drop_sources(symbolizer, files.items[i]);
	}
	for (size_t i = 0; i < files.count && symbolizer__memory(symbolizer) > target; i++)
		drop_cache(symbolizer, files.items[i]);
	vector__free(&files);
}

/* For the current file. It may take all the room that there is, as it has no other way. */
static bool make_room(void *context, size_t bytes)
{
	struct symbolizer *symbolizer = context;
	size_t room = ledger__room(ACCOUNT_SYMBOLS);

	recount(symbolizer, symbolizer->current);
	if (symbolizer->current->memory + bytes > room)
		return false;
	if (symbolizer->high_water + bytes > room - room / 8) {
		evict(symbolizer, room - MIN(bytes + room / 4, room));
		trim_heap(symbolizer);
	}
	if (!ledger__resize(ACCOUNT_SYMBOLS, symbolizer->high_water + bytes))
		return false;
	symbolizer->high_water =
		MAX(symbolizer->high_water, symbolizer__memory(symbolizer) + bytes);
	return true;
}

/* What it drops can be read again, so it leaves a quarter of its room to those that lose data. */
static void keep_to_budget(struct symbolizer *symbolizer)
{
	size_t room = ledger__room(ACCOUNT_SYMBOLS);
	size_t budget = MIN(symbolizer->config.memory_budget ?: SIZE_MAX, room - room / 4);
	struct known_file *current = symbolizer->current;
	size_t fixed = symbolizer->files.count * sizeof(*current) + (current ? current->memory : 0);

	if (symbolizer__memory(symbolizer) <= budget)
		return;
	/* With little to gain, each address would pay for a pass over all files. */
	if (!current || symbolizer->file_memory > fixed + budget / 16)
		evict(symbolizer, budget - budget / 4);
	if (current && symbolizer__memory(symbolizer) > budget &&
	    symbol_cache__memory(&current->cache) > budget / 4)
		drop_cache(symbolizer, current);
	if (symbolizer->high_water > room - room / 8)
		trim_heap(symbolizer);
}

static bool is_overwritten(const struct known_file *known)
{
	return known->mapped && mapped_file__has_changed(known->mapped);
}

static void open_sources(struct symbolizer *symbolizer, struct known_file *known)
{
	size_t budget = symbolizer->config.memory_budget;
	struct sources_config config = {
		.mapped = known->mapped,
		.debug_files = &known->debug_files,
		.debuginfod = symbolizer->debuginfod,
		.lines = symbolizer->config.lines &&
			 !(known->problems_reported >> PROBLEM_DWARF_TOO_COSTLY & 1),
		.by_address = symbolizer->config.by_address,
		.stays_compressed = symbolizer->config.stays_compressed,
		.limit = budget ? budget / 2 : LIMIT_WITHOUT_BUDGET,
	};
	const struct elf_file *binary;
	struct file_hash hash;
	int err;

	known->last_read = symbolizer->trims;
	symbolizer->current_was_read = true;
	if (known->sources || known->malformed || is_overwritten(known))
		return;
	err = sources__open(&config, &known->sources);
	known->malformed = err == -ENOEXEC || err == -EOPNOTSUPP;
	if (!known->sources)
		return;
	known->sources->room = (struct symbol_room){ make_room, symbolizer };
	binary = known->sources->binary;
	hash = known->facts.build_id ? known->facts.hash : file_hash__of(binary->bytes);
	if (elf_file__has_changed(binary)) {
		drop_sources(symbolizer, known);
		return;
	}
	build_id__format(binary->build_id, known->build_id);
	known->facts = (struct symbol_file_facts){ known->build_id, binary->text_start,
						   binary->text_end, binary->text_offset, hash };
}

static struct known_file *add_file(struct symbolizer *symbolizer, const struct symbol_file *file)
{
	struct known_file *known = calloc(1, sizeof(*known)), **slot;

	if (!known)
		return NULL;
	symbol_cache__init(&known->cache);
	known->last_searched = symbolizer->trims;
	slot = debug_files__init(&known->debug_files, file, &symbolizer->config.debug_dirs)
		       ? NULL
		       : hashmap__insert(&symbolizer->files, &file->id, NULL);
	if (!slot) {
		free_file(known);
		return NULL;
	}
	recount(symbolizer, known);
	*slot = known;
	return known;
}

/* True if the file or its debug file has become available, so that the cached frames are stale. */
static bool find_better_sources(struct symbolizer *symbolizer, struct known_file *known,
				const struct symbol_file *file)
{
	if (file->copy && known->mapped != file->copy) {
		mapped_file__put(known->mapped);
		known->mapped = mapped_file__get(file->copy);
		return true;
	}
	if (!known->mapped && file->mapped) {
		known->mapped = mapped_file__get(file->mapped);
		return true;
	}
	/* What was cached before is all that is left of it. */
	if (is_overwritten(known))
		return false;
	if (debug_files__collect(&known->debug_files))
		return true;
	if (symbolizer->trims - known->last_searched < SEARCH_AGAIN_AFTER)
		return false;
	known->last_searched = symbolizer->trims;
	return debug_files__search_again(&known->debug_files, known->mapped,
					 symbolizer->config.lines, symbolizer->debuginfod);
}

/* NULL without memory. */
static struct known_file *make_current(struct symbolizer *symbolizer,
				       const struct symbol_file *file)
{
	struct known_file **slot = hashmap__find(&symbolizer->files, &file->id);
	struct known_file *known = slot ? *slot : add_file(symbolizer, file);

	if (!known)
		return NULL;
	known->last_asked = symbolizer->trims;
	if (known == symbolizer->current)
		return known;
	release_current(symbolizer);
	symbolizer->current = known;
	if (find_better_sources(symbolizer, known, file)) {
		drop_sources(symbolizer, known);
		drop_cache(symbolizer, known);
	}
	return known;
}

static void report_problems(struct known_file *known, unsigned int problems)
{
	struct problem_text text;

	for (unsigned int problem = 0; problem < SYMBOL_PROBLEM_COUNT; problem++) {
		if (!((problems & ~known->problems_reported) >> problem & 1))
			continue;
		sources__describe(known->sources, problem, &text);
		log_warn("%s: %s.\n%s", known->debug_files.search.path, text.detail, text.cure);
	}
	known->problems_reported |= problems;
}

static void report_overwritten(struct symbolizer *symbolizer, const char *path)
{
	struct pool *paths = &symbolizer->overwritten_paths;

	if (pool__find(paths, path, strlen(path)) >= 0)
		return;
	if (pool__count(paths) == MAX_OVERWRITTEN_PATHS)
		pool__free(paths);
	pool__add_string(paths, path);
	log_warn("%s was written over after it was sampled, so some of its frames have no names.\n"
		 "Replace files by renaming (mv, install), not by writing over them (cp).",
		 path);
}

/* If a file has changed under the sources, drops all that was read from it, and returns true. */
static bool drop_changed_sources(struct symbolizer *symbolizer, struct known_file *known)
{
	if (!sources__have_changed(known->sources))
		return false;
	/* A stall has its own line in the log. */
	if (!is_overwritten(known) && !errands__stalled())
		report_problems(known, 1U << PROBLEM_TRUNCATED);
	drop_sources(symbolizer, known);
	debug_files__reset(&known->debug_files);
	return true;
}

static void cache_place(struct symbolizer *symbolizer, struct known_file *known,
			struct sources *sources, const struct question *question)
{
	const char *path = known->debug_files.search.path, *slash = strrchr(path, '/');

	if (question->wants_callee)
		sources__callee(sources, question->offset, &symbolizer->place);
	else
		sources__lookup(sources, question->offset, &symbolizer->place);
	folded_code__rename(&symbolizer->place, question->called_as, symbolizer->demangler,
			    &symbolizer->folded_name);
	symbol_cache__add(&known->cache, question->key, &symbolizer->place,
			  slash ? slash + 1 : (path[0] ? path : "[unknown]"),
			  symbolizer->demangler);
}

/* The answer counts only if its files are unchanged once its strings have been copied. */
static bool try_to_cache(struct symbolizer *symbolizer, struct known_file *known,
			 const struct question *question)
{
	open_sources(symbolizer, known);
	cache_place(symbolizer, known, known->sources, question);
	if (!drop_changed_sources(symbolizer, known))
		return true;
	symbol_cache__remove(&known->cache, question->key);
	return false;
}

static void look_up_and_cache(struct symbolizer *symbolizer, struct known_file *known,
			      const struct question *question)
{
	bool cached = false;

	keep_to_budget(symbolizer);
	if (!symbolizer->current_was_read)
		drop_changed_sources(symbolizer, known);
	/* A debug file that was written over may have been installed again, or have a twin. */
	for (int attempt = 0; attempt < 2 && !cached; attempt++)
		cached = try_to_cache(symbolizer, known, question);
	if (!cached)
		cache_place(symbolizer, known, NULL, question);
	if (known->sources)
		report_problems(known, sources__problems(known->sources));
	else if (is_overwritten(known))
		report_overwritten(symbolizer, known->debug_files.search.path);
	recount(symbolizer, known);
}

static void one_frame(struct symbolizer *symbolizer, uint64_t address, const char *name, bool named,
		      struct resolved *out)
{
	symbolizer->frames[0] = (struct resolved_frame){ name, name, "", 0, 0 };
	*out = (struct resolved){ address, symbolizer->frames, 1, named, false };
}

static void answer(struct symbolizer *symbolizer, const struct symbol_file *file,
		   const struct question *question, struct resolved *out)
{
	struct known_file *known = make_current(symbolizer, file);

	if (known && symbol_cache__find(&known->cache, question->key, symbolizer->frames, out))
		return;
	if (known)
		look_up_and_cache(symbolizer, known, question);
	if (!known || !symbol_cache__find(&known->cache, question->key, symbolizer->frames, out))
		one_frame(symbolizer, question->offset, "[unknown]", false, out);
}

void symbolizer__resolve(struct symbolizer *symbolizer, const struct symbol_file *file,
			 uint64_t offset, struct resolved *out)
{
	answer(symbolizer, file, &(struct question){ .offset = offset, .key = offset }, out);
}

const char *symbolizer__callee(struct symbolizer *symbolizer, const struct symbol_file *file,
			       uint32_t offset)
{
	struct question question = { offset, 1ULL << 62 | offset, .wants_callee = true };
	struct resolved callee;

	answer(symbolizer, file, &question, &callee);
	return callee.named ? callee.frames[0].raw_name : NULL;
}

void symbolizer__resolve_as(struct symbolizer *symbolizer, const struct symbol_file *file,
			    uint32_t offset, const char *callee, struct resolved *out)
{
	uint64_t tag = 1ULL << 63 | hash__bytes(callee, strlen(callee)) << 32;

	answer(symbolizer, file, &(struct question){ offset, tag | offset, .called_as = callee },
	       out);
}

void symbolizer__file_facts(struct symbolizer *symbolizer, const struct symbol_file *file,
			    struct symbol_file_facts *out)
{
	struct known_file *known = make_current(symbolizer, file);

	if (known && !known->facts.build_id)
		open_sources(symbolizer, known);
	*out = known ? known->facts : (struct symbol_file_facts){};
	if (!out->build_id)
		out->build_id = "";
}

const char *symbolizer__obstacle(struct symbolizer *symbolizer, const struct symbol_file *file,
				 bool to_lines)
{
	const struct known_file *known = make_current(symbolizer, file);

	if (!known)
		return NULL;
	if (!known->mapped)
		return OBSTACLE_UNREADABLE;
	if (is_overwritten(known))
		return OBSTACLE_OVERWRITTEN;
	return symbol_problems__obstacle(known->problems_reported, to_lines);
}

void symbolizer__watch_kernel(struct symbolizer *symbolizer)
{
	kallsyms__watch(symbolizer->kallsyms);
}

void symbolizer__resolve_kernel(struct symbolizer *symbolizer, uint64_t address,
				struct resolved *out)
{
	const char *name = kallsyms__name(symbolizer->kallsyms, address);

	one_frame(symbolizer, address, name ?: "[kernel]", name, out);
	if (name)
		symbolizer->frames[0].name = demangler__name(symbolizer->demangler, name);
}

bool symbolizer__kernel_is_hidden(struct symbolizer *symbolizer)
{
	return kallsyms__is_hidden(symbolizer->kallsyms);
}

void symbolizer__prefetch(struct symbolizer *symbolizer, const struct symbol_file *file)
{
	struct known_file *known = symbolizer->debuginfod ? make_current(symbolizer, file) : NULL;

	if (!known || known->debug_files.searched)
		return;
	open_sources(symbolizer, known);
	if (known->sources)
		debug_files__search(&known->debug_files, known->sources->binary,
				    symbolizer->config.lines, symbolizer->debuginfod);
}

void symbolizer__wait_for_downloads(struct symbolizer *symbolizer, unsigned int timeout_ms)
{
	release_current(symbolizer);
	debuginfod__wait_aloud(symbolizer->debuginfod, timeout_ms * MILLISECOND);
}

void symbolizer__forget(struct symbolizer *symbolizer, uint64_t file_id)
{
	struct known_file **slot = hashmap__find(&symbolizer->files, &file_id);

	if (!slot)
		return;
	if (*slot == symbolizer->current)
		release_current(symbolizer);
	symbolizer->file_memory -= (*slot)->memory;
	free_file(*slot);
	hashmap__remove(&symbolizer->files, &file_id);
}

static uint64_t sources_idle_limit(const struct known_file *known)
{
	bool is_packed = known->sources && debug_info__is_packed(known->sources->debug_info);

	return is_packed ? PACKED_IDLE_LIMIT : SOURCES_IDLE_LIMIT;
}

void symbolizer__trim(struct symbolizer *symbolizer)
{
	release_current(symbolizer);
	kallsyms__end_batch(symbolizer->kallsyms);
	symbolizer->trims++;
	hashmap__for_each(&symbolizer->files, struct known_file *, known) {
		if (symbolizer->trims - (*known)->last_read == sources_idle_limit(*known))
			drop_sources(symbolizer, *known);
		if (symbolizer->trims - (*known)->last_asked == CACHE_IDLE_LIMIT)
			drop_cache(symbolizer, *known);
	}
	keep_to_budget(symbolizer);
	trim_heap(symbolizer);
	metric__set(symbolizer->memory, symbolizer__memory(symbolizer));
}

void symbolizer__give_way(struct symbolizer *symbolizer)
{
	release_current(symbolizer);
	evict(symbolizer, symbolizer__memory(symbolizer) / 2);
	trim_heap(symbolizer);
}

void symbolizer__set_budget(struct symbolizer *symbolizer, size_t bytes)
{
	symbolizer->config.memory_budget = bytes;
}

size_t symbolizer__memory(const struct symbolizer *symbolizer)
{
	return symbolizer->file_memory + kallsyms__memory(symbolizer->kallsyms);
}
