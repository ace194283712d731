#include "user/binaries/loader.h"

#include <errno.h>

#include "base/clock.h"
#include "base/elf/elf_file.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/macros.h"
#include "base/mapped_file.h"
#include "base/metric.h"
#include "unwind_tables/table.h"
#include "user/binaries/dart.h"
#include "user/binaries/joined_table.h"
#include "user/binaries/placement.h"
#include "user/binaries/registry.h"
#include "user/binaries/rewrites.h"
#include "user/binaries/same_code.h"
#include "user/binaries/table_space.h"
#include "user/bpf/programs.h"
#include "user/runtimes/list.h"
#include "user/symbols/debug_files/search.h"

#ifdef __aarch64__
#define HOST_MACHINE EM_AARCH64
#else
#define HOST_MACHINE EM_X86_64
#endif

#define RETRY_DELAY (2 * SECOND)
#define LEAST_FILE_FOR_PARTS (512 * KIB)

/* A file that never has room to be compiled takes one part in this many of a CPU. */
#define RETRY_SHARE 100

/* One file's load. It runs without the lock, so it finds its binary again by id. */
struct job {
	struct binaries *binaries;
	struct symbol_file file;
	enum urgency urgency;
	size_t size; /* of the table; 0 until it has been compiled once */
	uint64_t fingerprint;
	uint64_t wasted; /* CPU time of a compilation that ran out of memory */
	bool described;
	struct inner_files inner;
	bool wanted_debug_file, used_debug_file;
};

/* Needs the lock. Returns whether the file is still known. */
static bool conclude(const struct job *job, struct loaded_table *table, enum reason reason)
{
	struct binaries *binaries = job->binaries;
	struct binary *binary = registry__find(binaries, (uint32_t)job->file.id);
	uint64_t delay = MAX(RETRY_DELAY, RETRY_SHARE * job->wasted);
	uint32_t *twin;

	if (!binary)
		return false;
	binary->table_size = job->size;
	/* A sample has asked for it meanwhile, and that request may push more tables out. */
	if (reason == REASON_MEMORY_LIMIT && binary->queued && binary->urgency > job->urgency)
		return true;
	binary->queued = false;
	binary->fingerprint = job->fingerprint;
	binary->retry_time = reason == REASON_MEMORY_LIMIT ? clock__monotonic() + delay : 0;
	registry__publish(binaries, binary, table, reason);
	twin = table ? hashmap__insert(&binaries->by_fingerprint, &job->fingerprint, NULL) : NULL;
	if (twin)
		*twin = binary->id;
	return true;
}

static void finish(const struct job *job, struct loaded_table *table, enum reason reason)
{
	pthread_mutex_lock(&job->binaries->loader.lock);
	if (!conclude(job, table, reason) && table) {
		table_space__retire(job->binaries->space, table->address, table->size);
		free(table);
	}
	pthread_mutex_unlock(&job->binaries->loader.lock);
}

/* Whether what was read from the file may not be what the kernel knows by its id. */
static bool has_changed(const struct job *job, const struct elf_file *elf)
{
	rewrites__check(job->binaries, (uint32_t)job->file.id);
	return elf_file__has_changed(elf);
}

/* NULL if there is none, or it has no rules. */
static struct elf_file *open_debug_file(const struct job *job, const struct elf_file *elf)
{
	struct elf_file *debug =
		debug_search__open_separate(&job->file, elf, &job->binaries->config.debug_dirs);

	if (debug && elf_file__section_bytes(debug, ".debug_frame").size)
		return debug;
	elf_file__free(debug);
	return NULL;
}

/* Each container has its own debug files, so a table that one of them shapes is not shared. */
static bool would_get_same_table(const struct job *job, const struct elf_file *elf,
				 uint32_t twin_id)
{
	struct binaries *binaries = job->binaries;
	struct elf_file *other = NULL, *debug = NULL;
	struct mapped_file *mapped = NULL;
	bool same, wants_debug_file = false;
	const struct binary *twin;

	pthread_mutex_lock(&binaries->loader.lock);
	twin = registry__find(binaries, twin_id);
	if (twin && twin->reason == REASON_NONE && !twin->inner && twin->table &&
	    !twin->table->used_debug_file) {
		mapped = mapped_file__get(twin->copy ?: twin->mapped);
		wants_debug_file = twin->table->wanted_debug_file;
	}
	pthread_mutex_unlock(&binaries->loader.lock);

	same = !elf_file__open(mapped, &other) && same_code(elf, other);
	if (same && wants_debug_file)
		debug = open_debug_file(job, elf);
	if (same)
		rewrites__check(binaries, twin_id);
	same = same && !debug && !elf_file__has_changed(other) && !has_changed(job, elf);
	elf_file__free(debug);
	elf_file__free(other);
	mapped_file__put(mapped);
	return same;
}

static bool share_table(struct job *job, const struct elf_file *elf)
{
	struct binaries *binaries = job->binaries;
	const struct binary *twin;
	const uint32_t *found;
	uint32_t id;
	bool shared;

	job->fingerprint =
		hash__bytes(elf->bytes.data, MIN(elf->bytes.size, 4 * KIB)) + elf->bytes.size;
	pthread_mutex_lock(&binaries->loader.lock);
	found = hashmap__find(&binaries->by_fingerprint, &job->fingerprint);
	id = found ? *found : 0;
	pthread_mutex_unlock(&binaries->loader.lock);

	if (!would_get_same_table(job, elf, id))
		return false;
	pthread_mutex_lock(&binaries->loader.lock);
	twin = registry__find(binaries, id);
	shared = twin && twin->reason == REASON_NONE && twin->table;
	if (shared)
		conclude(job, twin->table, REASON_NONE);
	pthread_mutex_unlock(&binaries->loader.lock);
	return shared;
}

/* Code without CFI is what takes long. A second try has no parts, which may have been in its way.
 */
static void allow_parts(const struct job *job, const struct elf_file *elf)
{
	struct binaries *binaries = job->binaries;
	struct loader *loader;

	if (!job->wanted_debug_file || job->used_debug_file || job->size ||
	    elf->bytes.size < LEAST_FILE_FOR_PARTS || elf->machine != HOST_MACHINE)
		return;
	pthread_mutex_lock(&binaries->loader.lock);
	loader = registry__loader_of(binaries, (uint32_t)job->file.id);
	loader->parts.worthwhile = true;
	if (loader->parts.count)
		pthread_cond_broadcast(&binaries->loader.changed);
	pthread_mutex_unlock(&binaries->loader.lock);
}

/* -ESTALE: a file changed meanwhile. */
static int compile(struct job *job, struct elf_file *elf, struct unwind_table **out)
{
	struct elf_file *debug = NULL;
	struct unwind_table *table = NULL;
	int err;

	*out = NULL;
	if (dart__is_snapshot(elf))
		return -ENODATA;
	job->wanted_debug_file = unwind_table__wants_debug_file(elf);
	if (job->wanted_debug_file)
		debug = open_debug_file(job, elf);
	job->used_debug_file = debug;
	allow_parts(job, elf);
	err = elf_file__limit_pages(elf) ?: unwind_table__new(elf, debug, &table);
	if (has_changed(job, elf) || elf_file__has_changed(debug))
		err = -ESTALE;
	else if (!err && unwind_table__machine(table) != HOST_MACHINE)
		err = -ENOEXEC;
	elf_file__free(debug);
	if (err && table)
		unwind_table__free(table);
	*out = err ? NULL : table;
	return err;
}

/* Of job->size bytes. */
static void install(struct job *job, const void *blob, const struct unwind_layout *layout)
{
	struct loaded_table *table = calloc(1, sizeof(*table));

	if (!table ||
	    placement__write(job->binaries, job->urgency, blob, job->size, &table->address)) {
		log_debug("no room for the %zu bytes of the table of %s", job->size,
			  job->file.path);
		free(table);
		finish(job, NULL, REASON_MEMORY_LIMIT);
		return;
	}
	table->size = job->size;
	table->wanted_debug_file = job->wanted_debug_file;
	table->used_debug_file = job->used_debug_file;
	table->layout = *layout;
	metric__add(job->binaries->loaded, 1);
	log_debug("loaded the table of %s, %zu bytes", job->file.path, job->size);
	finish(job, table, REASON_NONE);
}

/* Spares compiling again a table that still would not fit. */
static bool has_room(const struct job *job)
{
	return !job->size || placement__has_room(job->binaries, job->urgency, job->size);
}

/* Code in memory can be taken for the file's, if the file is no packer's that unpacks it there. */
static uint32_t text_offset_of(const struct elf_file *elf)
{
	if (!elf->is_program || !elf->code_count || elf->text_offset >= UINT32_MAX ||
	    (!elf->section_count && !elf_file__program_header(elf, PT_GNU_EH_FRAME)))
		return 0;
	for (size_t i = 0; i < elf->segment_count; i++) {
		const struct elf_segment *segment = &elf->segments[i];

		if (segment->executable &&
		    (segment->address < elf->text_start ||
		     segment->address - segment->offset != elf->text_start - elf->text_offset))
			return 0;
	}
	return (uint32_t)elf->text_offset + 1;
}

/* The result reaches the kernel with the file's next entry. */
static void describe(const struct job *job, const struct elf_file *elf)
{
	struct binaries *binaries = job->binaries;
	const struct file_describer *describer = &binaries->config.describer;
	uint32_t id = (uint32_t)job->file.id;
	enum runtime_id runtime;
	struct binary *binary;
	uint8_t slot = 0;
	bool stale;

	if (job->described)
		return;
	if (describer->describe)
		slot = describer->describe(describer->context, elf, id, job->file.path);
	runtime = runtimes__stepper_in(elf);
	programs__expect_runtimes(binaries->config.programs,
				  RUNTIME_BIT(runtime ?: runtimes__stepper_of(job->file.path)));
	stale = has_changed(job, elf);
	pthread_mutex_lock(&binaries->loader.lock);
	binary = registry__find(binaries, id);
	if (binary && !stale && !binary->described && !binary->ambiguous) {
		binary->described = true;
		binary->interpreter = slot;
		binary->runtime_by_symbol = runtime;
		binary->text_offset = text_offset_of(elf);
	} else {
		registry__forget_slot(binaries, slot);
	}
	pthread_mutex_unlock(&binaries->loader.lock);
}

static int load_alone(struct job *job, struct elf_file *elf)
{
	uint64_t start = clock__read(CLOCK_THREAD_CPUTIME_ID);
	struct unwind_table *compiled;
	int err;

	if (share_table(job, elf))
		return 0;
	if (!has_room(job))
		return -ENOMEM;
	err = compile(job, elf, &compiled);
	if (err == -ENOMEM)
		job->wasted = clock__read(CLOCK_THREAD_CPUTIME_ID) - start;
	if (err)
		return err;
	install(job, unwind_table__blob(compiled, &job->size), unwind_table__layout(compiled));
	unwind_table__free(compiled);
	return 0;
}

/* A file for which no table can be made leaves the others theirs. */
static int join(struct joined_table *joined, int err, struct unwind_table *table, uint32_t start)
{
	if (!err)
		err = joined_table__add(joined, table, start);
	unwind_table__free(table);
	return err == -ENOMEM || err == -ESTALE ? err : 0;
}

static int join_inner(struct joined_table *joined, struct bytes bytes,
		      const struct inner_file *inner)
{
	struct unwind_table *table = NULL;
	struct elf_file *elf = NULL;
	int err = elf_file__borrow(bytes__slice(bytes, inner->start, inner->end - inner->start),
				   &elf);

	if (!err)
		err = dart__is_snapshot(elf) ? -ENODATA : unwind_table__new(elf, NULL, &table);
	elf_file__free(elf);
	return join(joined, err, table, inner->start);
}

/* `elf` is NULL if the outer file is of another kind. Such a table is not shared. */
static int load_joined(struct job *job, struct elf_file *elf, const struct file_view *view)
{
	struct joined_table joined = {};
	struct unwind_table *own = NULL;
	struct unwind_layout layout;
	void *blob = NULL;
	int err = has_room(job) ? 0 : -ENOMEM;

	if (!err && elf) {
		err = compile(job, elf, &own);
		err = join(&joined, err, own, 0);
	}
	for (size_t i = 0; i < job->inner.count && !err; i++) {
		err = join_inner(&joined, file_view__bytes(view), &job->inner.items[i]);
		file_view__release_pages(view);
	}
	rewrites__check(job->binaries, (uint32_t)job->file.id);
	if (file_view__has_changed(view))
		err = -ESTALE;
	if (!err)
		err = joined_table__write(&joined, &blob, &job->size, &layout);
	joined_table__free(&joined);
	if (!err)
		install(job, blob, &layout);
	free(blob);
	return err;
}

static int load_view(struct job *job, const struct mapped_file *mapped,
		     const struct file_view *view)
{
	struct elf_file *elf = NULL;
	int err = elf_file__open(mapped, &elf);

	if (elf)
		describe(job, elf);
	if (!err || err == -ENOEXEC)
		inner_files__find(elf ? elf->bytes : file_view__bytes(view), elf, HOST_MACHINE,
				  &job->inner);
	if (job->inner.count) {
		registry__set_inner_files(job->binaries, (uint32_t)job->file.id, &job->inner);
		err = load_joined(job, elf, view);
	} else if (elf) {
		err = load_alone(job, elf);
	}
	elf_file__free(elf);
	return err;
}

static void load(struct job *job)
{
	const struct mapped_file *mapped = job->file.copy ?: job->file.mapped;
	unsigned int stalls = mapped ? mapped_file__stalls(mapped) : 0;
	struct file_view *view = NULL;
	int err = mapped && !mapped_file__has_changed(mapped) ? file_view__open(mapped, &view)
							      : -ESTALE;

	if (!err)
		err = load_view(job, mapped, view);
	file_view__close(view);
	if (err && mapped && mapped_file__stalls(mapped) != stalls) {
		/* The kernel goes on asking for it, so it is loaded once it answers. */
		finish(job, NULL, REASON_FILE_UNREADABLE);
	} else if (err == -ESTALE) {
		finish(job, NULL, REASON_TABLE_PENDING);
	} else if (err == -ENOMEM) {
		finish(job, NULL, REASON_MEMORY_LIMIT);
	} else if (err) {
		/* With no rules at all, walks try the frame pointer. */
		log_debug("no table for %s: %s", job->file.path, unwind_table__strerror(err));
		finish(job, NULL, REASON_NONE);
	}
}

void loader__load(struct binaries *binaries, const struct load_order *order)
{
	struct job job = { .binaries = binaries,
			   .urgency = order->urgency,
			   .size = order->table_size,
			   .described = order->described };

	rewrites__keep_copy(binaries, order->id);
	registry__get_file(binaries, order->id, &job.file);
	load(&job);
	registry__put_file(&job.file);
}
