"""What an interpreter's own frames cost: beside the native walk alone, and beside py-spy."""

import contextlib
import re
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from guests.debian import cache_dir

from ..figures import Figure, Row, Section
from ..kernel import Programs
from ..processes import cpu_seconds, final_cpu_seconds, run, started
from ..samplers import ours, profiler, repeated_costs, wait_for_profiler
from ..setting import WORKLOADS, BenchError, Setting

FRAMES = 33
LONG_ENOUGH = 1000
RUNTIMES = cache_dir() / "runtimes"

# Both tools run for each of these times, so that their starts and ends cancel out.
PEER_FREQUENCY = 997
PEER_SECONDS = (1, 6)


@dataclass(frozen=True)
class Interpreter:
    title: str
    program: Path
    script: str
    limit: float | None = None
    arguments: tuple[str, ...] = ()


INTERPRETERS = {
    "python-3.11": Interpreter("Python 3.11", Path("/usr/bin/python3"), "depth.py", 2),
    "python-imported": Interpreter(
        "Python 3.11 from `.pyc`", Path("/usr/bin/python3"), "depth.py", 2, ("imported",)
    ),
    "python-3.13": Interpreter("Python 3.13", RUNTIMES / "python-3.13/bin/python3", "depth.py", 2),
    "ruby": Interpreter("Ruby 4.0", RUNTIMES / "ruby-4.0/bin/ruby", "depth.rb"),
    "php": Interpreter("PHP 8.5", RUNTIMES / "php-8.5/bin/php", "depth.php"),
    "perl": Interpreter("Perl 5.44", RUNTIMES / "perl-5.44/bin/perl", "depth.pl"),
}


def measure(name: str, setting: Setting) -> Iterator[Row]:
    interpreter = INTERPRETERS[name]
    script = WORKLOADS / interpreter.script
    workload = partial(started, interpreter.program, script, LONG_ENOUGH, *interpreter.arguments)
    mixed, native = repeated_costs(
        setting, (workload, ours(setting)), (workload, ours(setting, "--no-runtimes"))
    )
    frames = [statistics.mean(cost.frames for cost in side) for side in (mixed, native)]
    if frames[0] - frames[1] < FRAMES - 1:
        raise BenchError(f"{interpreter.title} had only {frames[0] - frames[1]:.0f} frames")
    yield Row(
        f"kernel time a sample, {interpreter.title}, {FRAMES} frames deep",
        Figure((cost.microseconds for cost in mixed), "µs"),
        Figure((cost.microseconds for cost in native), "µs"),
        "`--no-runtimes`",
        interpreter.limit,
        Section.TARGETS if interpreter.limit else Section.OTHER,
    )


def _ours(setting: Setting, pid: int, seconds: int) -> tuple[float, int]:
    output = setting.scratch / "stacks.folded"
    with (
        profiler(setting, "-F", PEER_FREQUENCY, "-p", pid, "-d", seconds, "-o", output) as process,
        contextlib.closing(Programs(process)) as programs,
    ):
        # Its start varies by more than all its samples cost.
        start = cpu_seconds(process)
        in_threads = final_cpu_seconds(process) - start
        samples = wait_for_profiler(setting, process)["samples"]
        return in_threads + programs.runs().nanoseconds / 1e9, samples


def _py_spy(setting: Setting, pid: int, seconds: int) -> tuple[float, int]:
    usage = run(
        *(RUNTIMES / "py-spy/bin/py-spy", "record", "--pid", pid, "--rate", PEER_FREQUENCY),
        *("--duration", seconds, "--format", "raw", "--output", setting.scratch / "py-spy.txt"),
    )
    samples = re.search(r"Samples: (\d+)", usage.output)
    if not samples:
        raise BenchError(f"py-spy did not count its samples:\n{usage.output}")
    return usage.cpu_seconds, int(samples[1])


def _microseconds(
    setting: Setting, tool: Callable[[Setting, int, int], tuple[float, int]]
) -> float:
    with started("/usr/bin/python3", WORKLOADS / "depth.py", LONG_ENOUGH) as target:
        short, long = (tool(setting, target.pid, seconds) for seconds in PEER_SECONDS)
    return 1e6 * (long[0] - short[0]) / (long[1] - short[1])


def measure_beside_py_spy(setting: Setting) -> Iterator[Row]:
    mine, theirs = setting.alternate(
        lambda: _microseconds(setting, _ours), lambda: _microseconds(setting, _py_spy), most=3
    )
    what = f"CPU time of one more sample, in BPF and threads, Python {FRAMES} frames deep"
    yield Row(what, Figure(mine, "µs"), Figure(theirs, "µs"), "`py-spy record`", 1 / 15)
