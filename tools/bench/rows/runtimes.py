"""What reading a JIT's own structures costs, beside the walk that its map files need."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from ..figures import Figure, Row
from ..processes import Process, started
from ..samplers import ours, repeated_costs
from ..setting import WORKLOADS, Setting, Word
from .interpreters import LONG_ENOUGH, RUNTIMES

LIMIT = 2.0
WARM_UP_SECONDS = 1


@dataclass(frozen=True)
class Program:
    title: str
    runtime: Word
    arguments: tuple[Word, ...]
    # Without these, the walk that reads no runtime is cut short.
    flags: tuple[str, ...] = ()


PROGRAMS = {
    "java": Program(
        "Java 25, 33 frames deep",
        RUNTIMES / "jdk-25/bin/java",
        ("-XX:-Inline", WORKLOADS / "depth.java", LONG_ENOUGH),
        ("-XX:+PreserveFramePointer",),
    ),
    "javascript-depth": Program(
        "Node 26, 33 frames deep",
        RUNTIMES / "node-26/bin/node",
        (WORKLOADS / "depth.js", LONG_ENOUGH),
    ),
    "javascript-parser": Program(
        "Node parsing its library",
        "node",
        ("--expose-internals", "--no-deprecation", WORKLOADS / "parse.js"),
    ),
    "julia": Program(
        "Julia 1.12, 33 frames deep",
        RUNTIMES / "julia-1.12/bin/julia",
        ("--startup-file=no", WORKLOADS / "depth.jl", LONG_ENOUGH),
    ),
}


@contextlib.contextmanager
def _warm(*command: Word) -> Iterator[Process]:
    with started(*command) as process:
        time.sleep(WARM_UP_SECONDS)
        yield process


def measure(name: str, setting: Setting) -> Iterator[Row]:
    program = PROGRAMS[name]
    plain = partial(_warm, program.runtime, *program.arguments)
    flagged = partial(_warm, program.runtime, *program.flags, *program.arguments)
    read, native = repeated_costs(
        setting, (plain, ours(setting)), (flagged, ours(setting, "--no-runtimes"))
    )
    yield Row(
        f"kernel time a sample, {program.title}",
        Figure((cost.microseconds for cost in read), "µs"),
        Figure((cost.microseconds for cost in native), "µs"),
        "`--no-runtimes`",
        LIMIT,
    )
