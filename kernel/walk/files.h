/* Gives each mapped file an id, and asks user space for the tables that are missing. */
#pragma once

#include "kernel/compat/atomics.h"
#include "kernel/walk/mappings.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, struct file_key);
	__type(value, struct file_entry);
} files SEC(".maps");

__u32 last_file_id;

APART_IN_BASELINE struct file_entry *file__find_or_add(const struct file_key *key)
{
	struct file_entry *entry = bpf_map_lookup_elem(&files, key);
	struct file_entry fresh = { .reason = REASON_TABLE_PENDING };

	if (likely(entry))
		return entry;
	if (!counter__take(&last_file_id, &fresh.id))
		return NULL;
	/* The top bit of a frame is set only in those of other types. */
	fresh.id = fresh.id % 0x7fffffff + 1;
	/* If another CPU is first, its id stands. */
	bpf_map_update_elem(&files, key, &fresh, BPF_NOEXIST);
	entry = bpf_map_lookup_elem(&files, key);
	if (!entry)
		tally(TALLY_FILES_REFUSED);
	return entry;
}

VERIFIED_ONCE int file__announce(const struct vma_search *search, __u32 id, __u32 pid)
{
	struct file_record *record;
	__u64 dentry;

	if (!search)
		return 0;
	record = bpf_ringbuf_reserve(&notices, sizeof(*record), 0);
	if (!record)
		return 0;
	record->type = RECORD_FILE;
	record->pid = pid;
	record->id = id;
	record->address = search->start;
	record->key = search->key;
	dentry = READ_FIELD(struct file, search->file, f_path.dentry);
	bpf_probe_read_kernel_str(record->name, sizeof(record->name),
				  (void *)READ_FIELD(struct dentry, dentry, d_name.name));
	bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
	return 0;
}

/* Writes seldom, since all CPUs read the entry. */
INLINE void file__note_use(struct file_entry *entry, const struct vma_search *search, __u32 pid,
			   __u64 time)
{
	__u32 now = COARSE_TIME(time) | 1;
	__u32 period =
		entry->reason == REASON_TABLE_PENDING ? FILE_PENDING_PERIOD : FILE_USE_PERIOD;

	if (likely(coarse_time__is_recent(entry->used, now, period)))
		return;
	entry->used = now;
	if (entry->reason != REASON_NONE || entry->released)
		file__announce(search, entry->id, pid);
}
