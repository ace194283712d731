#include "user/runtimes/sites/memory.h"

#include <errno.h>
#include <string.h>

#include "base/macros.h"

void process_memory__refresh(struct process_memory *memory)
{
	memset(memory->block_addresses, 0, sizeof(memory->block_addresses));
}

void process_memory__begin(struct process_memory *memory, size_t most_reads)
{
	process_memory__refresh(memory);
	memory->reads_left = most_reads;
	memory->faulted = false;
	memory->error = 0;
}

static bool read_all(struct process_memory *memory, uint64_t address, uint8_t *out, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t got;

		if (!memory->reads_left || memory->error)
			return false;
		memory->reads_left--;
		got = memory->read(memory->context, address + done, out + done, size - done);
		if (got < 0 && got != -EFAULT)
			memory->error = (int)got;
		if (got <= 0)
			return false;
		done += (size_t)got;
	}
	return true;
}

static const uint8_t *find_block(struct process_memory *memory, uint64_t address)
{
	size_t slot = address / MEMORY_BLOCK_SIZE * 0x9e3779b97f4a7c15 >> 59;

	_Static_assert(MEMORY_BLOCKS == 1 << (64 - 59), "a slot is the hash's top bits");
	if (memory->block_addresses[slot] != address + 1) {
		memory->block_addresses[slot] = 0;
		if (!read_all(memory, address, memory->blocks[slot], MEMORY_BLOCK_SIZE))
			return NULL;
		memory->block_addresses[slot] = address + 1;
	}
	return memory->blocks[slot];
}

static bool read_cached(struct process_memory *memory, uint64_t address, uint8_t *out, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		size_t offset = (address + done) % MEMORY_BLOCK_SIZE;
		const uint8_t *block = find_block(memory, address + done - offset);

		if (!block)
			return false;
		part = MIN(size - done, MEMORY_BLOCK_SIZE - offset);
		memcpy(out + done, block + offset, part);
	}
	return true;
}

bool process_memory__read(struct process_memory *memory, uint64_t address, void *out, size_t size)
{
	if (address + size >= address &&
	    (size <= MEMORY_BLOCK_SIZE ? read_cached : read_all)(memory, address, out, size))
		return true;
	memset(out, 0, size);
	memory->faulted = true;
	return false;
}

uint64_t process_memory__number(struct process_memory *memory, uint64_t address, size_t size)
{
	uint64_t number = 0;

	process_memory__read(memory, address, &number, MIN(size, sizeof(number)));
	return number;
}

bool process_memory__string(struct process_memory *memory, uint64_t address, char *out, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		part = MIN(size - done, MEMORY_BLOCK_SIZE - (address + done) % MEMORY_BLOCK_SIZE);
		if (!process_memory__read(memory, address + done, out + done, part))
			break;
		if (memchr(out + done, '\0', part))
			return true;
	}
	out[0] = '\0';
	return false;
}
