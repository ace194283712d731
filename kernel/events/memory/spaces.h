/* The targets' address spaces: their resident sizes, and what is left in them as they end. */
#pragma once

#include "kernel/events/memory/windows.h"
#include "kernel/events/sample.h"

/*
 * The scan of an ending space cannot be preempted, and a step takes about 0.3 µs. These cover the
 * tables of 64 GiB. What lies beyond counts as not attributed.
 */
#define MOST_SCAN_STEPS (1 << 15)

/* A walk leaves little of the 512 bytes of stack to its callers. */
#define OWN_STACK_FRAME static __attribute__((noinline))

/* Indexes of rss_stat. */
#define MM_FILEPAGES 0
#define MM_ANONPAGES 1
#define MM_SHMEMPAGES 3

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u64);
	__type(value, struct space);
} rss_spaces SEC(".maps");

WALKER_MAP(rss_walkers);

INLINE struct walker *rss_walkers__get(enum rss_walker which)
{
	__u32 index = bpf_get_smp_processor_id() * RSS_WALKERS_PER_CPU + which;

	return walkers__at(&rss_walkers, index);
}

/* It lacks what CPUs or threads have yet to add, as /proc/PID/stat does. */
INLINE __s64 mm__counter(__u64 mm, __u64 index)
{
	if (bpf_core_field_exists(struct mm_struct___6_1, rss_stat.count))
		return kernel__word(mm +
				    bpf_core_field_offset(struct mm_struct___6_1, rss_stat.count) +
				    8 * index);
	return READ_FIELD(struct percpu_counter,
			  mm + bpf_core_field_offset(struct mm_struct, rss_stat) +
				  index * bpf_core_type_size(struct percpu_counter),
			  count);
}

INLINE void mm__count_pages(__u64 mm, __s64 *pages)
{
	pages[MEMORY_ANONYMOUS] = mm__counter(mm, MM_ANONPAGES);
	pages[MEMORY_FILE] = mm__counter(mm, MM_FILEPAGES);
	pages[MEMORY_SHARED] = mm__counter(mm, MM_SHMEMPAGES);
	if (bpf_core_field_exists(struct mm_struct, hugetlb_usage))
		pages[MEMORY_HUGETLB] = READ_FIELD(struct mm_struct, mm, hugetlb_usage.counter);
}

INLINE __u16 mm__locked_mebibytes(__u64 mm)
{
	return READ_FIELD(struct mm_struct, mm, locked_vm) << settings.page_shift >> 20;
}

INLINE void space__measure(struct space *space, __u64 mm)
{
	mm__count_pages(mm, space->last);
	space->locked = mm__locked_mebibytes(mm);
}

INLINE bool mm__has_users(__u64 mm)
{
	return READ_FIELD(struct mm_struct, mm, mm_users.counter);
}

/* A kernel thread may use another's address space, and a child of vfork does. */
INLINE bool task__borrows_mm(struct task_struct *task)
{
	return (FIELD(task, flags) & PF_KTHREAD) ||
	       READ_FIELD(struct task_struct, task, vfork_done);
}

OWN_STACK_FRAME struct space *space__add(struct task_struct *task, __u64 mm, __u32 pid,
					 enum cgroup_state match, __u32 cgroup)
{
	struct task_struct *leader = FIELD(task, group_leader);
	struct space space = {};

	space.id = key__mix(key__mix(settings.key_seed, mm), bpf_ktime_get_ns());
	space.leader = READ_FIELD(struct task_struct, task, group_leader);
	space.start_time = FIELD(leader, start_boottime);
	space.pid = pid;
	space.cgroup = cgroup;
	space.is_undecided = match == CGROUP_STATE_UNDECIDED;
	task__copy_name(leader, space.process);
	mm__count_pages(mm, space.first);
	__builtin_memcpy(space.last, space.first, sizeof(space.last));
	bpf_map_update_elem(&rss_spaces, &mm, &space, BPF_NOEXIST);
	return bpf_map_lookup_elem(&rss_spaces, &mm);
}

/* Apart from space__add, since finding the cgroup takes much of the stack too. */
OWN_STACK_FRAME struct space *space__open(struct task_struct *task, __u64 mm, __u32 pid,
					  enum cgroup_state match)
{
	return space__add(task, mm, pid, match, cgroup__of(task, pid).token);
}

/* NULL if the task is no target, or there is no room. */
INLINE struct space *space__of(struct task_struct *task, __u64 mm)
{
	__u32 pid = task__pid(task);
	enum cgroup_state match = target__match(task, pid);
	struct space *space;

	if (match == CGROUP_STATE_OTHER || !mm)
		return NULL;
	space = bpf_map_lookup_elem(&rss_spaces, &mm);
	if (unlikely(!space)) {
		if (task__borrows_mm(task))
			return NULL;
		space = space__open(task, mm, pid, match);
		if (!space)
			tally(TALLY_SPACES_REFUSED);
	} else if (unlikely(space->is_undecided) && match == CGROUP_STATE_TARGET) {
		space->is_undecided = false;
	}
	return space;
}

/* Opens the space of each target that has none, and brings its size up to date. */
SEC("iter/task")
int measure_spaces(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct space *space;
	__u64 mm;

	if (!task)
		return 0;
	mm = READ_FIELD(struct task_struct, task, mm);
	space = space__of(task, mm);
	if (!space)
		return 0;
	space__measure(space, mm);
	/* If its end came before the entry did, nothing else would remove that. */
	if (!space->has_touches && READ_FIELD(struct task_struct, task, mm) != mm &&
	    !mm__has_users(mm))
		bpf_map_delete_elem(&rss_spaces, &mm);
	return 0;
}

/* Run by BPF_PROG_TEST_RUN, on a key of rss_spaces, that space's id, and a window's address. */
SEC("raw_tp")
int read_window(const __u64 *arguments)
{
	__u64 mm = arguments[0], address = arguments[2];
	const struct space *space = bpf_map_lookup_elem(&rss_spaces, &mm);
	struct table_entry entry = {};
	int state;

	if (!space || space->id != arguments[1])
		return WINDOW_GONE;
	if (address >= READ_FIELD(struct mm_struct, mm, task_size))
		return 0;
	page_table__find(&entry, READ_FIELD(struct mm_struct, mm, pgd), address);
	state = window__read(&entry, address, arguments[1]);
	/* The entry goes before the tables do. */
	space = bpf_map_lookup_elem(&rss_spaces, &mm);
	return space && space->id == arguments[1] ? state : (int)WINDOW_GONE;
}

/* User space takes what a lost record would have told it as not attributed. */
INLINE void space__send(void *record, __u64 size)
{
	bool wakes = bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA) >= settings.wakeup_bytes;

	if (bpf_ringbuf_output(&samples, record, size,
			       wakes ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
		tally(TALLY_LOST_SAMPLES);
}

struct space_scan {
	__u64 root, limit;
	struct space_record run; /* the scan has come to its end */
};

INLINE void space_scan__send_run(struct space_scan *scan)
{
	if (scan->run.detail)
		space__send(&scan->run, sizeof(scan->run));
}

/* Passes a window, a huge page or some holes. Returns whether that was the last. */
VERIFIED_ONCE_IF_ABLE int space_scan__step(struct space_scan *scan)
{
	struct table_entry entry = {};
	__u64 address, shift, state;

	if (!scan)
		return true;
	address = scan->run.end;
	page_table__find(&entry, scan->root, address);
	state = (__u32)window__read(&entry, address, scan->run.space);
	if (state != scan->run.detail) {
		space_scan__send_run(scan);
		scan->run.start = address;
		scan->run.detail = state;
	}
	shift = entry.shift;
	if (!table_entry__is_huge(&entry))
		scan->run.end += WINDOW_BYTES;
	else if (entry.value)
		scan->run.end = ((address >> shift) + 1) << shift;
	else
		scan->run.end = ((address >> shift) +
				 table__count_holes(entry.slot, (scan->limit - address) >> shift))
				<< shift;
	return scan->run.end >= scan->limit;
}

INLINE long space_scan__turn(__u32 turn __attribute__((unused)), struct walk *walk)
{
	return space_scan__step((struct space_scan *)walk->walker->event_state) ? 1 : 0;
}

DEFINE_LOOP(space_scan__loop, space_scan__turn);

INLINE void space__send_last_state(const struct space *space, __u64 mm)
{
	struct walk walk = { rss_walkers__get(WALKER_OF_FAULTS), task__current() };
	struct space_scan *scan;

	_Static_assert(sizeof(*scan) <= sizeof(walk.walker->event_state), "it fits");
	if (!walk.walker)
		return;
	scan = (struct space_scan *)walk.walker->event_state;
	*scan = (struct space_scan){
		.root = READ_FIELD(struct mm_struct, mm, pgd),
		.limit = READ_FIELD(struct mm_struct, mm, task_size),
		.run = { RECORD_OF_EVENT, EVENT_RSS, .change = SPACE_LAST_RUN, .space = space->id },
	};
	space_scan__loop(MOST_SCAN_STEPS, &walk);
	space_scan__send_run(scan);
}

/* A reader of /proc may be the last to let go of it, and then its leader has another already. */
INLINE bool space__was_replaced(const struct space *space)
{
	struct task_struct *task = task__current();

	if (BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		return true;
	return READ_FIELD(struct task_struct, space->leader, start_boottime) == space->start_time &&
	       READ_FIELD(struct task_struct, space->leader, mm);
}

OWN_STACK_FRAME void space__end(__u64 mm)
{
	struct space_end_record record = { RECORD_OF_EVENT, EVENT_RSS, .change = SPACE_REPLACED };
	const struct space *space = bpf_map_lookup_elem(&rss_spaces, &mm);

	if (!space)
		return;
	record.space = *space;
	if (!space__was_replaced(space)) {
		record.change = SPACE_EXITED;
		space__measure(&record.space, mm);
		if (space->has_touches)
			space__send_last_state(space, mm);
	}
	/* Reclaim or the OOM reaper may be here too, on another CPU. The space must count once. */
	if (!bpf_map_delete_elem(&rss_spaces, &mm))
		space__send(&record, sizeof(record));
}
