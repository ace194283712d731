"""`top` with its defaults on the whole system, while every CPU is busy."""

import contextlib
import itertools
import os
import pty
import re
import select
import subprocess
import termios
import time
from collections.abc import Iterator

from ..figures import Figure, Row
from ..kernel import Programs
from ..processes import Process, cpu_seconds
from ..setting import EBPFPROF, BenchError, Setting
from ..uploading import BUSY, CPUS, Reading
from .agent import builds

FREQUENCY = 49
WINDOW_SIZE = (50, 160)
# By then the screen has a whole window of samples.
WARM_UP_SECONDS = 11
# A whole number of refreshes.
SECONDS = 6


@contextlib.contextmanager
def _top() -> Iterator[tuple[Process, int]]:
    """With the other end of its terminal."""
    near, far = pty.openpty()
    termios.tcsetwinsize(far, WINDOW_SIZE)
    env = os.environ | {"TERM": "xterm-256color", "LC_ALL": "C.UTF-8"}
    try:
        with subprocess.Popen(
            [str(EBPFPROF), "top"],
            stdin=far,
            stdout=far,
            stderr=subprocess.PIPE,
            text=True,
            env=env,
        ) as process:
            try:
                yield process, near
            finally:
                process.kill()
    finally:
        os.close(near)
        os.close(far)


def _watch(terminal: int, seconds: float) -> None:
    end, drawn = time.monotonic() + seconds, 0
    while (left := end - time.monotonic()) > 0:
        if select.select([terminal], [], [], left)[0]:
            drawn += len(os.read(terminal, 1 << 16))
    if not drawn:
        raise BenchError(f"top drew nothing in {seconds} s")


def _shares(setting: Setting) -> Figure:
    readings = []
    with _top() as (top, terminal):
        assert top.stderr
        if f" at {FREQUENCY} Hz" not in (said := top.stderr.readline()):
            raise BenchError(f"top did not start:\n{said}")
        start = time.monotonic()
        with contextlib.closing(Programs(top)) as bpf:
            for seconds in [WARM_UP_SECONDS] + [SECONDS] * setting.repeats:
                _watch(terminal, seconds)
                in_kernel = bpf.runs().nanoseconds / 1e9
                readings.append(Reading(time.monotonic(), cpu_seconds(top), in_kernel))
        os.write(terminal, b"q")
        summary = top.communicate()[1]
    count = re.search(r"([\d,]+) samples: .* none lost", summary)
    least = BUSY * CPUS * FREQUENCY * (readings[-1].time - start)
    if top.returncode or not count or int(count[1].replace(",", "")) < least:
        raise BenchError(f"the CPUs were not busy, or top lost samples:\n{summary}")
    return Figure(
        (
            100 * (late.cpu_seconds - early.cpu_seconds) / (late.time - early.time)
            for early, late in itertools.pairwise(readings)
        ),
        "%",
    )


def measure(setting: Setting) -> Iterator[Row]:
    with builds(setting):
        shares = _shares(setting)
    yield Row(f"`top` at {FREQUENCY} Hz during builds: share of one CPU", shares, limit=1)
