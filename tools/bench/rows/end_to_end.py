"""All CPU time from the start to symbolized output, for 10 s of g++, beside perf's."""

import contextlib
import time
from collections.abc import Iterator

from .. import perf
from ..figures import Figure, Row
from ..kernel import Programs
from ..processes import family_cpu_seconds, final_cpu_seconds, run, running
from ..samplers import profiler, wait_for_profiler
from ..setting import WORKLOADS, BenchError, Setting, Word

FREQUENCY = 999
LIMIT = 1 / 10
SECONDS = 10
PATIENCE_SECONDS = 10
COMPILE_FOR = f"""timeout {SECONDS} sh -ec 'while :; do g++ -O2 -S -o /dev/null "$0"; done' "$0"
[ $? = 124 ]"""
COMMAND: list[Word] = ["sh", "-c", COMPILE_FOR, WORKLOADS / "templates.cc"]


def _ours(setting: Setting, *more: Word) -> float:
    output = setting.scratch / "stacks.folded"
    options: list[Word] = ["-F", FREQUENCY, *more, "--user", "root", "-o", output]
    with (
        profiler(setting, *options, "--", *COMMAND) as process,
        contextlib.closing(Programs(process)) as bpf,
    ):
        seconds = final_cpu_seconds(process)
        wait_for_profiler(setting, process)
        return seconds + bpf.runs(only_samplers=False).nanoseconds / 1e9


def _perf(setting: Setting) -> float:
    """Without the time that the kernel takes to copy the stacks, which nothing counts."""
    with running(*perf.record_dwarf(setting, FREQUENCY, *COMMAND)) as process:
        seconds = final_cpu_seconds(process)
        _, messages = process.communicate()
    if process.returncode:
        raise BenchError(f"perf record failed:\n{messages}")
    return seconds + run(*perf.script(setting, "--no-inline"), keep=False).cpu_seconds


def _perf_with_inlining(setting: Setting) -> float:
    """A lower bound, from the last recording: with addr2line, the whole takes many minutes."""
    quietly = ["sh", "-c", 'exec "$@" >/dev/null 2>&1', "sh"]
    with running(*quietly, *perf.script(setting, "--inline")) as process:
        time.sleep(PATIENCE_SECONDS)
        return family_cpu_seconds(process.pid)


def measure(setting: Setting) -> Iterator[Row]:
    what = f"CPU time to symbolized output, {SECONDS} s of `g++` at {FREQUENCY} Hz"
    sides = setting.alternate(lambda: _ours(setting, "--no-inline"), lambda: _perf(setting), most=3)
    mine, theirs = (Figure(side, "s") for side in sides)
    label = f"CPU time, {SECONDS} s of g++"
    yield Row(f"{what}, inlining off", mine, theirs, "`perf`", LIMIT, plot_label=label)
    mine, theirs = Figure([_ours(setting)], "s"), Figure([_perf_with_inlining(setting)], "s")
    yield Row("the same, inlining on", mine, theirs, "`perf script` alone, at least", LIMIT)
