/* The key of a code object, which tells it from all code that has been at its address. */
#pragma once

#include "kernel/runtimes/python_state.h"

#define USUAL_PYTHON_LINES 320

/* In a str's state, from its kind on. */
#define PYTHON_COMPACT_ASCII 24

struct python_code {
	__u64 file, name, lines;
	__u32 first_line, version;
};

/* Its initializer, where `layout` is in scope. */
#define PYTHON_CODE_FIELDS(READ)                                                         \
	{                                                                                \
		READ(__u64, code_file), READ(__u64, code_name), READ(__u64, code_lines), \
			READ(__u32, code_first_line),                                    \
			layout->code_version ? READ(__u32, code_version) : 0             \
	}

/* Since 3.13 a frame of _Py_InitCleanup lies under a specialized call of __init__. */
INLINE bool python_code__is_hidden(const struct python_code *code)
{
	return code->name == code->file && !code->first_line;
}

/*
 * A str and a bytes object have their size in one place, and then their hash, which is -1 until
 * Python needs it. Names that are interned have one, and so have tables of lines that were compiled
 * in the process. It then stands for their contents.
 */
#define PYTHON_HASH(layout) ((layout)->bytes_size + 8)
#define PYTHON_NO_HASH (~0ULL)

INLINE bool python__is_other_text(const struct python_layout *layout, __u64 data, __u32 state)
{
	return data == layout->string_ascii_data &&
	       ~state >> layout->string_kind_bit % 32 & PYTHON_COMPACT_ASCII;
}

/* As python__digest, for a short object without a hash. Returns false if it leaves it to that. */
INLINE bool python__digest_in_place(struct walker *walker, __u64 object, __u64 data)
{
#if READS_DIRECTLY
	const struct python_layout *layout = PYTHON_LAYOUT(walker);
	__u64 view, size, end, digest;

	if (!WALKS_DIRECTLY || !walker->interpreted.direct.root || data > direct__room(object))
		return false;
	view = direct__find(walker, object);
	if (!view || kernel__word(view + PYTHON_HASH(layout)) != PYTHON_NO_HASH)
		return false;
	size = kernel__word(view + layout->bytes_size);
	end = size / 8 * 8;
	if (size > DIGEST_CHUNK || data + end + 8 > direct__room(object) ||
	    (data == layout->string_ascii_data &&
	     python__is_other_text(layout, data, kernel__word(view + layout->string_state))))
		return false;
	view += data;
	digest = digest__begin(walker->interpreted.digest, size, kernel__word(view + end));
	CLANG_LOOP("clang loop unroll(disable)")
	for (__u64 at = 0; at < DIGEST_CHUNK && at < end; at += 8)
		digest = key__mix(digest, kernel__word(view + at));
	walker->interpreted.digest = digest;
	return true;
#else
	return (void)walker, (void)object, (void)data, false;
#endif
}

/* Mixes a str or bytes object into interpreted.digest. */
VERIFIED_ONCE int python__digest(struct walker *walker, __u64 object, __u64 data, __u64 usual_size)
{
	const struct python_layout *layout;
	__u64 size, head, hash;
	__u32 state;

	if (!walker || python__digest_in_place(walker, object, data))
		return 0;
	layout = PYTHON_LAYOUT(walker);
	head = object__read_with_data(walker, PYTHON_STRING, object, data, usual_size);
	hash = OBJECT_FIELD(walker, PYTHON_STRING, __u64, PYTHON_HASH(layout));
	if (hash != PYTHON_NO_HASH) {
		walker->interpreted.digest = key__mix(walker->interpreted.digest, hash);
		return 0;
	}
	size = OBJECT_FIELD(walker, PYTHON_STRING, __u64, layout->bytes_size);
	state = OBJECT_FIELD(walker, PYTHON_STRING, __u32, layout->string_state);
	if (python__is_other_text(layout, data, state)) {
		size *= state >> layout->string_kind_bit % 32 & 7;
		data = layout->string_other_data;
	}
	if (size <= head && data + size <= head)
		object__digest(walker, PYTHON_STRING, data, size);
	else
		object__digest_all(walker, object + data, size);
	return 0;
}

/* Returns the digest with a str or bytes object mixed in. All such functions give the same. */
typedef __u64 python_digester(struct walker *walker, const struct python_layout *layout,
			      __u64 digest, __u64 object, bool is_text, __u64 usual_size);

INLINE __u64 python__digest_copy(struct walker *walker, const struct python_layout *layout,
				 __u64 digest, __u64 object, bool is_text, __u64 usual_size)
{
	walker->interpreted.digest = digest;
	python__digest(walker, object, is_text ? layout->string_ascii_data : layout->bytes_data,
		       usual_size);
	return walker->interpreted.digest;
}

/*
 * Each code object has a number since 3.12, and since 3.13 each interpreter counts by itself.
 * Only contents tell code apart before that, if numbers may be used again, or once all are 0.
 */
INLINE __u64 python_code__key(const struct python_code *code, struct walker *walker,
			      const struct python_layout *layout, __u64 address,
			      python_digester *digest)
{
	struct python_walk *walk = PYTHON_WALK(walker);
	__u64 key = key__mix(walk->first_key, (address << 16) + code->first_line);

	key = key__mix(key, code->name + (code->lines << 16));
	if (code->version)
		key = key__mix(key,
			       code->version + (walk->interpreter_id << 32) + (code->file << 16));
	if (code->version && !layout->may_restart)
		return key | 1ULL << 63;
	if (code->file != walk->file) {
		walk->file_digest =
			digest(walker, layout, code->file, code->file, true, USUAL_PATH);
		walk->file = code->file;
	}
	key = digest(walker, layout, key ^ walk->file_digest, code->name, true, USUAL_NAME);
	return digest(walker, layout, key, code->lines, false, USUAL_PYTHON_LINES) | 1ULL << 63;
}
