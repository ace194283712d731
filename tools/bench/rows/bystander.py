"""Kernel time for a sample of a task that is not a target, beside an empty program."""

import contextlib
import time
from collections.abc import Iterator

from ..figures import Figure, Row
from ..kernel import Programs
from ..processes import running, started
from ..samplers import WINDOW_SECONDS, Attach, baseline, ours
from ..setting import PROGRAMS, Setting


def _nanoseconds(attach: Attach, pid: int) -> float:
    with attach(pid) as sampler, contextlib.closing(Programs(sampler.process)) as bpf:
        start = bpf.runs()
        time.sleep(WINDOW_SECONDS)
        window = bpf.runs() - start
        sampler.finish()
    return window.nanoseconds / window.count


def measure(setting: Setting) -> Iterator[Row]:
    with running("sleep", "1h") as target, started(PROGRAMS / "depth", 30):
        mine, empty = setting.alternate(
            lambda: _nanoseconds(ours(setting), target.pid),
            lambda: _nanoseconds(baseline("empty"), target.pid),
        )
    what = "a sample of a task that is not a target"
    yield Row(what, Figure(mine, "ns"), Figure(empty, "ns"), "an empty program", 2)
