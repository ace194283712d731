#include "tests/judge/space.h"

#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

Elf *space__open_elf(const char *path)
{
	Elf *elf = elf_begin(open(path, O_RDONLY | O_CLOEXEC), ELF_C_READ_MMAP, NULL);

	if (!elf)
		errx(2, "%s: %s", path, elf_errmsg(-1));
	return elf;
}

static bool copy_out(const struct space *space, uint64_t address, void *buffer, size_t size)
{
	struct iovec local = { buffer, size }, remote = { (void *)address, size };

	return process_vm_readv(space->task, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

void space__forget_memory(struct space *space, pid_t task)
{
	space->task = task;
	memset(space->page_addresses, 0xff, sizeof(space->page_addresses));
}

void space__forget_mappings(struct space *space)
{
	space->mappings.count = 0;
}

bool space__read(struct space *space, uint64_t address, uint64_t *out)
{
	uint64_t within = address % SPACE_PAGE_SIZE, page = address - within;
	size_t slot = address / SPACE_PAGE_SIZE % SPACE_CACHED_PAGES;

	if (within > SPACE_PAGE_SIZE - sizeof(*out))
		return copy_out(space, address, out, sizeof(*out));
	if (space->page_addresses[slot] != page &&
	    !copy_out(space, page, space->pages[slot], SPACE_PAGE_SIZE))
		return false;
	space->page_addresses[slot] = page;
	memcpy(out, space->pages[slot] + within, sizeof(*out));
	return true;
}

static Elf *copy_vdso(const struct space *space, const struct code_mapping *mapping)
{
	size_t size = mapping->end - mapping->start;
	char *bytes = malloc(size);

	if (!bytes || !copy_out(space, mapping->start, bytes, size))
		err(2, "cannot read the vDSO");
	return elf_memory(bytes, size);
}

static struct binary load(struct space *space, const char *path, const struct code_mapping *mapping)
{
	struct binary binary = {};
	Elf *elf;
	int error;

	vector__for_each(&space->binaries, known) {
		if (strcmp(known->path, path) == 0)
			return *known;
	}
	elf = *path == '/' ? space__open_elf(path) : copy_vdso(space, mapping);
	binary.path = strdup(path);
	binary.bytes = (const uint8_t *)elf_rawfile(elf, &binary.size);
	/* The program has the lowest address, so it comes first. */
	error = unwind_table__compile(elf, space->binaries.count ? NULL : space->debug_elf,
				      &binary.table);
	if (error || !binary.path || vector__push(&space->binaries, binary))
		errx(2, "%s: %s", path, unwind_table__strerror(error));
	return binary;
}

static void read_mappings(struct space *space)
{
	char line[PATH_MAX + 128];
	FILE *maps;

	snprintf(line, sizeof(line), "/proc/%d/maps", space->task);
	maps = fopen(line, "re");
	if (!maps)
		err(2, "%s", line);
	while (fgets(line, sizeof(line), maps)) {
		struct code_mapping mapping = {};
		char *rest, *path = strpbrk(line, "/[");

		line[strcspn(line, "\n")] = '\0';
		mapping.start = strtoull(line, &rest, 16);
		mapping.end = strtoull(rest + 1, &rest, 16);
		if (rest[strlen(" rw")] != 'x' || !path ||
		    (*path != '/' && strcmp(path, "[vdso]") != 0))
			continue;
		mapping.offset = strtoull(rest + strlen(" rwxp"), NULL, 16);
		mapping.binary = load(space, path, &mapping);
		if (vector__push(&space->mappings, mapping))
			errx(2, "out of memory");
	}
	fclose(maps);
}

const struct binary *space__find(struct space *space, uint64_t address, uint64_t *offset)
{
	if (!space->mappings.count)
		read_mappings(space);
	vector__for_each(&space->mappings, mapping) {
		if (address >= mapping->start && address < mapping->end) {
			*offset = address - mapping->start + mapping->offset;
			return &mapping->binary;
		}
	}
	return NULL;
}
