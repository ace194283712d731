/*
 * Passes for CPython 3.MINOR, and has a stack that is damaged or placed as argv[1] names. Its
 * structs are those of 3.12, as arrays of words.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define AT(offset) [(offset) / 8]
#define WORD(address) ((uint64_t)(address))
#define NO_HASH (~0ULL)
#define PAGE 4096UL
#define HUGE_PAGE (512 * PAGE)

const unsigned long Py_Version = 0x030000f0 | MINOR << 16;
uint64_t _PyRuntime[96] = { 0x7970677562656478 /* "xdebugpy" */, 0x030000f0 | MINOR << 16 };

static uint64_t interpreter[16], thread[32], outer_cframe[2], entry[16], frame[16], code[64];
static uint64_t caller[16], name[8], file[8], lines[8];

__attribute__((noinline)) void _PyEval_EvalFrameDefault(volatile uint64_t *state, void *first)
{
	volatile uint64_t cframe[2];
	uint64_t outer = state AT(56);

	state AT(56) = WORD(cframe);
	cframe[0] = WORD(first);
	cframe[1] = outer;
	/* Up to the first branch it may be taken for the place where a _PyCFrame is filled in. */
	if (!cframe[0])
		return;
	while (state AT(56))
		continue;
}

#ifdef PROGRAM
static void set_string(uint64_t *string, const char *text)
{
	string AT(16) = strlen(text);
	string AT(24) = NO_HASH;
	string AT(32) = 1 << 2 | 1 << 5 | 1 << 6; /* compact ASCII */
	strcpy((char *)string + 40, text);
}

static void make_stack(void)
{
	_PyRuntime AT(40) = _PyRuntime AT(48) = WORD(interpreter);
	interpreter AT(72) = WORD(thread);
	thread AT(16) = WORD(interpreter);
	thread AT(56) = WORD(outer_cframe);
	thread AT(136) = WORD(pthread_self());
	((char *)entry)[70] = 3;
	frame AT(0) = WORD(code);
	frame AT(8) = WORD(entry);
	frame AT(56) = WORD(code) + 192;
	code AT(16) = 4;
	code AT(64) = 7ULL << 32;
	code AT(112) = WORD(file);
	code AT(128) = WORD(name);
	code AT(136) = WORD(lines);
	set_string(name, "honest");
	set_string(file, "a.py");
	lines AT(16) = 2;
	lines AT(24) = NO_HASH;
	lines AT(32) = 0x80 | 13 << 3;
}

/* The frame has not begun, and its link is to one that is running and so cannot have called it. */
static void link_to_stale_caller(void)
{
	memcpy(caller, frame, sizeof(frame));
	caller AT(64) = (uint32_t)-1;
	frame AT(8) = WORD(caller);
	frame AT(56) -= 2;
}

static void damage(const char *how)
{
	if (!strcmp(how, "frames-in-a-circle"))
		frame AT(8) = WORD(frame);
	if (!strcmp(how, "entries-in-a-circle"))
		entry AT(8) = WORD(entry);
	if (!strcmp(how, "threads-in-a-circle"))
		thread AT(136) = 0, thread AT(8) = WORD(thread);
	if (!strcmp(how, "interpreters-in-a-circle"))
		interpreter AT(0) = WORD(interpreter), interpreter AT(72) = _PyRuntime AT(48) = 0;
	if (!strcmp(how, "wild-caller"))
		frame AT(8) = 16;
	if (!strcmp(how, "kernel-address"))
		frame AT(0) = 0xffffffff81000000;
	if (!strcmp(how, "no-caller"))
		frame AT(8) = 0;
	if (!strcmp(how, "stale-caller"))
		link_to_stale_caller();
	if (!strcmp(how, "wild-instruction"))
		frame AT(56) += 4096;
	if (!strcmp(how, "wild-name"))
		code AT(128) = 16;
	if (!strcmp(how, "endless-lines"))
		lines AT(16) = ~0ULL;
	if (!strcmp(how, "escapes"))
		set_string(name, "a;\033[2J\nb");
}

/* Moves an object to so many bytes before the end of the area's next page. */
static uint64_t move(char **page, const void *object, size_t size, size_t before_end)
{
	*page -= 2 * PAGE;
	/* The later page first, so that the two are unlikely to be neighbours in memory. */
	(*page)[PAGE] = 0;
	return WORD(memcpy(*page + PAGE - before_end, object, size));
}

/* Moves the frame, its code and their strings to an area of their own. Returns the frame. */
static void *place(const char *how)
{
	int kind = strcmp(how, "in-shared-memory") ? MAP_PRIVATE : MAP_SHARED;
	char *area = mmap(NULL, 3 * HUGE_PAGE, PROT_READ | PROT_WRITE, kind | MAP_ANONYMOUS, -1, 0);
	char *page = area + -WORD(area) % HUGE_PAGE + HUGE_PAGE;
	size_t before_end = strncmp(how, "across-", 7) ? sizeof(code) : strtoul(how + 7, NULL, 10);

	/* It is a mapping of its own with either advice. */
	madvise(page - HUGE_PAGE, HUGE_PAGE,
		strcmp(how, "in-a-huge-page") ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
	printf("area %lx\n", WORD(page - HUGE_PAGE));
	code AT(112) = move(&page, file, sizeof(file), before_end);
	code AT(128) = move(&page, name, sizeof(name), before_end);
	code AT(136) = move(&page, lines, sizeof(lines), before_end);
	frame AT(0) = move(&page, code, sizeof(code), before_end);
	frame AT(56) = frame AT(0) + 192;
	return (void *)move(&page, frame, sizeof(frame), before_end);
}

int main(int argc, char **argv)
{
	const char *how = argv[argc - 1];
	void *first = frame;

	make_stack();
	damage(how);
	if (!strncmp(how, "in-", 3) || !strncmp(how, "across-", 7))
		first = place(how);
	puts("ready");
	fflush(stdout);
	_PyEval_EvalFrameDefault(thread, first);
	return 0;
}
#endif
