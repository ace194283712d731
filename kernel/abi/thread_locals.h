/* Where a thread has its block of a file's thread-local variables. */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

enum thread_locals_kind {
	THREAD_LOCALS_FIXED,  /* thread pointer + offset */
	THREAD_LOCALS_STATIC, /* thread pointer + offset + *slot */
	THREAD_LOCALS_MODULE, /* dtv[*slot] */
	/* As STATIC, unless *slot is a pointer, as after dlopen: then dtv[**slot]. */
	THREAD_LOCALS_DESCRIPTOR,
};

struct thread_locals {
	__u64 slot; /* the ELF address of a word that the loader fills */
	__s32 offset;
	__u16 words;      /* in the block */
	__s16 dtv_offset; /* dtv = *(thread pointer + dtv_offset) */
	__u8 dtv_entry_size;
	__u8 kind;
};
