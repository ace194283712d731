/*
 * What an INTERPRETER defines, in a file of this folder:
 *
 *	VERIFIED_ONCE int NAME__step(struct walker *walker)
 *
 * It is called after the native walk, again and again, to go through the thread's own stack from
 * the innermost frame. Each call does a little: it adds at most one frame and one call's end (but
 * see interpreter__has_room_for_run), and reads fewer than 16 pages. It keeps what it likes in
 * INTERPRETER_STATE, which begins as zeros, and returns WALK_ON or interpreter__end(). The verifier
 * allows three levels of calls below it.
 *
 * A failed read ends the walk with a mark, and drops what that call has added, unless the call uses
 * interpreter__excuse_faults.
 *
 * For a sleeping thread a read may fail only because its page is not copied yet. That call is then
 * undone and made again, so what it writes outside the walker must be no more than a hint.
 */
#pragma once

#include "kernel/runtimes/direct_reads.h"
#include "kernel/walk/code_keys.h"
#include "kernel/walk/walk_course.h"

#define INTERPRETER_LAYOUT(walker, type) \
	((const type *)interpreters[(walker)->interpreted.header.slot].layout)
#define INTERPRETER_STATE(walker, type)                                                     \
	({                                                                                  \
		_Static_assert(sizeof(type) <= sizeof((walker)->interpreted.state), #type); \
		(type *)(walker)->interpreted.state;                                        \
	})

/* The native walk is over, so its window holds copies of objects, for one call. */
#define OBJECT_COPIES (WINDOW_SIZE / OBJECT_ROOM - 1)
#define SPARE_COPY OBJECT_COPIES /* this file's own */

#define USUAL_NAME 64
#define USUAL_PATH 128
#define DIGEST_CHUNK (OBJECT_ROOM - 16)
#define MOST_DIGESTED (16ULL * DIGEST_CHUNK)

INLINE int interpreter__end(struct walker *walker, enum reason reason)
{
	walker->interpreted.header.reason = reason;
	return WALK_DONE;
}

/* Where an ELF address of the interpreter's file is in this process. */
INLINE __u64 interpreter__address(const struct walker *walker, __u64 address)
{
	return walker->interpreted.bias + address;
}

INLINE __u8 *object__bytes(struct walker *walker, int copy)
{
	return (__u8 *)walker->stack.window + (__u64)copy * OBJECT_ROOM;
}

/* Copies less than OBJECT_ROOM bytes. A failure leaves zeros, and sets interpreted.faulted. */
INLINE bool object__read(struct walker *walker, int copy, __u64 size, __u64 address)
{
	bool read;

	if (likely(direct__copy(walker, copy, size, address)))
		return true;
	read = user__read_object(walker->stack.remote, object__bytes(walker, copy), size, address);
	walker->interpreted.faulted |= !read;
	return read;
}

/*
 * For the reads of this call so far. Each must have been a guess that is checked, or cost only a
 * name or a line, which is then shown as absent. Those are often in cold pages that swap may take.
 */
INLINE void interpreter__excuse_faults(struct walker *walker)
{
	walker->interpreted.faulted = false;
}

/* A field of a copy, at an offset that is a multiple of its size. */
#define OBJECT_FIELD(walker, copy, type, offset) \
	(*(const type *)(object__bytes(walker, copy) + ((offset) & (OBJECT_ROOM - sizeof(type)))))

/* Reads one word; 0 if it cannot. */
INLINE __u64 interpreter__word(struct walker *walker, __u64 address)
{
	object__read(walker, SPARE_COPY, 8, address);
	return OBJECT_FIELD(walker, SPARE_COPY, __u64, 0);
}

/*
 * Copies an object's head, and up to `usual_size` bytes after it unless they lie in the next page,
 * which may not be there. Returns the size of the copy.
 */
INLINE __u64 object__read_with_data(struct walker *walker, int copy, __u64 address, __u64 head,
				    __u64 usual_size)
{
	__u64 size = head + usual_size;

	size = (address + head - 1) % SMALLEST_PAGE + usual_size < SMALLEST_PAGE ? size : head;
	object__read(walker, copy, size, address);
	return size;
}

/* A digest takes the size, the word that has the bytes after the last whole one, and the rest. */
INLINE __u64 digest__begin(__u64 digest, __u64 size, __u64 last_word)
{
	return key__mix(key__mix(digest, size), last_word & ((1ULL << size % 8 * 8) - 1));
}

/* Mixes up to DIGEST_CHUNK bytes of a copy into interpreted.digest. The offset is aligned. */
VERIFIED_ONCE int object__digest(struct walker *walker, __u64 copy, __u64 offset, __u64 size)
{
	const __u64 *words;
	__u64 digest, count = size / 8 % (OBJECT_ROOM / 8);

	if (!walker)
		return 0;
	words = walker->stack.window + (copy * OBJECT_ROOM + offset) / 8 % (WINDOW_SIZE / 8);
	barrier_var(count);
	digest = digest__begin(walker->interpreted.digest, size, words[count]);
	barrier_var(count);
	CLANG_LOOP("clang loop unroll(disable)")
	for (__u64 i = 0; i < OBJECT_ROOM / 8 - 1 && i < count; i++)
		digest = key__mix(digest, words[i]);
	walker->interpreted.digest = digest;
	return 0;
}

/* The same for bytes in the process. */
INLINE void object__digest_bytes(struct walker *walker, __u64 address, __u64 size)
{
	object__read(walker, SPARE_COPY, size, address);
	object__digest(walker, SPARE_COPY, 0, size);
}

/* The same for the first and the last DIGEST_CHUNK of any number. */
INLINE void object__digest_ends(struct walker *walker, __u64 address, __u64 size)
{
	if (unlikely(size > DIGEST_CHUNK)) {
		walker->interpreted.digest = key__mix(walker->interpreted.digest, size);
		object__digest_bytes(walker, address + size - DIGEST_CHUNK, DIGEST_CHUNK);
		size = DIGEST_CHUNK;
	}
	object__digest_bytes(walker, address, size);
}

VERIFIED_ONCE int object__digest_chunk(struct walker *walker, __u64 address, __u64 size)
{
	if (walker)
		object__digest_bytes(walker, address, size);
	return 0;
}

/* The same for the first MOST_DIGESTED of any number. */
INLINE void object__digest_all(struct walker *walker, __u64 address, __u64 size)
{
	if (size > DIGEST_CHUNK)
		walker->interpreted.digest = key__mix(walker->interpreted.digest, size);
	CLANG_LOOP("clang loop unroll(disable)")
	for (__u64 at = 0; at < MOST_DIGESTED && at < size; at += DIGEST_CHUNK)
		object__digest_chunk(walker, address + at,
				     size - at < DIGEST_CHUNK ? size - at : DIGEST_CHUNK);
}

/* For code of which a part could not be read. It changes about once a second. */
INLINE __u32 code__brief_tag(const struct walker *walker, __u64 key)
{
	return code__tag(key) + 1 + (walker->record.time >> 30);
}

/* If not, call code__set_part for each of its parts, and then code__describe. */
INLINE bool code__is_described(const struct walker *walker, __u64 key)
{
	return likely(code__has_tag(key, code__tag(key))) ||
	       code__has_tag(key, code__brief_tag(walker, key));
}

/* With a size of 0, only the detail is sent. With an address of 0 too, it counts as unreadable. */
INLINE void code__set_part(struct walker *walker, __u32 part, __u64 address, __u64 size,
			   __u32 detail)
{
	if (part < CODE_PARTS)
		walker->interpreted.sending.parts[part] = (struct code_part_place){
			address, size <= MAX_CODE_PART_SIZE ? size : MAX_CODE_PART_SIZE + 1, detail
		};
}

/* The parts are sent before the next call of NAME__step. */
INLINE void code__describe(struct walker *walker, __u64 key, __u32 part_count)
{
	struct code_sending *sending = &walker->interpreted.sending;

	sending->key = key;
	sending->part_count = part_count;
	sending->part = sending->sequence = sending->sent = 0;
	sending->failed = false;
}

/* Where the words that this call adds go; NULL if the record has no room for two more. */
INLINE __u64 *interpreter__next_words(struct walker *walker)
{
	struct interpreted_walk *walk = &walker->interpreted;
	__u64 added = walk->added_words, most = settings.max_depth;

	barrier_var(added);
	if (added > WORDS_PER_STEP - 2 || walk->next_word + added + 2 > MAX_STACK_WORDS(most))
		return NULL;
	return walk->added + added;
}

/* Whether this call may go on to fill interpreted.added with frames, with no check for each. */
INLINE bool interpreter__has_room_for_run(const struct walker *walker)
{
	const struct interpreted_walk *walk = &walker->interpreted;
	__u64 most = settings.max_depth;

	return walk->depth + WORDS_PER_RUN / 2 <= most &&
	       walk->next_word + WORDS_PER_RUN <= MAX_STACK_WORDS(most);
}

/* These three return false if the stack is too deep. */
INLINE bool interpreter__add_frame(struct walker *walker, enum runtime_id runtime, __u64 key,
				   __u32 position)
{
	__u64 *words = interpreter__next_words(walker);

	if (unlikely(!words || walker->interpreted.depth >= settings.max_depth))
		return false;
	words[0] = TYPED_FRAME(runtime, 2, position);
	words[1] = key;
	walker->interpreted.added_words += 2;
	walker->interpreted.depth++;
	return true;
}

INLINE bool interpreter__add_end(struct walker *walker, __u64 end)
{
	__u64 *words = interpreter__next_words(walker);

	if (unlikely(!words))
		return false;
	words[0] = end;
	walker->interpreted.added_words++;
	return true;
}

INLINE bool interpreter__end_call(struct walker *walker, enum runtime_id runtime)
{
	return interpreter__add_end(walker, CALL_END(runtime));
}

/* For when the frames that were added turn out not to be the innermost. */
INLINE int interpreter__discard(struct walker *walker)
{
	walker->interpreted.next_word =
		walker->record.kernel_frames + walker->record.user_words + 1;
	walker->interpreted.added_words = 0;
	return interpreter__end(walker, REASON_MISSING_FRAMES);
}
