/* The key and the names of a zend_function. */
#pragma once

#include "kernel/abi/php.h"
#include "kernel/runtimes/spans.h"

#define LONGEST_PHP_NAME 4096

/* Copies of objects. */
enum {
	PHP_FRAME_COPY,
	PHP_FUNCTION_COPY,
	PHP_OTHER_COPY
};

/* The last function that the walk has met. Its caller often has the same class or file. */
struct php_function {
	__u64 address, key;
	__u64 ops;
	__u64 class, class_digest;
	__u64 file, file_digest;
	__u32 op_count;
	__u8 type;
};

#define PHP_LAYOUT(walker) INTERPRETER_LAYOUT(walker, struct php_layout)
#define PHP_FUNCTION(walker) INTERPRETER_STATE(walker, struct php_function)
#define PHP_FUNCTION_FIELD(type, offset) OBJECT_FIELD(walker, PHP_FUNCTION_COPY, type, offset)

/* Sets interpreted.digest. A string's own hash covers its middle, but is weak and may be unset. */
VERIFIED_ONCE int php__digest(struct walker *walker, __u64 string)
{
	__u64 length, read;

	if (!walker)
		return 0;
	walker->interpreted.digest = 0;
	if (!string)
		return 0;
	read = object__read_with_data(walker, PHP_OTHER_COPY, string, PHP_STRING_DATA, USUAL_PATH) -
	       PHP_STRING_DATA;
	length = OBJECT_FIELD(walker, PHP_OTHER_COPY, __u64, PHP_STRING_LENGTH);
	if (likely(length <= read))
		return object__digest(walker, PHP_OTHER_COPY, PHP_STRING_DATA, length);
	if (length > 2 * DIGEST_CHUNK)
		walker->interpreted.digest =
			OBJECT_FIELD(walker, PHP_OTHER_COPY, __u64, PHP_STRING_HASH) ?: string;
	object__digest_ends(walker, string + PHP_STRING_DATA, length);
	return 0;
}

VERIFIED_ONCE int php__set_string(struct walker *walker, __u32 part, __u64 string, __u32 detail)
{
	__u64 length;

	if (!walker)
		return 0;
	length = string ? interpreter__word(walker, string + PHP_STRING_LENGTH) : 0;
	code__set_part(walker, part, string + PHP_STRING_DATA,
		       length < LONGEST_PHP_NAME ? length : LONGEST_PHP_NAME, detail);
	return 0;
}

INLINE __u64 php__class_name(struct walker *walker, __u64 class)
{
	return class ? interpreter__word(walker, class + PHP_CLASS_NAME) : 0;
}

/*
 * The key is made of the names themselves and of no address: without opcache all code dies with
 * its request, and each closure object has its own copy of its function.
 */
INLINE void php__find_key(struct walker *walker, __u64 file, __u32 first_line)
{
	struct php_function *function;
	__u64 name, class, key;

	function = PHP_FUNCTION(walker);
	name = PHP_FUNCTION_FIELD(__u64, PHP_FUNCTION_NAME);
	class = PHP_FUNCTION_FIELD(__u64, PHP_FUNCTION_CLASS);
	if (class != function->class) {
		php__digest(walker, php__class_name(walker, class));
		function->class = class;
		function->class_digest = walker->interpreted.digest;
	}
	if (file != function->file) {
		php__digest(walker, file);
		function->file = file;
		function->file_digest = walker->interpreted.digest;
	}
	php__digest(walker, name);
	key = key__mix(key__mix(key__begin(walker), first_line), walker->interpreted.digest);
	key = key__mix(key__mix(key, function->class_digest), function->file_digest) | 1ULL << 63;
	function->key = key;
	if (likely(code__is_described(walker, key)))
		return;
	php__set_string(walker, PHP_NAME, name, 0);
	php__set_string(walker, PHP_CLASS, php__class_name(walker, class), 0);
	php__set_string(walker, PHP_FILE, file, first_line);
	if (!walker->interpreted.faulted)
		code__describe(walker, key, PHP_PARTS);
}

/* Fills PHP_FUNCTION; the key is 0 for an internal function without a name. */
VERIFIED_ONCE int php__meet_function(struct walker *walker, __u64 address)
{
	const struct php_layout *layout;
	struct php_function *function;
	__u64 file = 0;
	__u32 first_line = 0;
	bool whole;

	if (!walker)
		return false;
	layout = PHP_LAYOUT(walker);
	function = PHP_FUNCTION(walker);
	/* An internal function is smaller, and may end with its mapping. */
	whole = object__read(walker, PHP_FUNCTION_COPY, layout->function_first_line + 4, address);
	if (unlikely(!whole)) {
		interpreter__excuse_faults(walker);
		object__read(walker, PHP_FUNCTION_COPY, PHP_FUNCTION_CLASS + 8, address);
	}
	function->address = address;
	function->type = PHP_FUNCTION_FIELD(__u8, PHP_FUNCTION_TYPE);
	function->key = function->op_count = 0;
	if (whole && (function->type == PHP_TYPE_USER || function->type == PHP_TYPE_EVAL)) {
		function->ops = PHP_FUNCTION_FIELD(__u64, layout->function_ops);
		function->op_count = PHP_FUNCTION_FIELD(__u32, layout->function_op_count);
		file = PHP_FUNCTION_FIELD(__u64, layout->function_file);
		first_line = PHP_FUNCTION_FIELD(__u32, layout->function_first_line);
	} else if (function->type != PHP_TYPE_INTERNAL) {
		return false;
	} else if (!PHP_FUNCTION_FIELD(__u64, PHP_FUNCTION_NAME)) {
		return true;
	}
	php__find_key(walker, file, first_line);
	return true;
}
