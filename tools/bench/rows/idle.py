"""The agent with its defaults, on a host that does nothing."""

import contextlib
import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ..figures import Figure, Row
from ..kernel import Programs
from ..processes import Process, children, cpu_seconds_with_workers, fields
from ..samplers import profiler, stop_profiler
from ..setting import BenchError, Setting
from ..uploading import CPUS, EARLY_INTERVALS, FREQUENCY, INTERVAL, backend, intervals_for

# An upload is sent in the first half of the next interval, so a window begins in the second.
PHASE = 12
MOST_BUSY = 0.02
# An idle host gives a dozen samples, and the first in each large file is cut.
EXCUSED_CUTS = 5


@dataclass(frozen=True)
class Reading:
    time: float
    switches: int
    cpu_seconds: float


def _family(pid: int) -> Iterator[int]:
    yield pid
    for child in children(pid):
        yield from _family(child)


def _read(agent: Process, bpf: Programs) -> Reading:
    switches, in_kernel = 0, bpf.runs().nanoseconds / 1e9
    for pid in _family(agent.pid):
        for status in map(fields, Path(f"/proc/{pid}/task").glob("*/status")):
            switches += int(status["voluntary_ctxt_switches"])
            switches += int(status["nonvoluntary_ctxt_switches"])
    return Reading(time.monotonic(), switches, cpu_seconds_with_workers(agent) + in_kernel)


def _read_each_interval(agent: Process, count: int) -> Iterator[Reading]:
    start = time.monotonic()
    with contextlib.closing(Programs(agent)) as bpf:
        for number in range(1, count + 1):
            time.sleep(start + number * INTERVAL + PHASE - time.monotonic())
            yield _read(agent, bpf)


def measure(setting: Setting) -> Iterator[Row]:
    with backend() as target, profiler(setting, "--upload", target) as agent:
        readings = list(_read_each_interval(agent, intervals_for(setting)))
        stats = stop_profiler(setting, agent, EXCUSED_CUTS)
    if stats["samples"] > MOST_BUSY * CPUS * FREQUENCY * (INTERVAL * len(readings) + PHASE):
        raise BenchError(f"the host was not idle: {stats['samples']} samples")
    rates, shares = [], []
    for early, late in itertools.pairwise(readings[EARLY_INTERVALS - 1 :]):
        seconds = late.time - early.time
        rates.append((late.switches - early.switches) / seconds)
        shares.append(100 * (late.cpu_seconds - early.cpu_seconds) / seconds / CPUS)
    yield Row("the agent on an idle host: wake-ups", Figure(rates, "a second"), limit=1)
    yield Row("its share of the idle machine's CPU", Figure(shares, "%"), limit=0.005)
