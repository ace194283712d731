/* Writes jitdump records, as a runtime would. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <string.h>

static inline void dump__header(FILE *file, uint64_t flags)
{
	uint32_t words[] = { 0x4A695444, 1, 40, 62, 0, 1 };
	uint64_t rest[] = { 0, flags };

	fwrite(words, sizeof(words), 1, file);
	fwrite(rest, sizeof(rest), 1, file);
}

static inline void dump__record(FILE *file, uint32_t id, size_t payload, uint64_t time)
{
	uint32_t words[] = { id, (uint32_t)(16 + payload) };

	fwrite(words, sizeof(words), 1, file);
	fwrite(&time, sizeof(time), 1, file);
}

static inline void dump__load(FILE *file, uint64_t time, uint64_t address, uint64_t size,
			      const char *name)
{
	uint64_t fields[] = { 0, 0, address, size, 1 };

	dump__record(file, 0, sizeof(fields) + strlen(name) + 1 + size, time);
	fwrite(fields, sizeof(fields), 1, file);
	fwrite(name, strlen(name) + 1, 1, file);
	for (uint64_t i = 0; i < size; i++)
		fputc(0xcc, file);
}

static inline void dump__move(FILE *file, uint64_t time, uint64_t from, uint64_t to, uint64_t size)
{
	uint64_t fields[] = { 0, 0, from, to, size, 1 };

	dump__record(file, 1, sizeof(fields), time);
	fwrite(fields, sizeof(fields), 1, file);
}

struct dump_line {
	uint64_t address;
	uint64_t line;
	const char *file;
};

static inline void dump__lines(FILE *file, uint64_t address, const struct dump_line *lines,
			       uint64_t count)
{
	size_t payload = 16;

	for (size_t i = 0; i < count; i++)
		payload += 16 + strlen(lines[i].file) + 1;
	dump__record(file, 2, payload, 0);
	fwrite(&address, sizeof(address), 1, file);
	fwrite(&count, sizeof(count), 1, file);
	for (size_t i = 0; i < count; i++) {
		fwrite(&lines[i], 16, 1, file);
		fwrite(lines[i].file, strlen(lines[i].file) + 1, 1, file);
	}
}
