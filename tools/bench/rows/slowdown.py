"""How much slower a target runs at 99 Hz.

Whole runs differ by more than that. So the profiler's clock events are switched off and on
around short pieces of the same work, and neighbouring pieces are compared.
"""

import ctypes
import fcntl
import os
import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from ..figures import Figure, Row
from ..processes import Process, ask, started
from ..samplers import profiler, stop_profiler
from ..setting import PROGRAMS, BenchError, Setting

FREQUENCY = 99
DEPTH = 30
ROUNDS = 40
PAIRS = 40
SYS_PIDFD_GETFD = 438
PERF_EVENT_IOC_ENABLE, PERF_EVENT_IOC_DISABLE = 0x2400, 0x2401


def _borrow_events(process: Process, cleanup: ExitStack) -> list[int]:
    pidfd = os.pidfd_open(process.pid)
    cleanup.callback(os.close, pidfd)
    events = []
    for path in Path(f"/proc/{process.pid}/fd").iterdir():
        if os.path.realpath(path).endswith("[perf_event]"):
            events.append(ctypes.CDLL(None).syscall(SYS_PIDFD_GETFD, pidfd, int(path.name), 0))
            if events[-1] < 0:
                raise BenchError(
                    "cannot copy the profiler's descriptors: that needs CAP_SYS_PTRACE"
                )
            cleanup.callback(os.close, events[-1])
    return events


def _seconds(target: Process, events: list[int], sampled: bool) -> float:
    for event in events:
        fcntl.ioctl(event, PERF_EVENT_IOC_ENABLE if sampled else PERF_EVENT_IOC_DISABLE)
    start = time.perf_counter()
    ask(target)
    return time.perf_counter() - start


def _percent(setting: Setting, target: Process) -> float:
    output = setting.scratch / "stacks.folded"
    with profiler(setting, "-F", FREQUENCY, "-p", target.pid, "-o", output) as process:
        with ExitStack() as cleanup:
            events = _borrow_events(process, cleanup)
            on, off = Setting(setting.scratch, PAIRS).alternate(
                lambda: _seconds(target, events, True), lambda: _seconds(target, events, False)
            )
        samples = stop_profiler(setting, process)["samples"]
    if not 0 < samples < 1.2 * FREQUENCY * sum(on):
        raise BenchError(f"{samples} samples in {sum(on):.1f} s: the events were not switched")
    return 100 * (statistics.median(a / b for a, b in zip(on, off, strict=True)) - 1)


def measure(setting: Setting) -> Iterator[Row]:
    with started(PROGRAMS / "depth", DEPTH, 0, ROUNDS) as target:
        (percents,) = setting.alternate(lambda: _percent(setting, target))
    what = f"the target's own slowdown at {FREQUENCY} Hz, depth {DEPTH}"
    yield Row(what, Figure(percents, "%"), limit=0.5)
