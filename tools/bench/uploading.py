"""The agent with its defaults, uploading to a server on the loopback, and what it costs."""

import contextlib
import itertools
import os
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from .figures import Figure
from .kernel import Programs
from .memory import peak_mebibytes, unmapped_bpf_bytes
from .processes import Process, cpu_seconds_with_workers, next_line, running
from .samplers import profiler, stop_profiler
from .setting import BenchError, Setting, Word

INTERVAL = 15
FREQUENCY = 19
# In its first minute an agent meets the host's files and code, at a cost that varies widely.
EARLY_INTERVALS = 4
# Readings fall between two uploads, so that there is one in each window.
PHASE = 2
BUSY = 0.9
CPUS = os.cpu_count() or 1


@dataclass(frozen=True)
class Reading:
    time: float
    thread_seconds: float
    bpf_seconds: float

    @property
    def cpu_seconds(self) -> float:
        return self.thread_seconds + self.bpf_seconds


@dataclass(frozen=True)
class AgentRun:
    readings: list[Reading]
    stats: dict[str, Any]
    memory: Figure

    @property
    def later(self) -> list[Reading]:
        return self.readings[EARLY_INTERVALS - 1 :]

    @property
    def early_shares(self) -> Figure:
        return _shares(self.readings[:EARLY_INTERVALS], lambda reading: reading.cpu_seconds)

    @property
    def shares(self) -> Figure:
        return _shares(self.later, lambda reading: reading.cpu_seconds)

    @property
    def shares_in_bpf(self) -> Figure:
        return _shares(self.later, lambda reading: reading.bpf_seconds)


def _shares(readings: list[Reading], seconds: Callable[[Reading], float]) -> Figure:
    """Of the machine's CPU time, from each reading to the next."""
    return Figure(
        (
            100 * (seconds(late) - seconds(early)) / (late.time - early.time) / CPUS
            for early, late in itertools.pairwise(readings)
        ),
        "%",
    )


def intervals_for(setting: Setting) -> int:
    return EARLY_INTERVALS + setting.repeats + 1


def _read_each_interval(agent: Process, count: int) -> Iterator[Reading]:
    start = time.monotonic()
    with contextlib.closing(Programs(agent)) as bpf:
        for number in range(1, count + 1):
            time.sleep(start + number * INTERVAL + PHASE - time.monotonic())
            # Its other programs run in its own threads, whose time includes theirs.
            in_kernel = bpf.runs().nanoseconds / 1e9
            yield Reading(time.monotonic(), cpu_seconds_with_workers(agent), in_kernel)


@contextlib.contextmanager
def backend() -> Iterator[str]:
    """Yields the value of --upload for a server that accepts everything."""
    with running(sys.executable, "-m", "bench.sink") as sink:
        yield f"pyroscope=http://127.0.0.1:{next_line(sink).strip()}"


def run_agent(setting: Setting, *options: Word, intervals: int = 0) -> AgentRun:
    """Every CPU must be busy meanwhile."""
    with backend() as target, profiler(setting, "--upload", target, *options) as agent:
        readings = list(_read_each_interval(agent, intervals or intervals_for(setting)))
        unmapped = unmapped_bpf_bytes(agent)
        stats = stop_profiler(setting, agent)
    if stats["uploads"]["pyroscope"] < len(readings):
        raise BenchError(f"the agent did not upload each interval: {stats}")
    if stats["samples"] < BUSY * CPUS * FREQUENCY * INTERVAL * len(readings):
        raise BenchError(f"the CPUs were not kept busy: {stats['samples']} samples")
    return AgentRun(readings, stats, Figure([peak_mebibytes(stats, unmapped)], "MiB"))
