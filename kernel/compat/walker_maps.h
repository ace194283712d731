/*
 * The maps of walkers, and how a global function gets a pointer into one.
 *
 * Before Linux 5.12 a global function takes only numbers. So in the baseline, all events' walkers
 * are in one array, and pass_by_address.awk rewrites each VERIFIED_ONCE function: the caller passes
 * addresses, and the function looks up the walker that they lie in.
 */
#pragma once

#include "kernel/maps.h"

struct walker;

#ifdef BASELINE

/* The first is that of `identify`. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u64));
} all_walkers SEC(".maps");

/* The number of an event's first walker. */
#define WALKER_MAP(name) const volatile __u32 name = 0

/* User space adds the room for frames. */
extern const volatile __u32 walker_size;

/* As `identify` found it. */
__u64 first_walker_address;

INLINE struct walker *walkers__at(const volatile void *walkers, __u32 number)
{
	number += *(const volatile __u32 *)walkers;
	return bpf_map_lookup_elem(&all_walkers, &number);
}

/* To the verifier, a negated pointer is a number. A privileged program may compute one. */
INLINE __u64 pointer__address(const void *pointer)
{
	__u64 address = (__u64)pointer;

	asm("%0 = -%0\n%0 = -%0" : "+r"(address));
	return address;
}

void pointer_is_not_in_a_walker(void) __attribute__((error("use VERIFIED_ONCE_IF_ABLE")));

/* The compiler knows the size of a variable, and not that of a map's value. */
INLINE __u64 argument__address(const void *pointer)
{
	if (__builtin_object_size(pointer, 0) + 1 > 1)
		pointer_is_not_in_a_walker();
	return pointer__address(pointer);
}

INLINE struct walker *walker__around(__u64 address)
{
	__u64 offset = address - first_walker_address;
	__u32 number = (__u32)offset / walker_size;

	return offset >> 32 ? NULL : bpf_map_lookup_elem(&all_walkers, &number);
}

/* NULL unless so many bytes at the address are in the walker. */
INLINE void *walker__part(struct walker *walker, __u64 address, __u64 size)
{
	__u64 offset = address - pointer__address(walker);
	char *part;

	barrier_var(offset);
	if (!walker || offset > walker_size - size)
		return NULL;
	part = (char *)walker + offset;
	barrier_var(part);
	return part;
}

#else

#define WALKER_MAP(name)                                   \
	struct {                                           \
		__uint(type, BPF_MAP_TYPE_ARRAY);          \
		__uint(max_entries, 1);                    \
		__uint(key_size, sizeof(__u32));           \
		__uint(value_size, sizeof(struct walker)); \
	} name SEC(".maps")

INLINE struct walker *walkers__at(const volatile void *walkers, __u32 number)
{
	return bpf_map_lookup_elem((void *)walkers, &number);
}

#endif
