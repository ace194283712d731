/*
 * Reads an interpreter's frames a page at a time, where they lie one after another: a read costs
 * about the same for one frame as for a page of them. A span is such a copy, and lasts for one
 * walk.
 *
 * Span N serves copy N of an object. All that is read through it in one walk has the same size.
 */
#pragma once

#include "kernel/runtimes/interpreter.h"

INLINE bool span__has(const struct span *span, __u64 frame)
{
	return frame - span->start < span->size;
}

/* Any address is safe, but only an aligned one that the span has gives a frame. */
INLINE const __u64 *span__words(const struct walker *walker, __u64 number, __u64 frame)
{
	__u64 offset = (frame - walker->interpreted.spans[number].start) & (SMALLEST_PAGE - 8);

	return (const __u64 *)(walker->span_bytes[number] + offset);
}

/* Takes the frames from `first` to `last`, which begin in one page. It is empty if that fails. */
INLINE void span__move(struct walker *walker, __u64 number, __u64 first, __u64 last, __u64 size)
{
	struct span *span = &walker->interpreted.spans[number];
	__u64 distance = (last - first) % SMALLEST_PAGE;

	barrier_var(size);
	if (size > LARGEST_SPAN_FRAME || (WALKS_SLEEPERS && walker->stack.remote))
		return;
	span->start = first;
	span->size = distance + 1;
	if (bpf_probe_read_user(walker->span_bytes[number], distance + size, (void *)first))
		span->size = 0;
}

/*
 * Like object__read, for frames whose callers lie at lower addresses. The rest of a page is read
 * with the first frame, and with one that lies close below the last. Others, such as a generator's
 * on the heap, are read alone and leave the span where it is.
 */
VERIFIED_ONCE int span__read(struct walker *walker, __u64 number, __u64 size, __u64 frame)
{
	const __u64 *words;
	struct span *span;
	__u64 *copy;

	if (!walker)
		return false;
	number %= SPANS;
	span = &walker->interpreted.spans[number];
	if (!span__has(span, frame) && (!span->last || span->last - frame < SMALLEST_PAGE ||
					span->start - frame < SMALLEST_PAGE))
		span__move(walker, number, frame - frame % SMALLEST_PAGE, frame, size);
	span->last = frame;
	if (!span__has(span, frame) || (frame - span->start) % 8)
		return object__read(walker, (int)number, size, frame);
	words = span__words(walker, number, frame);
	copy = (__u64 *)object__bytes(walker, (int)number);
	for (int i = 0; i < LARGEST_SPAN_FRAME / 8; i++)
		copy[i] = words[i];
	return true;
}
