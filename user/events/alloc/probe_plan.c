#include "user/events/alloc/probe_plan.h"

#include <errno.h>

#include "base/elf/symbols.h"
#include "base/macros.h"
#include "user/events/alloc/allocators.h"
#include "user/events/alloc/return_sites.h"

#define MAX_FUNCTION_SIZE (64 * KIB)

struct search {
	const struct elf_file *elf;
	struct elf_symbol found[MAX_ENTRY_POINTS]; /* address 0 if not */
};

static void search_symbols(struct search *search, uint32_t type)
{
	struct elf_symbols symbols = elf_symbols__find(search->elf, type);

	for (size_t i = 0; i < symbols.count; i++) {
		struct elf_symbol symbol = elf_symbols__at(&symbols, i);
		const char *name = bytes__string(symbols.names, symbol.name);

		if (symbol.type != STT_FUNC || symbol.section == SHN_UNDEF || !name)
			continue;
		for (size_t e = 0; e < entry_point_count; e++)
			if (name[0] == entry_points[e].symbol[0] &&
			    strcmp(name, entry_points[e].symbol) == 0)
				search->found[e] = symbol;
	}
}

/* The kernel would run the program twice for two probes in one place. */
static int add_probe(const struct elf_file *elf, probe_list *probes, uint64_t address,
		     struct probe probe)
{
	const struct elf_segment *segment = elf_file__segment(elf, address);

	if (!segment || !segment->executable)
		return 0;
	probe.offset = address - segment->address + segment->offset;
	vector__for_each(probes, other)
		if (other->offset == probe.offset)
			return 0;
	return vector__push(probes, probe);
}

static bool may_throw(const struct search *search, uint64_t address)
{
	for (size_t e = 0; e < entry_point_count; e++)
		if (search->found[e].address == address && entry_points[e].throws)
			return true;
	return false;
}

/*
 * A return probe replaces the return address, and no exception can be thrown through that. Probes
 * on the function's own return instructions leave the stack alone.
 */
static int add_return_probes(const struct search *search, uint64_t address, struct probe_plan *plan)
{
	address_list sites = {};
	int err;

	if (!may_throw(search, address))
		return add_probe(search->elf, &plan->returns, address, (struct probe){});
	err = return_sites__find(search->elf, address, &sites);
	for (size_t i = 0; i < sites.count && !err; i++)
		err = add_probe(search->elf, &plan->calls, sites.items[i],
				(struct probe){ .cookie = PROBE_COOKIE(CALL_RETURN, 0) });
	vector__free(&sites);
	return err;
}

static int plan_probes(const struct search *search, bool inuse, struct probe_plan *plan)
{
	int err = 0;

	for (size_t e = 0; e < entry_point_count && !err; e++) {
		const struct entry_point *entry = &entry_points[e];
		const struct elf_symbol *symbol = &search->found[e];
		struct probe probe = {
			.cookie = PROBE_COOKIE(entry->call, entry->rank),
			.size = MIN(MAX(symbol->size, 1), MAX_FUNCTION_SIZE),
			.name = entry->name,
		};

		if (symbol->address && (inuse || entry->call != CALL_FREE))
			err = add_probe(search->elf, &plan->calls, symbol->address, probe);
	}
	for (size_t e = 0; e < entry_point_count && !err && inuse; e++)
		if (search->found[e].address && entry_points[e].call != CALL_FREE)
			err = add_return_probes(search, search->found[e].address, plan);
	return err;
}

int probe_plan__make(const struct mapped_file *file, bool inuse, struct probe_plan *out)
{
	struct search search = {};
	struct elf_file *elf;
	int err = elf_file__open(file, &elf);

	*out = (struct probe_plan){};
	if (err)
		return err;
	search.elf = elf;
	if (elf->is_64_bit) {
		search_symbols(&search, SHT_SYMTAB);
		search_symbols(&search, SHT_DYNSYM);
		err = plan_probes(&search, inuse, out);
	}
	elf_file__free(elf);
	return err;
}
