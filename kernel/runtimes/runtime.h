/*
 * What a runtime with its OWN step defines, in a file of this folder:
 *
 *	VERIFIED_ONCE int NAME__step(struct walker *walker, struct frame_run *run)
 *
 * It is called at a frame whose pc is in the code that walker->process.description names. It keeps
 * what it likes in RUNTIME_STATE, which is zeros when a walk starts, and returns:
 *
 *	WALK_ON		having added frames, or stepped walker->frame, or both. A walk has three
 *			turns for each frame of its greatest depth
 *	WALK_UNSURE	for the native walk to add the frame at walker->frame and step from it; as a
 *			site, after walker__rename_frame. It may have added and stepped others first
 *	walk__end()	if the stack ends here, or cannot be followed
 *
 * Until a run meets the runtime, functions whose names begin with NAME__step may be left out: see
 * user/bpf/staged_program.c.
 *
 * The verifier allows four levels of calls below it. For a sleeping thread a read may fail only
 * because its page is not copied yet. That call is then undone and made again, so what it writes
 * to runtime_cache must be true even then: see runtime__will_repeat.
 */
#pragma once

#include "kernel/abi/sites.h"
#include "kernel/walk/code_keys.h"
#include "kernel/walk/walk_course.h"

#define RUNTIME_LAYOUT(walker, type)                                        \
	({                                                                  \
		_Static_assert(sizeof(type) <= RUNTIME_LAYOUT_SIZE, #type); \
		(const type *)(walker)->process.description.layout;         \
	})
#define RUNTIME_STATE(walker, type)                                                     \
	({                                                                              \
		_Static_assert(sizeof(type) <= sizeof((walker)->runtime_state), #type); \
		(type *)(walker)->runtime_state;                                        \
	})

/* A field of a copy, at an offset that is a multiple of its size. */
#define RUNTIME_FIELD(walker, copy, type, offset) \
	(*(const type *)(runtime__bytes(walker, copy) + ((offset) & (OBJECT_ROOM - sizeof(type)))))

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} new_sites SEC(".maps");

INLINE __u8 *runtime__bytes(struct walker *walker, int copy)
{
	return (__u8 *)walker->runtime_copies + (__u64)copy * OBJECT_ROOM;
}

/* Copies less than OBJECT_ROOM bytes to one of RUNTIME_COPIES. A failure leaves zeros. */
INLINE bool runtime__read(struct walker *walker, int copy, __u64 size, __u64 address)
{
	return user__read_object(walker->stack.remote, runtime__bytes(walker, copy), size, address);
}

INLINE bool runtime__will_repeat(const struct walker *walker)
{
	return WALKS_SLEEPERS && walker->stack.remote && remote_memory.missed;
}

/* The frame that stands for walker->site. */
INLINE __u64 site__frame(const struct walker *walker, enum runtime_id runtime)
{
	__u64 key = key__mix(key__begin(walker), walker->site.address);

	for (int i = 0; i < SITE_WORDS; i++)
		key = key__mix(key, walker->site.words[i]);
	return TYPED_FRAME(runtime, 1, key);
}

/* Whether user space has been sent the frame's site. It may forget, so ask in every walk. */
INLINE bool site__is_sent(__u64 frame)
{
	return code__has_tag(frame, code__tag(frame << 8));
}

/* If the ring is full, the next walk that meets the site sends it. */
VERIFIED_ONCE int site__send(struct walker *walker, __u64 frame)
{
	struct site_record *record;

	if (!walker || runtime__will_repeat(walker))
		return 0;
	record = bpf_ringbuf_reserve(&new_sites, sizeof(*record), 0);
	if (!record)
		return 0;
	record->frame = frame;
	record->time = walker->record.time;
	record->process = walker->process_key;
	record->site = walker->site;
	bpf_ringbuf_submit(record, 0);
	code__add_tag(frame, code__tag(frame << 8));
	return 0;
}

/* The frame of walker->site, which is sent if need be. */
INLINE __u64 site__meet(struct walker *walker, enum runtime_id runtime)
{
	__u64 frame = site__frame(walker, runtime);

	if (unlikely(!site__is_sent(frame)))
		site__send(walker, frame);
	return frame;
}

/*
 * Adds a site's frame, or FRAME_GAP. `pc` is the frame's lookup pc, for the judge. Returns false if
 * this call has no more room, but never for its first frame: return WALK_ON without stepping.
 */
INLINE bool walker__add_frame(struct walker *walker, struct frame_run *run, __u64 frame, __u64 pc)
{
	__u64 used = walker->run_frames;

	if (used >= FRAMES_PER_RUN || walker->depth >= settings.max_depth)
		return false;
	run->frames[used] = frame;
	judge__note_pc(walker->depth, pc);
	walker->run_frames++;
	walker->depth++;
	return true;
}

/* Marks the stack as one that lacks callers here. */
INLINE bool walker__add_gap(struct walker *walker, struct frame_run *run)
{
	walker->frame.after_gap = true;
	return walker__add_frame(walker, run, FRAME_GAP, 0);
}

/* For `return walker__rename_frame(...)`. */
INLINE int walker__rename_frame(struct walker *walker, __u64 frame)
{
	walker->renamed_frame = frame;
	judge__note_pc(walker->depth, unwind_frame__lookup_pc(&walker->frame));
	return WALK_UNSURE;
}
