/*
 * Reads Ruby's strings, arrays and classes, and makes parts of code of them.
 *
 * BPF limits the depth of calls, so a global function of this file calls no other one of it.
 */
#pragma once

#include "kernel/abi/ruby.h"
#include "kernel/runtimes/spans.h"

#define LONGEST_RUBY_NAME 4096

/* Every object takes at least this, and begins with its flags. */
#define RUBY_SLOT_SIZE 40
#define RUBY_TYPE_MASK 0x1f
#define RUBY_T_CLASS 0x02
#define RUBY_T_MODULE 0x03
#define RUBY_T_STRING 0x05
#define RUBY_T_ARRAY 0x07

/* The VM's own objects have the type T_IMEMO, and a second one. */
#define RUBY_IMEMO_MASK 0xf01f
#define RUBY_IMEMO_SVAR 0x201a
#define RUBY_IMEMO_METHOD 0x601a
#define RUBY_IMEMO_ISEQ 0x701a
#define RUBY_SVAR_METHOD 8

#define RUBY_STRING_IS_APART (1 << 13)
#define RUBY_STRING_LENGTH(flags) ((flags) >> 14 & 0x1f)
#define RUBY_ARRAY_IS_EMBEDDED (1 << 13)
#define RUBY_ARRAY_EMBEDDED 16
#define RUBY_ARRAY_POINTER 32
#define RUBY_CLASS_IS_SINGLETON (1 << 13)

/* Copies of objects. */
enum {
	RUBY_RECORD,
	RUBY_OBJECT
};

#define RUBY_LAYOUT(walker) INTERPRETER_LAYOUT(walker, struct ruby_layout)
#define RUBY_OBJECT_WORD(offset) OBJECT_FIELD(walker, RUBY_OBJECT, __u64, offset)
#define RUBY_RECORD_FIELD(type, field) OBJECT_FIELD(walker, RUBY_RECORD, type, layout->field)

/* Copies the start of an object, and returns the low half of its flags; 0 if it cannot. */
VERIFIED_ONCE int ruby__read_object(struct walker *walker, __u64 object)
{
	if (!walker)
		return 0;
	object__read(walker, RUBY_OBJECT, RUBY_SLOT_SIZE, object);
	return (int)RUBY_OBJECT_WORD(0);
}

/* Leaves a word in interpreted.digest. */
VERIFIED_ONCE int ruby__read_word(struct walker *walker, __u64 address)
{
	if (walker)
		walker->interpreted.digest = interpreter__word(walker, address);
	return 0;
}

/* It overwrites interpreted.digest. */
INLINE __u64 ruby__word(struct walker *walker, __u64 address)
{
	ruby__read_word(walker, address);
	return walker->interpreted.digest;
}

/* Of the array that was just read. */
INLINE __u64 ruby__element(struct walker *walker, __u64 array, __u64 index)
{
	__u64 first = RUBY_OBJECT_WORD(0) & RUBY_ARRAY_IS_EMBEDDED
			      ? array + RUBY_ARRAY_EMBEDDED
			      : RUBY_OBJECT_WORD(RUBY_ARRAY_POINTER);

	return ruby__word(walker, first + 8 * index);
}

/*
 * Makes a string a part of code, and leaves a hash of that in interpreted.digest. Returns false if
 * it is no string, as while the collector moves it.
 */
VERIFIED_ONCE int ruby__set_string(struct walker *walker, __u32 part, __u64 string, __u32 detail)
{
	const struct ruby_layout *layout;
	__u64 address, length, read;
	bool faulted;
	__u32 flags;

	if (!walker)
		return false;
	layout = RUBY_LAYOUT(walker);
	read = object__read_with_data(walker, RUBY_OBJECT, string, RUBY_SLOT_SIZE, USUAL_NAME);
	flags = RUBY_OBJECT_WORD(0);
	if ((flags & RUBY_TYPE_MASK) != RUBY_T_STRING)
		return false;
	length = RUBY_OBJECT_WORD(layout->string_length);
	address = string + layout->string_embedded;
	if (flags & RUBY_STRING_IS_APART)
		address = RUBY_OBJECT_WORD(layout->string_pointer);
	else if (layout->string_embedded == layout->string_length)
		length = RUBY_STRING_LENGTH(flags);
	length = length < LONGEST_RUBY_NAME ? length : LONGEST_RUBY_NAME;
	code__set_part(walker, part, address, length, detail);
	walker->interpreted.digest = key__mix(address, detail);
	if (!(flags & RUBY_STRING_IS_APART) && layout->string_embedded + length <= read) {
		object__digest(walker, RUBY_OBJECT, layout->string_embedded, length);
		return true;
	}
	/*
	 * Bytes that cannot be read cost only a name: a fork lacks the pages of Ruby's own file,
	 * which has some labels, until it touches them.
	 */
	faulted = walker->interpreted.faulted;
	object__digest_ends(walker, address, length);
	walker->interpreted.faulted = faulted;
	return true;
}

/* A path is a string, or an array of it and the real path. */
INLINE bool ruby__set_path(struct walker *walker, __u64 path)
{
	if ((ruby__read_object(walker, path) & RUBY_TYPE_MASK) == RUBY_T_ARRAY)
		path = ruby__element(walker, path, 0);
	return ruby__set_string(walker, RUBY_PATH, path, 0);
}

/* As in Ruby's backtraces, only a class or module with a permanent name counts. It may be 0. */
INLINE bool ruby__set_owner(struct walker *walker, const struct ruby_layout *layout, __u64 owner)
{
	__u32 flags = owner ? ruby__read_object(walker, owner) : 0, separator = '#';

	if ((flags & (RUBY_TYPE_MASK | RUBY_CLASS_IS_SINGLETON)) ==
	    (RUBY_T_CLASS | RUBY_CLASS_IS_SINGLETON)) {
		separator = '.';
		owner = ruby__word(walker, owner + layout->class_attached);
		flags = ruby__read_object(walker, owner);
	}
	if ((flags & RUBY_TYPE_MASK) - RUBY_T_CLASS <= RUBY_T_MODULE - RUBY_T_CLASS &&
	    object__read(walker, RUBY_OBJECT, layout->class_path + 8, owner) &&
	    (OBJECT_FIELD(walker, RUBY_OBJECT, __u8, layout->class_is_permanent) & 1))
		return ruby__set_string(walker, RUBY_OWNER, RUBY_OBJECT_WORD(layout->class_path),
					separator);
	code__set_part(walker, RUBY_OWNER, 1, 0, 0);
	walker->interpreted.digest = 0;
	return true;
}

/* An operator's ID is its serial number. The table is an array of arrays of names and symbols. */
#define RUBY_OPERATOR_IDS 0x100
#define RUBY_ID_SCOPE_BITS 4
#define RUBY_IDS_PER_ARRAY 512

INLINE bool ruby__set_name_of_id(struct walker *walker, __u64 id)
{
	__u64 serial = id < RUBY_OPERATOR_IDS ? id : id >> RUBY_ID_SCOPE_BITS, array;

	array = ruby__word(walker, interpreter__address(walker, RUBY_LAYOUT(walker)->names));
	if ((ruby__read_object(walker, array) & RUBY_TYPE_MASK) != RUBY_T_ARRAY)
		return false;
	array = ruby__element(walker, array, serial / RUBY_IDS_PER_ARRAY);
	if ((ruby__read_object(walker, array) & RUBY_TYPE_MASK) != RUBY_T_ARRAY)
		return false;
	return ruby__set_string(walker, RUBY_LABEL,
				ruby__element(walker, array, serial % RUBY_IDS_PER_ARRAY * 2),
				RUBY_IS_C_FUNCTION);
}
