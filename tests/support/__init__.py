"""What the end-to-end tests share: building workloads, running ebpfprof, reading its output."""

from .folded import Stack, Stacks, parse_folded
from .paths import BUILD, CHECKOUT, EBPFPROF, WORKLOADS, runtime
from .processes import Process
from .profiler import Profiler, Run, ebpfprof, profile
from .workloads import build

__all__ = [
    "BUILD",
    "CHECKOUT",
    "EBPFPROF",
    "WORKLOADS",
    "Process",
    "Profiler",
    "Run",
    "Stack",
    "Stacks",
    "build",
    "ebpfprof",
    "parse_folded",
    "profile",
    "runtime",
]
