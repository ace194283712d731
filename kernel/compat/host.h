/*
 * What kernel/walk/ needs to compile as ordinary C, for the judge and the sanitizers. Whoever
 * includes it defines these functions, and lays the kernel's structs out as vmlinux.h declares
 * them.
 */
#pragma once

#include <stddef.h>

#define SEC(name)
#define __ksym
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define __uint(name, value) int(*name)[value]
#define __type(name, type) void *name
#define __array(name, type) void *name[]
/* NOLINTEND(bugprone-macro-parentheses) */
#define barrier_var(variable) __asm__ volatile("" : "+r"(variable))

#define bpf_core_field_exists(type, field) true
#define bpf_core_field_offset(type, field) offsetof(type, field)
#define bpf_core_field_size(type, field) sizeof(__typeof__(((type *)0)->field))
#define bpf_core_type_size(type) sizeof(type)
#define bpf_core_enum_value(type, value) (value)

void *bpf_map_lookup_elem(void *map, const void *key);
long bpf_map_update_elem(void *map, const void *key, const void *value, __u64 flags);
long bpf_ringbuf_output(void *ring, void *data, __u64 size, __u64 flags);
void *bpf_ringbuf_reserve(void *ring, __u64 size, __u64 flags);
void bpf_ringbuf_submit(void *data, __u64 flags);
long bpf_probe_read_kernel(void *to, __u32 size, const void *from);
long bpf_probe_read_kernel_str(void *to, __u32 size, const void *from);
long bpf_probe_read_user(void *to, __u32 size, const void *from);
long bpf_copy_from_user_task(void *to, __u32 size, const void *from, struct task_struct *task,
			     __u64 flags);
long bpf_task_pt_regs(struct task_struct *task);
long bpf_loop(__u32 turns, void *turn, void *context, __u64 flags);
__u64 bpf_ktime_get_ns(void);

/* A site's frame does not tell where it was. */
void judge__note_pc(__u32 depth, __u64 pc);
