"""ebpfprof and the baseline, behind one interface, and the kernel's time for their samples."""

import contextlib
import json
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from .figures import Figure, Row, Section
from .kernel import Programs, Runs
from .processes import Process, pause, resume, running
from .setting import EBPFPROF, PROGRAMS, BenchError, Setting, Word

FREQUENCY = 499
WINDOW_SECONDS = 0.7
# The machine's speed drifts over seconds, so the sides of a ratio take much shorter turns.
TURN_SECONDS = 0.1
CALIBRATION_SECONDS = 0.1
LEAST_SAMPLES = 20
# A whole-system run also meets programs that are none of ours.
MOST_CUT = 0.1
DEFAULT_MAX_STACK = 127


@dataclass(frozen=True)
class Counts:
    samples: int
    frames: int  # of user space, in all the samples


@dataclass(frozen=True)
class Sampler:
    process: Process
    finish: Callable[[], Counts]


@dataclass(frozen=True)
class Cost:
    """Of one sample."""

    microseconds: float
    frames: float


Workload = Callable[[], AbstractContextManager[Process]]
Attach = Callable[[int], AbstractContextManager[Sampler]]
Side = tuple[Workload, Attach]


@contextlib.contextmanager
def live(*command: Word) -> Iterator[Process]:
    with running(*command) as process:
        assert process.stderr
        said = ""
        while ": profiling" not in said:
            line = process.stderr.readline()
            if not line:
                raise BenchError(f"{command[0]} did not start:\n{said}")
            said += line
        yield process


def profiler(setting: Setting, *options: Word) -> AbstractContextManager[Process]:
    """ebpfprof, once it is sampling."""
    return live(EBPFPROF, "-q", "--stats", setting.scratch / "stats.json", *options)


def stop_profiler(setting: Setting, process: Process, excused_cuts: int = 0) -> dict[str, Any]:
    """Returns its counters. So many stacks may be cut however few there are."""
    process.send_signal(signal.SIGINT)
    return wait_for_profiler(setting, process, excused_cuts)


def wait_for_profiler(setting: Setting, process: Process, excused_cuts: int = 0) -> dict[str, Any]:
    _, messages = process.communicate()
    if process.returncode:
        raise BenchError(f"ebpfprof failed:\n{messages}")
    stats: dict[str, Any] = json.loads((setting.scratch / "stats.json").read_text())
    cut = stats["samples"] - stats["complete"]
    if stats["lost"] or cut > max(MOST_CUT * stats["samples"], excused_cuts):
        raise BenchError(f"too many stacks were lost or cut for the figure to count: {stats}")
    return stats


def ours(setting: Setting, *options: Word, frequency: int = FREQUENCY) -> Attach:
    folded = setting.scratch / "stacks.folded"

    def finish(process: Process) -> Counts:
        samples, frames, ticks = stop_profiler(setting, process)["samples"], 0, 0
        for line in folded.read_text().splitlines():
            stack, _, count = line.rpartition(" ")
            frames += (stack.count(";") - stack.count("_[k]")) * int(count)
            ticks += int(count)
        # A long walk counts for the ticks that it made the clock skip.
        return Counts(samples, frames * samples // max(ticks, 1))

    @contextlib.contextmanager
    def attach(pid: int) -> Iterator[Sampler]:
        fixed: list[Word] = ["-F", frequency, "-p", pid, "--no-inline", "-o", folded]
        with profiler(setting, *fixed, *options) as process:
            yield Sampler(process, lambda: finish(process))

    return attach


def baseline(program: str, frames: int = DEFAULT_MAX_STACK, frequency: int = FREQUENCY) -> Attach:
    @contextlib.contextmanager
    def attach(pid: int) -> Iterator[Sampler]:
        with live(PROGRAMS / "baseline", program, pid, frequency, frames) as process:
            yield Sampler(process, lambda: Counts(*map(int, process.communicate()[0].split())))

    return attach


class Meter:
    """A sampler and its target, which runs only in its turns: so they hold all its samples."""

    def __init__(self, side: Side, cleanup: contextlib.ExitStack) -> None:
        workload, attach = side
        self._target = cleanup.enter_context(workload())
        pause(self._target)
        self._sampler = cleanup.enter_context(attach(self._target.pid))
        self._bpf = cleanup.enter_context(contextlib.closing(Programs(self._sampler.process)))
        self._first = self._bpf.runs()
        self._in_turns = Runs(0, 0)

    def take_turn(self, seconds: float) -> None:
        start = self._bpf.runs()
        resume(self._target)
        time.sleep(seconds)
        pause(self._target)
        self._in_turns += self._bpf.runs() - start

    def finish(self) -> Cost:
        turns, others = self._in_turns, self._bpf.runs() - self._first - self._in_turns
        counts = self._sampler.finish()
        if counts.samples < LEAST_SAMPLES:
            raise BenchError(
                f"only {counts.samples} samples of {self._target.args!r}: is the machine busy?"
            )
        # The program also ran for whatever else was on a CPU, at the cost seen between the turns.
        spent_on_others = (turns.count - counts.samples) * others.nanoseconds / max(others.count, 1)
        microseconds = (turns.nanoseconds - spent_on_others) / 1000
        return Cost(microseconds / counts.samples, counts.frames / counts.samples)


def _sample_costs(sides: tuple[Side, ...], seconds: float, turn_seconds: float) -> list[Cost]:
    """Each side has a process of its own, which runs for so many seconds in all."""
    with contextlib.ExitStack() as cleanup:
        meters = [Meter(side, cleanup) for side in sides]
        time.sleep(CALIBRATION_SECONDS)
        for _ in range(round(seconds / turn_seconds)):
            for meter in meters:
                meter.take_turn(turn_seconds)
        return [meter.finish() for meter in meters]


def repeated_costs(
    setting: Setting,
    *sides: Side,
    seconds: float = WINDOW_SECONDS,
    turn_seconds: float = TURN_SECONDS,
) -> list[list[Cost]]:
    """Each side's costs, one a run."""
    runs = [_sample_costs(sides, seconds, turn_seconds) for _ in range(setting.repeats)]
    return [list(costs) for costs in zip(*runs, strict=True)]


@dataclass(frozen=True)
class Comparison:
    ours: list[Cost]
    walk: list[Cost]
    walk_and_send: list[Cost]

    def rows(self, what: str, limit: float, plot_label: str) -> Iterator[Row]:
        mine, walk, send = (
            Figure((cost.microseconds for cost in costs), "µs")
            for costs in (self.ours, self.walk, self.walk_and_send)
        )
        what = f"kernel time a sample, {what}"
        yield Row(what, mine, walk, "frame pointers", limit, plot_label=plot_label)
        yield Row(what, mine, send, "frame pointers and a ring buffer", section=Section.OTHER)


def compare(
    setting: Setting, plain: Workload, with_pointers: Workload, frames: int, *options: Word
) -> Comparison:
    sides = (
        (plain, ours(setting, *options)),
        (with_pointers, baseline("walk", frames)),
        (with_pointers, baseline("walk_and_send", frames)),
    )
    return Comparison(*repeated_costs(setting, *sides))
