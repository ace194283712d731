/*
 * The baseline object assumes nothing beyond Linux 5.10. It is compiled from the same source, with
 * BASELINE defined. To load there, BPF code keeps to these rules, which cost the other objects
 * nothing:
 *
 *   instead of                    write                                 see
 *   bpf_get_current_task_btf()    task__current()                       task.h
 *   bpf_task_pt_regs(task)        task__registers(task)                 task.h
 *   task->__state                 task__state(task)                     task.h
 *   task->mm->start_code          FIELD(FIELD(task, mm), start_code)    kernel_memory.h
 *   bpf_get_attach_cookie         probe__cookie                         cookies.h
 *   __sync_*                      counter__*, flag__*, bit__put         atomics.h
 *   bpf_loop                      DEFINE_LOOP                           loops.h
 *   a lookup in a WALKER_MAP      walkers__at                           walker_maps.h
 *
 * A VERIFIED_ONCE function is global: it is verified on its own, and not at each call. It takes
 * numbers, and pointers into one walker, which it must check for NULL: see walker_maps.h. One that
 * takes a pointer to anything else, such as the stack, is VERIFIED_ONCE_IF_ABLE.
 *
 * A hash map that a perf_event program uses must be preallocated: see fit_to_old_kernel in
 * user/bpf/programs.c.
 */
#pragma once

#ifdef BASELINE

#define IS_BASELINE true
#define WITHOUT_RDONLY_CAST
/* Weak, so that a caller passes even the arguments that are not used: the verifier checks them. */
#define VERIFIED_ONCE __attribute__((noinline, weak))
#define VERIFIED_ONCE_IF_ABLE static __attribute__((noinline, unused))
/* A loop takes a call frame more there, of the 8 that the verifier allows. */
#define APART_IF_ABLE static inline __attribute__((always_inline))
/* A chain of calls has 512 bytes of stack. This keeps a function's out of its caller's frame. */
#define APART_IN_BASELINE static __attribute__((noinline, unused))

#else

#define IS_BASELINE false
#define VERIFIED_ONCE __attribute__((noinline))
#define VERIFIED_ONCE_IF_ABLE __attribute__((noinline))
#define APART_IF_ABLE static __attribute__((noinline))
#define APART_IN_BASELINE INLINE

#endif

/* The baseline has no helper that reads another task's memory. */
#define WALKS_SLEEPERS (!IS_BASELINE && settings.walks_sleepers)
