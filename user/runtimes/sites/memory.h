/*
 * A process's memory, as a runtime's reader sees it. The process runs on meanwhile and may be
 * hostile, so nothing that is read can be trusted. One thread uses it at a time.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Reading a page costs little more than reading a word, and related objects often share one. */
#define MEMORY_BLOCK_SIZE 4096
#define MEMORY_BLOCKS 32

struct process_memory {
	/* Reads at least the first byte and returns how many, or returns a negative errno. */
	ssize_t (*read)(void *context, uint64_t address, void *out, size_t size);
	void *context;

	/* Set by a read that fails. Clear it, make many reads, and look once. */
	bool faulted;
	/* The last error that was not -EFAULT: the process has ended, or has stalled. */
	int error;

	/* Private. */
	size_t reads_left;
	uint64_t block_addresses[MEMORY_BLOCKS]; /* plus 1; 0 if the block is empty */
	uint8_t blocks[MEMORY_BLOCKS][MEMORY_BLOCK_SIZE];
};

/* Begins a job, after whose share of system calls all reads fail. So any loop that reads ends. */
void process_memory__begin(struct process_memory *memory, size_t most_reads);

/* Small reads come from a cache, until this is called: do so before reading a thing again. */
void process_memory__refresh(struct process_memory *memory);

/* All or nothing. A failure leaves zeros. */
bool process_memory__read(struct process_memory *memory, uint64_t address, void *out, size_t size);

/* An unsigned number of 1 to 8 bytes; 0 if it cannot be read. */
uint64_t process_memory__number(struct process_memory *memory, uint64_t address, size_t size);

/* A C string. False, with an empty one, if it cannot be read or does not fit. */
bool process_memory__string(struct process_memory *memory, uint64_t address, char *out,
			    size_t size);

static inline uint64_t process_memory__word(struct process_memory *memory, uint64_t address)
{
	return process_memory__number(memory, address, sizeof(uint64_t));
}
