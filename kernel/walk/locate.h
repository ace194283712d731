/* Makes the mapping of a walk's pc the current one. */
#pragma once

#include "kernel/walk/moved_text.h"
#include "kernel/walk/walker.h"

#define MAX_FILE_OFFSET (1ULL << 32)
/*
 * A file's use is noted, and what is missing is asked for again, only when its mapping is found. So
 * mappings expire after so many nanoseconds, and sooner while user space has yet to answer.
 */
#define MAPPINGS_LIFE 300000000
#define PENDING_MAPPINGS_LIFE 70000000
#define MAX_RETURN_INSTANCES 64
#define LARGEST_PAGE_SIZE 65536

/* Loaders map files privately. Shared executable memory is generated code that is mapped twice. */
INLINE bool mapping__has_file(struct walker *walker)
{
	struct vma_search *search = &walker->search;

	if (search->file)
		return !(search->flags & VM_MAYSHARE);
	if (search->start != READ_FIELD(struct mm_struct, search->mm, context.vdso) ||
	    !registers__are_64_bit(&walker->registers))
		return false;
	search->key = VDSO_KEY;
	search->offset = 0;
	return true;
}

/*
 * At generated code, or at a runtime's file. What names their frames is in the process or in files
 * of its own, which user space has to find while it lives.
 */
VERIFIED_ONCE int walker__meet_process(struct walker *walker, __u32 runtime)
{
	struct process_entry *entry;
	struct process_key key;

	if (!walker)
		return 0;
	key = walker->process_key;
	entry = process__find_or_add(&key);
	if (!entry)
		return 0;
	if (!runtime || !entry->described)
		process__announce(&key, entry, runtime, walker->record.time);
	walker->process = *entry;
	return 0;
}

INLINE bool mapping__needs_process(const struct mapping *mapping)
{
	return mapping->base == FRAME_GENERATED || mapping->file.runtime;
}

INLINE void mapping__describe(struct mapping *mapping, struct walker *walker)
{
	struct vma_search *search = &walker->search;
	struct file_entry *entry;
	struct file_key key;

	mapping->start = search->start;
	mapping->size = search->end - search->start;
	if (!mapping__has_file(walker) || search->offset + mapping->size > MAX_FILE_OFFSET) {
		mapping->base = FRAME_GENERATED;
		mapping->is_shared = search->flags & VM_MAYSHARE;
		mapping->file = (struct file_entry){};
		return;
	}
	key = search->key;
	entry = file__find_or_add(&key);
	if (entry) {
		mapping->file = *entry;
		if (!settings.reads_runtimes)
			mapping->file.runtime = RUNTIME_NONE;
		file__note_use(entry, search, walker->record.pid, walker->record.time);
	} else {
		mapping->file = (struct file_entry){ .reason = REASON_MEMORY_LIMIT };
	}
	mapping->base = FRAME(mapping->file.id, search->offset) - search->start;
}

/* Notes the interpreter of the current mapping for this walk, and for later ones if asked. */
VERIFIED_ONCE int walker__meet_interpreter(struct walker *walker, __u32 for_process)
{
	const struct interpreter *interpreter;
	const struct mapping *mapping;
	struct process_entry *entry;
	struct process_key key;
	__u64 offset, bias;

	if (!walker)
		return 0;
	mapping = walker__mapping(walker);
	interpreter = &interpreters[mapping->file.interpreter];
	offset = FRAME_OFFSET(mapping->base + mapping->start);
	bias = mapping->start - offset -
	       (offset >= interpreter->second_segment ? interpreter->shifts[1]
						      : interpreter->shifts[0]);
	if (!walker->interpreted.header.slot) {
		walker->interpreted.header.slot = mapping->file.interpreter;
		walker->interpreted.header.file_id = mapping->file.id;
		walker->interpreted.bias = bias;
	}
	key = walker->process_key;
	entry = for_process ? process__find_or_add(&key) : NULL;
	if (entry && entry->interpreter.serial != interpreter->serial) {
		entry->interpreter.bias = bias;
		entry->interpreter.file_id = mapping->file.id;
		entry->interpreter.slot = mapping->file.interpreter;
		entry->interpreter.serial = interpreter->serial;
	}
	return 0;
}

INLINE void walker__expire_mappings_by(struct walker *walker, __u64 time)
{
	if (time < walker->mappings_expiry)
		walker->mappings_expiry = time;
}

VERIFIED_ONCE int walker__add_mapping(struct walker *walker, __u64 pc)
{
	struct mapping *mapping;
	enum reason reason;

	if (!walker)
		return REASON_NO_MAPPING;
	reason = vma__find(&walker->search, pc);
	if (reason != REASON_NONE)
		return reason;
	vma_search__stamp(&walker->search, walker->version.changes);
	reason = moved_text__find_file(&walker->search, pc, &walker->record);
	if (reason != REASON_NONE)
		return reason;
	if (!(walker->search.flags & VM_EXEC))
		return REASON_NO_MAPPING;
	walker->current = walker->mapping_count++;
	mapping = walker__mapping(walker);
	mapping__describe(mapping, walker);
	mapping->stamp = walker->search.stamp;
	if (mapping__needs_process(mapping))
		walker__meet_process(walker, mapping->file.runtime);
	if (settings.reads_runtimes && mapping->file.interpreter)
		walker__meet_interpreter(walker, true);
	if (mapping->file.reason == REASON_TABLE_PENDING ||
	    (mapping->file.runtime && !walker->process.described))
		walker__expire_mappings_by(walker, walker->record.time + PENDING_MAPPINGS_LIFE);
	return REASON_NONE;
}

/*
 * A return probe replaces a return address by that of a trampoline, and the task keeps the real
 * ones in a list, innermost first. Those of functions that were left by longjmp stay in it, below
 * the stack pointer; a tail call from one probed function to another adds a repeat. The kernel
 * replaces the address before it adds to the list, so the next in it may be an outer function's.
 */
VERIFIED_ONCE int walker__undo_return_probe(struct walker *walker)
{
	if (!walker || !bpf_core_field_exists(struct task_struct, utask))
		return false;
	for (int i = 0; i < MAX_RETURN_INSTANCES && walker->return_instance; i++) {
		__u64 instance = walker->return_instance;
		__u64 sp = READ_FIELD(struct return_instance, instance, stack) + RETURN_SIZE;

		walker->return_instance = READ_FIELD(struct return_instance, instance, next);
		if (READ_FIELD(struct return_instance, instance, chained) ||
		    sp < walker->frame.value[UNWIND_SP])
			continue;
		if (!UNWIND_RECORD_FLOATS && sp > walker->frame.value[UNWIND_SP])
			return false;
		walker->frame.pc = UNWIND_CODE_ADDRESS(
			READ_FIELD(struct return_instance, instance, orig_ret_vaddr));
		walker->frame.interrupted = false;
		return true;
	}
	return false;
}

/* The page of uprobes holds that trampoline, and copies of probed instructions being stepped. */
INLINE void walker__see_through_uprobes(struct walker *walker)
{
	struct unwind_frame *frame = &walker->frame;
	__u64 offset = frame->pc - walker->uprobe_page, task = walker->uprobe_task;

	if (offset >> settings.page_shift)
		return;
	if (offset >= UPROBE_SLOT_SIZE) {
		frame->pc =
			READ_OPTIONAL(struct uprobe_task, task, vaddr) + offset % UPROBE_SLOT_SIZE;
		return;
	}
	frame->value[UNWIND_SP] += trampoline__stack_use(offset);
	if (!trampoline__has_return_address(offset))
		walker__undo_return_probe(walker);
	else if (unwind_stack__read(&walker->stack, frame->value[UNWIND_SP] - 8, &frame->pc))
		frame->interrupted = false;
}

/* Whether the current mapping is a further one of the first range, or of a part of it. */
INLINE bool walker__is_in_remapped_range(const struct walker *walker)
{
	const struct process_description *description = &walker->process.description;
	__u32 offset = FRAME_OFFSET(walker->base + walker->start) - description->remapped_offset;

	return description->remapped_offset &&
	       offset + walker->size < description->ranges[0].size + LARGEST_PAGE_SIZE;
}

/*
 * Narrows the current mapping to a part around the address that is all the runtime's code, or none
 * of it. Cached steps stop at its ends, so they need no test of their own for a runtime.
 */
VERIFIED_ONCE int walker__split_at_runtime(struct walker *walker, __u64 address)
{
	__u64 start, end;

	if (!walker)
		return 0;
	/* Without the runtime's step, a walk from its generated code may never reach its file. */
	if ((walker__mapping(walker)->file.runtime || walker->process.announced_runtime) &&
	    !walker->process.described)
		walker->awaits_description = true;
	walker->in_runtime = walker->base == FRAME_GENERATED
				     ? walker->process.description.steps_generated_code
				     : walker__is_in_remapped_range(walker);
	if (walker->in_runtime)
		return 0;
	start = walker->start;
	end = start + walker->size;
	for (int i = 0; i < RUNTIME_RANGES; i++) {
		__u64 first = walker->process.description.ranges[i].start;
		__u64 limit = first + walker->process.description.ranges[i].size;
		__u64 below = limit <= address ? limit : first <= address ? first : 0;
		__u64 above = first > address ? first : limit > address ? limit : end;

		walker->in_runtime |= first <= address && address < limit;
		start = below > start ? below : start;
		end = above < end ? above : end;
	}
	walker->start = start;
	walker->size = end - start;
	return 0;
}

INLINE bool walker__find_recent_mapping(struct walker *walker, __u64 address)
{
	for (__u32 i = 0; i < RECENT_MAPPINGS && i < walker->mapping_count; i++) {
		if (address - walker->mappings[i].start < walker->mappings[i].size) {
			walker->current = i;
			return true;
		}
	}
	return false;
}

/* Follows the finding of the address's mapping. */
INLINE void walker__enter_mapping(struct walker *walker, __u64 address)
{
	const struct mapping *mapping = walker__mapping(walker);

	walker->start = mapping->start;
	walker->size = mapping->size;
	walker->base = mapping->base;
	if (unlikely(mapping->file.interpreter) && !walker->interpreted.header.slot)
		walker__meet_interpreter(walker, false);
	walker->in_runtime = false;
	if (mapping__needs_process(mapping))
		walker__split_at_runtime(walker, address);
	if (mapping->base == FRAME_GENERATED && !walker->in_runtime)
		walker->record.flags |= SAMPLE_TYPED_FRAMES;
}

/* Makes the mapping of an address the current one. Returns a reason. */
INLINE int walker__select_mapping(struct walker *walker, __u64 address)
{
	if (!walker__find_recent_mapping(walker, address)) {
		enum reason reason = walker__add_mapping(walker, address);

		if (reason != REASON_NONE)
			return reason;
	}
	walker__enter_mapping(walker, address);
	return REASON_NONE;
}

/* Returns a reason. */
VERIFIED_ONCE int walker__locate(struct walker *walker)
{
	if (!walker)
		return REASON_NO_MAPPING;
	if (unlikely(walker->uprobe_page))
		walker__see_through_uprobes(walker);
	return walker__select_mapping(walker, unwind_frame__lookup_pc(&walker->frame));
}

/* User space counts here each change that it makes to an entry of `files` or `processes`. */
__u32 entries_version;

/* Most changes of an address space are to its data, and leave the mappings of code as they were. */
VERIFIED_ONCE int walker__drop_changed_mappings(struct walker *walker)
{
	if (!walker)
		return 0;
	if (!HAS_VMA_LOCKS) {
		walker->mapping_count = 0;
		return 0;
	}
	for (__u32 i = 0; i < RECENT_MAPPINGS && i < walker->mapping_count; i++) {
		struct mapping *mapping = &walker->mappings[i];

		if (!vma_stamp__holds(&mapping->stamp, walker->version.mm, mapping->start))
			mapping->size = 0;
	}
	return 0;
}

/* Keeps the last sample's mappings only if the kernel vouches that none of them has changed. */
INLINE void walker__set_process(struct walker *walker, struct task_struct *task)
{
	const struct sample_record *sample = &walker->record;
	struct mm_struct *mm = FIELD(task, mm);
	struct mappings_version version = {
		.process = (sample->start_time + sample->pid) * GOLDEN_RATIO +
			   (FIELD(task, self_exec_id) << 40),
		.mm = (__u64)mm,
		.entries = entries_version,
	};

	if (bpf_core_field_exists(struct mm_struct___6_13, mm_lock_seq.sequence))
		version.changes = FIELD((struct mm_struct___6_13 *)mm, mm_lock_seq.sequence);
	else if (bpf_core_field_exists(struct mm_struct___6_4, mm_lock_seq))
		version.changes = FIELD((struct mm_struct___6_4 *)mm, mm_lock_seq);
	else
		walker->mapping_count = 0;
	if (version.process != walker->version.process || version.mm != walker->version.mm ||
	    version.entries != walker->version.entries || sample->time > walker->mappings_expiry)
		walker->mapping_count = 0;
	else if (version.changes != walker->version.changes)
		walker__drop_changed_mappings(walker);
	if (version.process != walker->version.process)
		walker->stack.expected_size = 0;
	walker->version = version;
	walker->process_key = (struct process_key){ sample->start_time, sample->pid,
						    (__u32)FIELD(task, self_exec_id) };
	if (!walker->mapping_count) {
		walker->process = new_process;
		walker->mappings_expiry = sample->time + MAPPINGS_LIFE;
	}
	walker->search.mm = (__u64)mm;
}
