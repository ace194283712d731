/*
 * Finds the executor's globals. In a thread-safe (ZTS) build each thread has its own, in its entry
 * of TSRM. The thread-local variable _tsrm_ls_cache points to that entry, but is not exported: so
 * the file's few thread-local words are tried, and the right one is remembered for the process.
 */
#pragma once

#include "kernel/runtimes/php_function.h"
#include "kernel/runtimes/thread_locals.h"

#define PHP_HINTS 1024
#define PHP_HINT_WORD 0xffffULL

/* A pthread_t is the thread pointer on x86-64, and a little less on arm64. */
#ifdef UNWIND_LINK_REGISTER
#define MOST_BELOW_THREAD_POINTER 2560
#else
#define MOST_BELOW_THREAD_POINTER 0
#endif

/* Among a thread's local words. */
struct php_search {
	__u64 block;
	__u16 next, end;
};

/* A hash of a process and a file, with the number of _tsrm_ls_cache's word in its low bits. */
static __u64 php_hints[PHP_HINTS];

INLINE __u64 php__hint_tag(const struct walker *walker)
{
	return key__mix(key__begin(walker), interpreters[walker->interpreted.header.slot].serial) &
	       ~PHP_HINT_WORD;
}

INLINE __u64 *php__hint(__u64 tag)
{
	return &php_hints[(tag >> 32) % PHP_HINTS];
}

INLINE __u64 php__variable(struct walker *walker, const struct php_variable *variable)
{
	__u64 address = interpreter__address(walker, variable->address);

	return variable->is_slot ? interpreter__word(walker, address) : address;
}

/*
 * 0 unless `entry` is this thread's. An entry names its thread, and gives the globals' address in
 * two ways, which must agree: by their offset from it, and by their id in its storage.
 */
INLINE __u64 php__globals_of(struct walker *walker, const struct php_layout *layout, __u64 entry)
{
	__u64 thread, storage, globals;
	__u32 id;

	if (entry < SMALLEST_PAGE || entry % 8 ||
	    !object__read(walker, PHP_OTHER_COPY, PHP_ENTRY_THREAD + 8, entry))
		return 0;
	thread = OBJECT_FIELD(walker, PHP_OTHER_COPY, __u64, PHP_ENTRY_THREAD);
	storage = OBJECT_FIELD(walker, PHP_OTHER_COPY, __u64, PHP_ENTRY_STORAGE);
	if (walker->interpreted.thread_pointer - thread > MOST_BELOW_THREAD_POINTER)
		return 0;
	globals = entry + interpreter__word(walker, php__variable(walker, &layout->globals_offset));
	object__read(walker, PHP_OTHER_COPY, sizeof(id),
		     php__variable(walker, &layout->globals_id));
	id = OBJECT_FIELD(walker, PHP_OTHER_COPY, __u32, 0);
	if (!id || interpreter__word(walker, storage + 8ULL * (id - 1)) != globals)
		return 0;
	return walker->interpreted.faulted ? 0 : globals;
}

INLINE bool php__begin_search(struct walker *walker, struct php_search *search, __u64 tag)
{
	const struct thread_locals *locals = &PHP_LAYOUT(walker)->locals;
	__u64 word = *php__hint(tag) ^ tag;

	if (!walker->interpreted.thread_pointer)
		return false;
	search->block = thread_locals__block(locals, walker);
	if (walker->interpreted.faulted)
		return false;
	search->next = word < locals->words ? word : 0;
	search->end = word < locals->words ? word + 1 : locals->words;
	return true;
}

/* Tries one word. Returns the thread's globals, or 0: then next < end if it is worth going on. */
INLINE __u64 php__search_globals(struct walker *walker, struct php_search *search)
{
	__u64 tag = php__hint_tag(walker), word, globals;

	if (!search->end && !php__begin_search(walker, search, tag))
		return 0;
	word = search->next++;
	globals = php__globals_of(walker, PHP_LAYOUT(walker),
				  interpreter__word(walker, search->block + 8 * word));
	interpreter__excuse_faults(walker);
	/* All CPUs read the hint, so it is not written without need. */
	if (globals && *php__hint(tag) != (tag | word))
		*php__hint(tag) = tag | word;
	return globals;
}

_Static_assert(MOST_PHP_LOCAL_WORDS <= PHP_HINT_WORD, "a word's number fits a hint");
