"""The profiler's CPU time and memory for a job, and for ten times as much of one thing."""

import contextlib
import signal
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ..figures import Figure, Row, Section
from ..kernel import Programs
from ..memory import peak_mebibytes, unmapped_bpf_bytes
from ..processes import final_cpu_seconds, next_line, running
from ..samplers import profiler, wait_for_profiler
from ..setting import PROGRAMS, Setting

FREQUENCY = 997
LARGE_HOST_PROCESSES = 5000
NAME = "ebpfprof-growth"


@dataclass(frozen=True)
class Job:
    """The processes share the rounds, of a millisecond each, and the binaries."""

    depth: int = 100
    processes: int = 1
    binaries: int = 1
    stacks: int = 0  # or a new one each round
    rounds: int = 1000


JOBS = {
    "depth": ("depth 1,000", "100", Job(depth=1000), Job(depth=100)),
    "processes": (
        "1,000 processes",
        "100",
        Job(processes=1000, stacks=1),
        Job(processes=100, stacks=1),
    ),
    "binaries": (
        "200 distinct binaries",
        "20",
        Job(processes=200, binaries=200),
        Job(processes=200, binaries=20),
    ),
    "stacks": ("1,000 distinct stacks", "100", Job(stacks=1000), Job(stacks=100)),
    "length": ("4,000 rounds, each a new stack", "400", Job(rounds=4000), Job(rounds=400)),
}


def _binary(setting: Setting, number: int) -> Path:
    """No two have the same content, so none shares another's table."""
    path = setting.scratch / f"binary-{number}" / NAME
    if not path.exists():
        path.parent.mkdir()
        path.write_bytes((PROGRAMS / "depth").read_bytes() + bytes(number))
        path.chmod(0o755)
    return path


def _cost(setting: Setting, job: Job) -> tuple[float, float]:
    """Milliseconds and MiB. The processes wait for the end of their input."""
    programs = [_binary(setting, number % job.binaries) for number in range(job.processes)]
    arguments = f"{job.depth} {job.stacks} {job.rounds // job.processes}"
    script = f'exec 3<&0; for program; do "$program" {arguments} <&3 & done; wait'
    output = setting.scratch / "stacks.pb.gz"
    with running("sh", "-c", script, "sh", *programs) as workload:
        for _ in programs:
            next_line(workload)
        with (
            profiler(setting, "-F", FREQUENCY, "--comm", NAME, "-o", output) as process,
            contextlib.closing(Programs(process)) as bpf,
        ):
            workload.communicate()
            unmapped = unmapped_bpf_bytes(process)
            process.send_signal(signal.SIGINT)
            seconds = final_cpu_seconds(process) + bpf.runs(only_samplers=False).nanoseconds / 1e9
            stats = wait_for_profiler(setting, process)
    return 1000 * seconds, peak_mebibytes(stats, unmapped)


def measure(name: str, setting: Setting) -> Iterator[Row]:
    what, beside, large, small = JOBS[name]
    sides = setting.alternate(lambda: _cost(setting, large), lambda: _cost(setting, small), most=3)
    for index, (quantity, unit) in enumerate([("CPU time", "ms"), ("memory", "MiB")]):
        mine, theirs = (Figure((cost[index] for cost in side), unit) for side in sides)
        yield Row(f"{quantity}, {what}", mine, theirs, beside, 10, Section.GROWTH)
        if large.processes > small.processes:
            each = max(mine.median - theirs.median, 0) / (large.processes - small.processes)
            added = Figure([each * LARGE_HOST_PROCESSES], unit)
            yield Row(f"{quantity} to take in the processes, once", added, section=Section.ESTIMATE)
