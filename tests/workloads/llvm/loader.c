/*
 * Usage: loader MODE ROUNDS FIRST.o SECOND.o
 *
 * A JIT with GDB's interface. call_first() runs the first object's code and call_second() the
 * other's, in turns and at one address; the entry and the object are at one address too. MODE is
 * "plain", or one of these:
 *	driven		a turn lasts until a line of input
 *	relayed		so too, and then its thread ends: the next has a new one, and a new address
 *	many		5,000 newer objects are listed
 *	unlisted	the second is never registered
 *	silent		neither is
 *	circular	a newer entry leads to itself
 *	huge		an entry's size is absurd
 */
#include <elf.h>
#include <err.h>
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ROOM 16384
#define MANY 5000

struct entry {
	struct entry *older, *newer;
	const void *object;
	uint64_t size;
};

volatile struct {
	uint32_t version, action;
	struct entry *last, *newest;
} __jit_debug_descriptor = { .version = 1 };

struct object {
	_Alignas(8) char bytes[ROOM];
	size_t size;
};

static const char *mode;
static char *code;
static struct object objects[2], loaded;
static struct entry turns_entry;
static unsigned long turns_rounds;

static int is_mode(const char *name)
{
	return !strcmp(mode, name);
}

static void add(struct entry *entry, const struct object *object)
{
	*entry = (struct entry){ __jit_debug_descriptor.newest, NULL, object->bytes,
				 is_mode("huge") ? 1ULL << 60 : object->size };
	if (entry->older)
		entry->older->newer = entry;
	__jit_debug_descriptor.action = 1;
	__jit_debug_descriptor.last = __jit_debug_descriptor.newest = entry;
}

static void remove_newest(void)
{
	struct entry *entry = __jit_debug_descriptor.newest;

	if (entry->older)
		entry->older->newer = NULL;
	__jit_debug_descriptor.action = 2;
	__jit_debug_descriptor.last = entry;
	__jit_debug_descriptor.newest = entry->older;
}

static void read_object(const char *path, struct object *out)
{
	FILE *file = fopen(path, "r");

	if (!file)
		err(1, "%s", path);
	out->size = fread(out->bytes, 1, ROOM, file);
	fclose(file);
}

static void load(struct object *object)
{
	const Elf64_Ehdr *header = (Elf64_Ehdr *)object->bytes;
	Elf64_Shdr *section = (Elf64_Shdr *)(object->bytes + header->e_shoff);

	while (!(section->sh_flags & SHF_EXECINSTR))
		section++;
	section->sh_addr = (uintptr_t)code;
	memcpy(code, object->bytes + section->sh_offset, section->sh_size);
	__builtin___clear_cache(code, code + section->sh_size);
}

__attribute__((noipa)) unsigned long call_first(unsigned long rounds)
{
	return ((unsigned long (*)(unsigned long))code)(rounds) + 1;
}

__attribute__((noipa)) unsigned long call_second(unsigned long rounds)
{
	return ((unsigned long (*)(unsigned long))code)(rounds) + 2;
}

static void add_newer_entries(const struct object *unloaded)
{
	static struct entry entries[MANY];

	for (size_t i = 0; i < (is_mode("many") ? MANY : 1); i++)
		add(&entries[i], unloaded);
	if (is_mode("circular"))
		entries[0].older = entries[0].newer = entries;
}

static int take_input(void)
{
	char byte;

	return poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 0) > 0 &&
	       read(STDIN_FILENO, &byte, 1) == 1;
}

static void *relay(void *turn)
{
	pthread_t next;

	loaded = objects[!!turn];
	load(&loaded);
	add(&turns_entry, &loaded);
	while (!take_input())
		(turn ? call_second : call_first)(turns_rounds);
	remove_newest();
	code += ROOM / 8;
	pthread_create(&next, NULL, relay, turn ? NULL : &next);
	pthread_exit(NULL);
}

int main(int argc, char **argv)
{
	static struct entry lasting;
	unsigned long rounds = turns_rounds = argc == 5 ? strtoul(argv[2], NULL, 10) : 0;

	if (!rounds)
		errx(2, "usage: loader MODE ROUNDS FIRST.o SECOND.o");
	mode = argv[1];
	code = mmap(NULL, ROOM, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		    0);
	read_object(argv[3], &objects[0]);
	read_object(argv[4], &objects[1]);
	if (!is_mode("silent"))
		add(&lasting, &objects[0]);
	puts("ready");
	fflush(stdout);
	if (is_mode("relayed"))
		relay(NULL);
	for (int turn = 0;; turn ^= 1) {
		int is_listed = !is_mode("silent") && !(turn && is_mode("unlisted"));

		loaded = objects[turn];
		load(&loaded);
		if (is_listed)
			add(&turns_entry, &loaded);
		if (is_mode("many") || is_mode("circular")) {
			add_newer_entries(&objects[0]);
			for (;;)
				call_first(rounds);
		}
		do
			(turn ? call_second : call_first)(rounds);
		while (is_mode("driven") && !take_input());
		if (is_listed)
			remove_newest();
	}
}
