#include "user/events/alloc/hidden_heaps.h"

#include <string.h>

#include "base/elf/symbols.h"
#include "base/macros.h"

#define MOST_SEARCHED (8 * MIB)
#define USE_RSS "-e rss shows where it grows."
#define USE_SYMBOLS "Profile a build that has symbols, or use -e rss."

struct sign {
	const char *text;
	struct hidden_heap heap;
};

/* Runtimes that take their heap from mmap, each known by a symbol that it exports. */
static const struct sign runtimes[] = {
	{ "gHotSpotVMStructs", { "the Java heap", USE_RSS } },
	{ "_ZN2v87Isolate10GetCurrentEv", { "the JavaScript heap", USE_RSS } },
	{ "coreclr_initialize", { "the .NET heap", USE_RSS } },
	{ "PyObject_Malloc",
	  { "Python's objects in its own pools, unless PYTHONMALLOC=malloc", USE_RSS } },
	{ "rb_gc_start", { "Ruby's object slots", USE_RSS } },
	{ "zend_mm_gc", { "PHP's heap, unless USE_ZEND_ALLOC=0", USE_RSS } },
	{ "enif_alloc", { "Erlang's heaps", USE_RSS } },
	{ "caml_alloc_small", { "OCaml's heap", USE_RSS } },
	{ "luaJIT_setmode", { "LuaJIT's heap", USE_RSS } },
	{ "GC_malloc", { "the Boehm collector's heap", USE_RSS } },
};

/* Allocators that are linked into programs, each known by how its messages begin. */
static const struct sign linked_allocators[] = {
	{ "mimalloc: ", { "the mimalloc in a stripped program", USE_SYMBOLS } },
	{ "<jemalloc>: ", { "the jemalloc in a stripped program", USE_SYMBOLS } },
	{ "tcmalloc: ", { "the tcmalloc in a stripped program", USE_SYMBOLS } },
};

static const struct hidden_heap go = { "Go's heap", USE_RSS };
static const struct hidden_heap static_program = { "the allocator of a stripped static program",
						   USE_SYMBOLS };

static const struct hidden_heap *find_in_program(const struct elf_file *elf)
{
	struct bytes constants = elf_file__section_bytes(elf, ".rodata");

	if (elf_symbols__find(elf, SHT_SYMTAB).count)
		return NULL;
	if (!elf_file__program_header(elf, PT_INTERP))
		return &static_program;
	for (size_t i = 0; i < ARRAY_SIZE(linked_allocators) && constants.size; i++) {
		const struct sign *sign = &linked_allocators[i];

		if (memmem(constants.data, MIN(constants.size, MOST_SEARCHED), sign->text,
			   strlen(sign->text)))
			return &sign->heap;
	}
	return NULL;
}

/* The runtime's own calls go to functions that it does not export. */
static const struct hidden_heap *find_in_julia(const struct elf_file *elf, bool follows_blocks)
{
	static const struct hidden_heap stripped = {
		"what a stripped Julia's runtime takes from its pools", USE_SYMBOLS
	};
	static const struct hidden_heap pools = { "which of Julia's objects under 2 KiB are in use",
						  USE_RSS };
	static const struct hidden_heap both = { "what a stripped Julia's runtime takes from its "
						 "pools, nor which objects under 2 KiB are in use",
						 USE_SYMBOLS };

	if (!elf_symbols__find(elf, SHT_SYMTAB).count)
		return follows_blocks ? &both : &stripped;
	return follows_blocks ? &pools : NULL;
}

const struct hidden_heap *hidden_heaps__find(const struct elf_file *elf, bool has_probes,
					     bool follows_blocks)
{
	if (elf_symbols__exported(elf, "ijl_gc_collect"))
		return find_in_julia(elf, follows_blocks);
	if (elf_file__section(elf, ".go.buildinfo") || elf_file__section(elf, ".gopclntab"))
		return &go;
	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
		if (elf_symbols__exported(elf, runtimes[i].text))
			return &runtimes[i].heap;
	return elf->is_program && !has_probes ? find_in_program(elf) : NULL;
}
