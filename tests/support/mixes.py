"""What vendors' kernels lack, for EBPFPROF_DEV_WITHOUT. docs/kernels.md says how that is known."""

RHEL_9_4 = "maple-tree,vma-locks,multi-uprobes"
RHEL_9_2 = f"{RHEL_9_4},rdonly-cast,map-allocator,one-task-iterators"
UBUNTU_22_04 = f"{RHEL_9_2},sleepable-iterators,loop,switch-state"

MIXES = {
    "rhel-9.4": RHEL_9_4,
    "rhel-9.2": RHEL_9_2,
    "ubuntu-22.04": UBUNTU_22_04,
    "5.10": f"{UBUNTU_22_04},cookies,task-registers,memcg-accounting",
}
WALKS_SLEEPERS = {"rhel-9.4", "rhel-9.2"}
