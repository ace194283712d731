/*
 * Names for native frames: (file, offset) or a kernel address in, functions and lines out.
 * A symbolizer belongs to one thread. It reads nothing before it is asked for a name.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/elf/file_hash.h"
#include "user/symbols/resolved.h"
#include "user/symbols/symbol_file.h"

struct symbolizer_config {
	/* Must outlive the symbolizer. */
	struct debug_dirs debug_dirs;
	/*
	 * Bytes for indexes, decompressed debug data and cached frames; 0 is no limit. It keeps
	 * less while ACCOUNT_SYMBOLS has less room.
	 */
	size_t memory_budget;
	/* Whether to read debug data for source lines and inlined frames. */
	bool lines;
	/* Each "offset" is an address in the ELF file, which may then be a debug file alone. */
	bool by_address;
	/*
	 * Whether compressed debug data is kept so, and read a unit at a time. For libc that saves
	 * 10 MiB and costs 60 ms once, which pays in a run that keeps it for long.
	 */
	bool stays_compressed;
};

/* What a profile says of a mapping. Valid until the next call on the symbolizer. */
struct symbol_file_facts {
	/* In hexadecimal; "" if the file has none. */
	const char *build_id;
	/* From the first executable segment to the end of the last, and the first's offset. */
	uint64_t text_start;
	uint64_t text_end;
	uint64_t text_offset;
	struct file_hash hash;
};

struct symbolizer;

/* Returns 0 or a negative errno. The caller frees *out. */
int symbolizer__new(const struct symbolizer_config *config, struct symbolizer **out);
void symbolizer__free(struct symbolizer *symbolizer);

/*
 * Always answers: a malformed file, or a lack of memory, gives an unnamed frame. It is fastest
 * when one file's offsets come together and ascend.
 */
void symbolizer__resolve(struct symbolizer *symbolizer, const struct symbol_file *file,
			 uint64_t offset, struct resolved *out);

/*
 * For a frame that was resolved as `shared`, in two steps. The first takes its caller's frame, and
 * returns the function that DWARF says is called there, or NULL; the name lasts until the next
 * call. The second resolves the frame again with that name.
 */
const char *symbolizer__callee(struct symbolizer *symbolizer, const struct symbol_file *file,
			       uint32_t offset);
void symbolizer__resolve_as(struct symbolizer *symbolizer, const struct symbol_file *file,
			    uint32_t offset, const char *callee, struct resolved *out);

void symbolizer__file_facts(struct symbolizer *symbolizer, const struct symbol_file *file,
			    struct symbol_file_facts *out);

/*
 * What has kept it from the names, or the lines, that the file may well have, and the cure: static
 * text in whole sentences, or NULL. Ask after resolving the file's frames.
 */
const char *symbolizer__obstacle(struct symbolizer *symbolizer, const struct symbol_file *file,
				 bool to_lines);

/* Notes kernel code that is unloaded. Call before sampling starts, and then about once a second. */
void symbolizer__watch_kernel(struct symbolizer *symbolizer);
void symbolizer__resolve_kernel(struct symbolizer *symbolizer, uint64_t address,
				struct resolved *out);
/* If it is, the reason has been logged once; show a stack's kernel frames as a single "[kernel]".
 */
bool symbolizer__kernel_is_hidden(struct symbolizer *symbolizer);

/*
 * With DEBUGINFOD_URLS set, a file's missing debug data is fetched in the background from the
 * first time that the file is resolved, and used once it has come. A run that symbolizes only
 * once first prefetches each file that has samples, then waits. Both do nothing without servers.
 */
void symbolizer__prefetch(struct symbolizer *symbolizer, const struct symbol_file *file);
void symbolizer__wait_for_downloads(struct symbolizer *symbolizer, unsigned int timeout_ms);

/* Drops all that is known of a file, and the references to its mapping and root. */
void symbolizer__forget(struct symbolizer *symbolizer, uint64_t file_id);

/* Call after each profile: gives back file pages, and what is cold or over the budget. */
void symbolizer__trim(struct symbolizer *symbolizer);
void symbolizer__set_budget(struct symbolizer *symbolizer, size_t bytes);

/* Call between profiles, when others are short of memory: frees half of what it holds. */
void symbolizer__give_way(struct symbolizer *symbolizer);
size_t symbolizer__memory(const struct symbolizer *symbolizer);
