#include "tests/judge/bpf_walk.h"

#include <err.h>
#include <errno.h>

#include "base/macros.h"
#include "kernel/walk/walk.h"
#include "tests/judge/maple_tree.h"

#define MAX_BINARIES 256
#define TABLE_SPACE (64 * CHUNK_SIZE)
/* So that the first table lies across two chunks. */
#define FIRST_TABLE (CHUNK_SIZE - 1024)
#define LOWEST_KERNEL_ADDRESS 4096

/* What the helpers below stand on. */
static struct {
	struct space *space;
	uint64_t version;
	struct task_struct task;
	struct mm_struct mm;
	struct registers registers;
	struct walker *walker;
	struct process_entry process;
	struct file_entry files[MAX_BINARIES]; /* by id */
	uint32_t vdso_id, next_table;
	void (*take_site)(const struct site_record *record);
	struct site_record site;
	uint64_t site_pcs[BPF_WALK_MAX_DEPTH];
	char tables[TABLE_SPACE + CHUNK_OVERLAP] __attribute__((aligned(8)));
} kernel;

void *bpf_map_lookup_elem(void *map, const void *key)
{
	const struct file_key *file = key;
	const __u32 *number = key;

	if (map == &files)
		return &kernel.files[file->device == VDSO_KEY.device ? kernel.vdso_id
								     : file->inode];
	if (map == &processes)
		return &kernel.process;
	if (map == &chunks)
		return kernel.tables + (size_t)*number * CHUNK_SIZE;
	/* A chunk's array stands for its one element. */
	return map == &tallies ? NULL : map;
}

long bpf_map_update_elem(void *map, const void *key, const void *value, __u64 flags)
{
	(void)map, (void)key, (void)value, (void)flags;
	errx(2, "the walk added an entry, though every lookup finds one");
}

/* The ring of notices is always full. */
long bpf_ringbuf_output(void *ring, void *data, __u64 size, __u64 flags)
{
	(void)ring, (void)data, (void)size, (void)flags;
	return -EAGAIN;
}

/* Sites are always taken, since a step may go another way through one that has been sent. */
void *bpf_ringbuf_reserve(void *ring, __u64 size, __u64 flags)
{
	(void)flags;
	return ring == &new_sites && size == sizeof(kernel.site) ? &kernel.site : NULL;
}

void bpf_ringbuf_submit(void *data, __u64 flags)
{
	(void)flags;
	if (kernel.take_site)
		kernel.take_site(data);
}

void bpf_walk__take_sites(void (*take)(const struct site_record *record))
{
	kernel.take_site = take;
}

static long fail_read(void *to, __u32 size)
{
	memset(to, 0, size);
	return -EFAULT;
}

long bpf_probe_read_kernel(void *to, __u32 size, const void *from)
{
	if ((uintptr_t)from < LOWEST_KERNEL_ADDRESS)
		return fail_read(to, size);
	memcpy(to, from, size);
	return 0;
}

long bpf_probe_read_kernel_str(void *to, __u32 size, const void *from)
{
	(void)from;
	return fail_read(to, size);
}

#ifndef WITHOUT_RDONLY_CAST
void *bpf_rdonly_cast(const void *address, __u32 type)
{
	static struct timespec64 copy;

	(void)type;
	bpf_probe_read_kernel(&copy.tv_sec, sizeof(copy.tv_sec), address);
	return &copy;
}
#endif

long bpf_probe_read_user(void *to, __u32 size, const void *from)
{
	return space__read(kernel.space, (uintptr_t)from, to, size) ? 0 : fail_read(to, size);
}

long bpf_task_pt_regs(struct task_struct *task)
{
	(void)task;
	return (long)&kernel.registers;
}

long bpf_loop(__u32 turns, void *turn, void *context, __u64 flags)
{
	long (*take_turn)(__u32, struct walk *) = turn;
	__u32 taken = 0;

	(void)flags;
	while (taken < turns && !take_turn(taken++, context))
		;
	return taken;
}

__u64 bpf_ktime_get_ns(void)
{
	return 0;
}

void judge__note_pc(__u32 depth, __u64 pc)
{
	if (depth < BPF_WALK_MAX_DEPTH)
		kernel.site_pcs[depth] = pc;
}

void bpf_walk__describe(enum runtime_id runtime, const struct process_description *description)
{
	settings.reads_runtimes = true;
	kernel.process = (struct process_entry){ .described = true,
						 .runtime = runtime,
						 .description = *description };
}

static void load_table(const struct space_mapping *mapping)
{
	const struct binary *binary = mapping->binary;
	size_t size;
	const void *blob = unwind_table__blob(binary->table, &size);

	if (binary->id >= MAX_BINARIES || size > TABLE_SPACE - kernel.next_table)
		errx(2, "no room for the table of %s", binary->path);
	kernel.files[binary->id] = (struct file_entry){
		.id = binary->id,
		.runtime = kernel.process.runtime,
		.table = kernel.next_table,
		.layout = *unwind_table__layout(binary->table),
	};
	memcpy(kernel.tables + kernel.next_table, blob, size);
	kernel.next_table += ROUND_UP(size, 64);
	if (mapping->is_vdso)
		kernel.vdso_id = binary->id;
}

static void start(struct space *space)
{
	size_t words = MAX_STACK_WORDS(BPF_WALK_MAX_DEPTH) + FRAMES_PER_RUN;
	size_t size =
		ROUND_UP(sizeof(struct walker) + words * sizeof(__u64), _Alignof(struct walker));

	settings.max_depth = BPF_WALK_MAX_DEPTH;
	settings.page_shift = __builtin_ctz(SPACE_PAGE_SIZE);
	kernel.space = space;
	kernel.task.mm = &kernel.mm;
	kernel.next_table = FIRST_TABLE;
	kernel.walker = aligned_alloc(_Alignof(struct walker), size);
	if (!kernel.walker)
		errx(2, "out of memory");
	memset(kernel.walker, 0, size);
}

static void follow_mappings(struct space *space)
{
	space__update_mappings(space);
	if (kernel.version == space->version)
		return;
	kernel.version = space->version;
	maple_tree__build(&kernel.mm, space);
	/* Nothing relocates it here, so the walk reads the count of changes at the mm's start. */
	((struct mm_struct___6_13 *)&kernel.mm)->mm_lock_seq.sequence = space->version + 1;
	vector__for_each(&space->mappings, mapping)
		if (mapping->binary && !kernel.files[mapping->binary->id].id)
			load_table(mapping);
}

static uint64_t address_of(const struct space *space, __u64 frame)
{
	if (frame__type(frame) != FRAME_TYPE_NATIVE)
		return FRAME_VALUE(frame);
	vector__for_each(&space->mappings, mapping) {
		uint64_t offset = FRAME_OFFSET(frame) - mapping->offset;

		if (mapping->binary && mapping->binary->id == FRAME_FILE_ID(frame) &&
		    offset < mapping->end - mapping->start)
			return mapping->start + offset;
	}
	errx(2, "the frame %#llx is in no mapping", frame);
}

uint64_t bpf_walk__address(struct space *space, uint64_t address)
{
	uint64_t offset;
	const struct binary *binary = space__find(space, address, &offset);

	return binary ? address_of(space, FRAME(binary->id, offset)) : address;
}

const struct bpf_walk *bpf_walk__run(struct space *space, const struct user_regs_struct *registers)
{
	static struct bpf_walk result;

	if (!kernel.walker)
		start(space);
	follow_mappings(space);
	/* Both begin alike. On arm64 the rest then says that the task is in no system call. */
	memset(&kernel.registers, 0xff, sizeof(kernel.registers));
	memcpy(&kernel.registers, registers, MIN(sizeof(*registers), sizeof(kernel.registers)));
	kernel.walker->record.time++;
	walk__begin(kernel.walker, &kernel.task);
	walk__run(kernel.walker, &kernel.task, walk__loop, 1);
	result.reason = kernel.walker->reason;
	result.depth = kernel.walker->depth;
	for (size_t i = 0; i < result.depth; i++) {
		uint64_t frame = walker__frames(kernel.walker)[i];

		result.frames[i] = frame;
		if (frame == FRAME_GAP)
			result.addresses[i] = BPF_WALK_GAP;
		else if (frame__type(frame) > FRAME_TYPE_GENERATED)
			result.addresses[i] = bpf_walk__address(space, kernel.site_pcs[i]);
		else
			result.addresses[i] = address_of(space, frame);
	}
	return &result;
}
