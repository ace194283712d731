/* Reads kernel structs whose addresses are only numbers to the verifier. A fault reads as 0. */
#pragma once

#include "kernel/compat/walker_maps.h"

#ifdef WITHOUT_RDONLY_CAST

#define READS_ARE_CALLS true

INLINE __u64 kernel__word(__u64 address)
{
	__u64 word;

	bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}

#else

#define READS_ARE_CALLS false

/* The verifier turns it into a move, and guards the load that follows. libbpf 1.4 declares it too.
 */
/* NOLINTNEXTLINE(readability-redundant-declaration,readability-inconsistent-*) */
extern void *bpf_rdonly_cast(const void *address, __u32 type) __ksym;

/* We are relocated against types with other ids, so user/bpf/type_subset.c adds this to them. */
enum kernel_type_id {
	KERNEL_TYPE_ID_OF_WORDS = 1
};

INLINE __u64 kernel__word(__u64 address)
{
	/* Any type that begins with a word would do. */
	const struct timespec64 *words = bpf_rdonly_cast(
		(void *)address, bpf_core_enum_value(enum kernel_type_id, KERNEL_TYPE_ID_OF_WORDS));

	return words->tv_sec;
}

#endif

/*
 * pointer->field, for a kernel struct that was reached from a task. To the baseline's verifier,
 * such a pointer is only a number.
 */
#ifdef BASELINE
#define FIELD(pointer, field)                                                    \
	({                                                                       \
		const void *from_ = (const void *)&(pointer)->field;             \
		__u64 value_ = 0;                                                \
                                                                                 \
		bpf_probe_read_kernel(&value_, sizeof((pointer)->field), from_); \
		(__typeof__((pointer)->field))value_;                            \
	})
#define BIT_FIELD BPF_CORE_READ_BITFIELD_PROBED
#else
#define FIELD(pointer, field) ((pointer)->field)
#define BIT_FIELD BPF_CORE_READ_BITFIELD
#endif

/* At the size that this kernel gives the field. */
#define READ_FIELD(type, address, field)                                       \
	(kernel__word((__u64)(address) + bpf_core_field_offset(type, field)) & \
	 ~0ULL >> (64 - 8 * bpf_core_field_size(type, field)))

/*
 * 0 on a kernel that is built without the field. In a loop, test for it beforehand instead: the
 * compiler moves the field's offset out of the loop and its test, and the load then fails.
 */
#define READ_OPTIONAL(type, address, field) \
	(bpf_core_field_exists(type, field) ? READ_FIELD(type, address, field) : 0)
