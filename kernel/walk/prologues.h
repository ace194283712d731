/*
 * Searches generated x86-64 code for the prologue of the function that has a pc: the nearest one
 * before it. Code is read a window at a time, into walker->code.
 */
#pragma once

#include "kernel/walk/frameless.h"
#include "kernel/walk/walk_course.h"
#include "unwind_tables/arch/jit_prologue_x86_64.h"

#define PROLOGUE_WINDOW 32
#define PROLOGUE_WINDOWS 32 /* to a block: the verifier follows each turn of a loop */
#define PROLOGUE_BLOCK (PROLOGUE_WINDOW * PROLOGUE_WINDOWS)
#define PROLOGUE_BLOCKS 32
/* All the pages that one step reads of a sleeping task must fit in REMOTE_PAGES. */
#define PROLOGUE_REMOTE_BLOCKS 8
/* Bytes can look like a prologue by chance; so many are passed over. */
#define PROLOGUE_TRIES 4

/* Searches return how far before the pc the site is, or this. */
#define PROLOGUE_NOT_FOUND (1 << 20)

/* What was read of a sleeping task is not to be remembered if a page was missing. */
INLINE bool walk__lacks_page(const struct walker *walker)
{
	return WALKS_SLEEPERS && walker->stack.remote && remote_memory.missed;
}

INLINE bool prologue__is_in_reach(const struct walker *walker, __u32 block)
{
	return !walker->stack.remote || (block < PROLOGUE_REMOTE_BLOCKS && !remote_memory.missed);
}

/* Three functions, since the BPF stack has no room for one that does it all. */
VERIFIED_ONCE int prologue__landmark(const struct jit_code *code, __u64 site)
{
	int offset = site % PROLOGUE_WINDOW;

	return code ? jit_code__landmark(jit_code__word(code, offset - 8),
					 jit_code__word(code, offset), site)
		    : JIT_NO_PROLOGUE;
}

VERIFIED_ONCE int prologue__measure(struct prologue_search *search, const struct jit_code *code,
				    __u64 site)
{
	if (!search || !code)
		return -1;
	return jit_prologue__measure(&search->prologue, code, site % PROLOGUE_WINDOW, site,
				     search->pc - site);
}

VERIFIED_ONCE int prologue__judge(struct prologue_search *search, const struct jit_code *code,
				  __u64 site, int size)
{
	if (!search || !code || size < 0)
		return JIT_NO_PROLOGUE;
	return jit_prologue__judge(&search->prologue, code, site % PROLOGUE_WINDOW, size & 7,
				   search->pc - site);
}

/* Reads what is at a site of the current window. Returns its kind. */
INLINE enum jit_prologue_kind prologue__read(struct prologue_search *search,
					     const struct jit_code *code, __u64 site)
{
	int kind = prologue__landmark(code, site);

	search->prologue.slots = 0;
	if (!kind)
		kind = prologue__judge(search, code, site, prologue__measure(search, code, site));
	search->kind = kind;
	search->site = site;
	return kind;
}

INLINE enum jit_prologue_kind prologue__read_at(struct walker *walker,
						struct prologue_search *search, __u64 site)
{
	walk__read_code(&walker->code, site - site % PROLOGUE_WINDOW, walker->stack.remote);
	return prologue__read(search, &walker->code, site);
}

VERIFIED_ONCE int prologue__search_code(struct prologue_search *search, const struct jit_code *code,
					__u64 window)
{
	__u32 last;

	if (!search || !code)
		return PROLOGUE_NOT_FOUND;
	last = jit_code__word(code, PROLOGUE_WINDOW - 1);
	for (int at = PROLOGUE_WINDOW - 1; at >= 0; at--) {
		last = last << 8 | code->bytes[JIT_CODE_BEFORE + at - 1];
		if (jit_code__may_be_site(last) && window + at < search->limit &&
		    prologue__read(search, code, window + at))
			return (int)(search->pc - window - at);
	}
	return PROLOGUE_NOT_FOUND;
}

INLINE int prologue__search_window(struct walker *walker, struct prologue_search *search,
				   __u64 window)
{
	walk__read_code(&walker->code, window, walker->stack.remote);
	return prologue__search_code(search, &walker->code, window);
}

/* Goes back from the window at `window`. */
VERIFIED_ONCE int prologue__search_block(struct walker *walker, struct prologue_search *search,
					 __u64 window)
{
	int found = PROLOGUE_NOT_FOUND;

	if (!walker || !search)
		return found;
	for (int i = 0; i < PROLOGUE_WINDOWS && found == PROLOGUE_NOT_FOUND; i++) {
		if (window < search->start)
			break;
		found = prologue__search_window(walker, search, window);
		window -= PROLOGUE_WINDOW;
	}
	return found;
}

enum epilogue_answer {
	EPILOGUE_NOT_YET,
	EPILOGUE_FOUND,
	EPILOGUE_ABSENT,
};

VERIFIED_ONCE int epilogue__test(const struct prologue_search *search, __u64 next)
{
	if (!search || jit_code__ends_frameless_code(next))
		return EPILOGUE_ABSENT;
	return jit_prologue__is_undone_by(&search->prologue, next) ? EPILOGUE_FOUND
								   : EPILOGUE_NOT_YET;
}

VERIFIED_ONCE int epilogue__search_code(const struct prologue_search *search,
					const struct jit_code *code)
{
	int answer = EPILOGUE_NOT_YET;
	__u64 next;

	if (!code)
		return EPILOGUE_ABSENT;
	next = jit_code__word(code, 0);
	for (int at = 0; at < PROLOGUE_WINDOW && !answer; at++) {
		answer = epilogue__test(search, next);
		next = next >> 8 | (__u64)code->bytes[JIT_CODE_BEFORE + at + 8] << 56;
	}
	return answer;
}

VERIFIED_ONCE int epilogue__search_block(struct walker *walker,
					 const struct prologue_search *search, __u64 window)
{
	int answer = EPILOGUE_NOT_YET;

	if (!walker || !search)
		return EPILOGUE_ABSENT;
	for (int i = 0; i < PROLOGUE_WINDOWS && !answer; i++, window += PROLOGUE_WINDOW) {
		if (window >= search->end)
			return EPILOGUE_ABSENT;
		walk__read_code(&walker->code, window, walker->stack.remote);
		answer = epilogue__search_code(search, &walker->code);
	}
	return answer;
}

/* Whether what was last read, at that site, is a prologue. One without a frame pointer is believed
 * only if its epilogue follows. */
VERIFIED_ONCE int prologue__is_real(struct walker *walker, const struct prologue_search *search,
				    __u64 site)
{
	int answer = EPILOGUE_NOT_YET;

	if (!walker || !search)
		return false;
	if (search->kind != JIT_FRAMELESS)
		return true;
	for (__u64 i = 0; i < PROLOGUE_BLOCKS && !answer && prologue__is_in_reach(walker, i); i++)
		answer = epilogue__search_block(walker, search, site + i * PROLOGUE_BLOCK);
	return answer == EPILOGUE_FOUND;
}

/* The last site below search->limit. */
VERIFIED_ONCE int prologue__search_back(struct walker *walker, struct prologue_search *search)
{
	int found = PROLOGUE_NOT_FOUND;
	__u64 window;

	if (!walker || !search)
		return found;
	window = (search->limit - 1) & -PROLOGUE_WINDOW;
	for (__u64 i = 0; i < PROLOGUE_BLOCKS && prologue__is_in_reach(walker, i); i++) {
		found = prologue__search_block(walker, search, window - i * PROLOGUE_BLOCK);
		if (found != PROLOGUE_NOT_FOUND)
			break;
	}
	return found;
}

/* Inlined, like its callers, since the searches take all the call depth that BPF allows. */
INLINE int prologue__search_before(struct walker *walker, struct prologue_search *search)
{
	for (int i = 0; i < PROLOGUE_TRIES; i++) {
		int found = prologue__search_back(walker, search);

		search->limit = search->pc - found;
		if (found == PROLOGUE_NOT_FOUND || prologue__is_real(walker, search, search->limit))
			return found;
	}
	return PROLOGUE_NOT_FOUND;
}

INLINE __u64 prologue__own_window(const struct prologue_search *search)
{
	return (search->pc - 1) & -PROLOGUE_WINDOW;
}

/*
 * The rule cache remembers how far before a window the last prologue is, and not what it says: a
 * JIT may put other code at the same address.
 */
INLINE __u64 prologue__cache_key(const struct walker *walker, const struct prologue_search *search)
{
	return ~walk__cache_key(walker, FRAME_GENERATED + prologue__own_window(search));
}

/* Returns whether the answer was known. */
VERIFIED_ONCE int prologue__recall(struct walker *walker, struct prologue_search *search)
{
	__u32 back;

	if (!walker || !search)
		return false;
	back = rule_cache__find(&walker->rules, prologue__cache_key(walker, search));
	search->kind = JIT_NO_PROLOGUE;
	return back == PROLOGUE_NOT_FOUND ||
	       (back && prologue__read_at(walker, search, prologue__own_window(search) - back));
}

VERIFIED_ONCE int prologue__remember(struct walker *walker, struct prologue_search *search,
				     __u32 found)
{
	if (!walker || !search)
		return 0;
	if (found == PROLOGUE_NOT_FOUND)
		search->kind = JIT_NO_PROLOGUE;
	else
		found -= search->pc - prologue__own_window(search);
	if (!walk__lacks_page(walker))
		rule_cache__add(&walker->rules, prologue__cache_key(walker, search),
				found & PACKED_MASK);
	return 0;
}

/* Sets search->kind and search->prologue. */
INLINE void prologue__find(struct walker *walker, struct prologue_search *search)
{
	int found;

	search->limit = search->pc;
	found = prologue__search_window(walker, search, prologue__own_window(search));
	if ((found != PROLOGUE_NOT_FOUND &&
	     prologue__is_real(walker, search, search->pc - found)) ||
	    prologue__recall(walker, search))
		return;
	search->limit = prologue__own_window(search);
	prologue__remember(walker, search, prologue__search_before(walker, search));
}
