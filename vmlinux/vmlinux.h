/*
 * The kernel types that we read. Only the names and kinds of fields matter: libbpf finds their
 * places in the running kernel's BTF. A name that ends in ___something is another spelling that
 * some kernels have. Read what depends on the kernel's configuration with READ_OPTIONAL: all of
 * uprobes and cgroups, `on_cpu`, and the way to the run queue.
 */
#pragma once

#include "vmlinux/abi.h"

#define PF_IO_WORKER 0x00000010
#define PF_FORKNOEXEC 0x00000040
#define PF_USER_WORKER 0x00004000
#define PF_KTHREAD 0x00200000

#define VM_WRITE 0x00000002
#define VM_EXEC 0x00000004
#define VM_MAYSHARE 0x00000080
#define VM_USERFAULTFD (0x00000200 | 1ULL << 41) /* for missing pages, and minor faults */
#define VM_PFNMAP 0x00000400
#define VM_IO 0x00004000
#define VM_HUGETLB 0x00400000
#define VM_HUGEPAGE 0x20000000
#define VM_NOHUGEPAGE 0x40000000

#define TASK_INTERRUPTIBLE 0x0001
#define TASK_UNINTERRUPTIBLE 0x0002
#define TASK_DEAD 0x0080
#define TASK_NOLOAD 0x0400

enum maple_type {
	maple_leaf_64 = 1,
	maple_range_64 = 2,
	maple_arange_64 = 3,
};

#ifdef __bpf__
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
#endif

struct maple_tree {
	void *ma_root;
};

struct maple_range_64 {
	void *parent;
	unsigned long pivot[15];
	void *slot[16];
};

struct maple_arange_64 {
	void *parent;
	unsigned long pivot[9];
	void *slot[10];
};

struct timespec64 {
	__s64 tv_sec;
	long tv_nsec;
};

struct super_block {
	__u32 s_dev;
	unsigned long s_magic;
};

struct inode {
	struct super_block *i_sb;
	unsigned long i_ino;
	__s64 i_size;
	__s64 i_mtime_sec;
	__u32 i_mtime_nsec;
	__u32 i_generation;
};

struct inode___6_1 {
	struct timespec64 i_mtime;
};

struct inode___6_7 {
	struct timespec64 __i_mtime;
};

struct qstr {
	const unsigned char *name;
};

struct dentry {
	struct qstr d_name;
};

struct path {
	struct dentry *dentry;
};

struct xarray {
	void *xa_head;
};

struct xa_node {
	unsigned char shift;
	void *slots[64];
};

struct address_space {
	struct xarray i_pages;
};

struct file {
	struct path f_path;
	struct address_space *f_mapping;
	struct inode *f_inode;
};

struct vm_area_struct {
	unsigned long vm_start, vm_end;
	struct mm_struct *vm_mm;
	unsigned long vm_flags;
	unsigned long vm_pgoff;
	struct file *vm_file;
	unsigned int vm_lock_seq; /* since Linux 6.4 */
};

typedef struct {
	void *vdso;
} mm_context_t;

struct rb_node {
	struct rb_node *rb_right, *rb_left;
};

struct rb_root {
	struct rb_node *rb_node;
};

/* Until Linux 6.0, mappings are in a red-black tree and in a sorted list. */
struct vm_area_struct___5_10 {
	struct vm_area_struct *vm_next, *vm_prev;
	struct rb_node vm_rb;
};

struct mm_struct___5_10 {
	struct vm_area_struct *mmap;
	struct rb_root mm_rb;
};

struct xol_area {
	unsigned long vaddr;
};

struct uprobes_state {
	struct xol_area *xol_area;
};

typedef struct {
	int counter;
} atomic_t;

typedef struct {
	__s64 counter;
} atomic64_t;

struct percpu_counter {
	__s64 count;
};

struct mm_rss_stat {
	atomic64_t count[4];
};

struct mm_struct___6_1 {
	struct mm_rss_stat rss_stat;
};

struct vm_unmapped_area_info {
	unsigned long length, start_gap;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct perf_event_attr {
	__u64 config;
};

struct perf_event {
	struct perf_event_attr attr;
};

struct bpf_perf_event_data_kern {
	struct perf_event *event;
};

struct mm_struct {
	void *pgd;
	unsigned long task_size;
	unsigned long locked_vm;
	atomic_t mm_users;
	struct percpu_counter rss_stat[4];
	atomic64_t hugetlb_usage;
	struct maple_tree mm_mt;
	unsigned long start_code, end_code, start_data, start_stack;
	struct file *exe_file;
	mm_context_t context;
	struct uprobes_state uprobes_state;
};

/* Since Linux 6.4 this changes whenever the mappings may have. */
struct mm_struct___6_4 {
	int mm_lock_seq;
};

typedef struct seqcount {
	unsigned int sequence;
} seqcount_t;

struct mm_struct___6_13 {
	seqcount_t mm_lock_seq;
};

struct return_instance {
	unsigned long stack;
	unsigned long orig_ret_vaddr;
	bool chained;
	struct return_instance *next;
};

struct uprobe_task {
	unsigned long vaddr;
	struct return_instance *return_instances;
};

struct trace_uprobe {
	char *filename;
};

struct uprobe_dispatch_data {
	struct trace_uprobe *tu;
};

struct list_head {
	struct list_head *next;
};

struct hlist_head {
	struct hlist_node *first;
};

struct hlist_node {
	struct hlist_node *next;
};

struct idr {
	struct xarray idr_rt;
};

struct pid_namespace {
	struct idr idr;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct hlist_head tasks[4];
	struct upid numbers[1];
};

struct kernfs_node {
	const char *name;
	__u64 id;
};

struct cgroup_subsys {
	const char *legacy_name;
};

struct cgroup_subsys_state {
	struct cgroup_subsys *ss;
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	int level;
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
	struct cgroup *dfl_cgrp;
};

struct thread_struct {
	unsigned long fsbase; /* x86-64 */
	struct {
		unsigned long tp_value;
	} uw; /* arm64 */
};

struct rq {
	struct task_struct *curr;
	__u64 clock;
};

struct cfs_rq {
	struct rq *rq;
};

struct sched_entity {
	__u64 sum_exec_runtime;
	struct cfs_rq *cfs_rq;
};

/* x86-64, from Linux 6.2 to 6.14. */
struct pcpu_hot {
	int preempt_count;
};

struct thread_info {
	__u64 preempt_count; /* arm64 */
};

struct task_struct {
	struct thread_info thread_info;
	struct sched_entity se;
	int softirq_disable_cnt;
	unsigned int __state;
	void *stack;
	unsigned int flags;
	int on_cpu;
	struct mm_struct *mm;
	unsigned int in_execve : 1;
	unsigned int in_iowait : 1;
	int pid, tgid;
	unsigned long nvcsw, nivcsw;
	struct task_struct *real_parent, *group_leader;
	struct pid *thread_pid;
	struct hlist_node pid_links[4];
	struct list_head thread_node;
	__u64 start_boottime;
	__u64 self_exec_id;
	char comm[16];
	struct css_set *cgroups;
	struct files_struct *files;
	struct completion *vfork_done;
	int pagefault_disabled;
	struct uprobe_task *utask;
	struct thread_struct thread;
};

/* Until Linux 5.13. */
struct task_struct___5_10 {
	long state;
};

/* Only its size is used: see struct registers. */
struct pt_regs {
	unsigned long sp;
};

/* Before this field, in Linux 6.4, the bit of PF_USER_WORKER had other meanings. */
struct kernel_clone_args {
	__u32 user_worker : 1;
};

struct seq_file {
	unsigned long count;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#ifdef __bpf__
#pragma clang attribute pop
#endif
