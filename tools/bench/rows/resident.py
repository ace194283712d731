"""What the rss and faults events cost, and how near rss comes to the size of a leak."""

import os
import statistics
from collections.abc import Iterator
from functools import partial

from ..figures import Figure, Row, Section
from ..processes import Process, ask, run, running, started
from ..samplers import profiler, stop_profiler
from ..setting import CHECKOUT, PROGRAMS, Setting, Word
from .interpreters import RUNTIMES

PIECES = 15
ATTACHMENTS = 5
ROUNDS = 60
ERROR_LIMIT = 10
SOURCES = CHECKOUT / "tests/workloads"
BUFFER_BYTES = 64 << 20


def _nanoseconds(target: Process) -> float:
    return float(ask(target).split()[0])


def _pieces(target: Process) -> list[float]:
    return [_nanoseconds(target) for _ in range(PIECES)]


def _slowdown(setting: Setting) -> float:
    """The same process, with a profiler and without, in turns. Noise only ever adds time."""
    output, watched = setting.scratch / "rss.folded", []
    with started(PROGRAMS / "server") as target:
        alone = _pieces(target)
        for _ in range(ATTACHMENTS):
            with profiler(setting, "-e", "rss", "-p", target.pid, "-o", output) as process:
                watched += _pieces(target)
                stop_profiler(setting, process)
            alone += _pieces(target)
    slower, usual = (statistics.quantiles(times, n=10)[0] for times in (watched, alone))
    return 100 * (slower / usual - 1)


def _profile(setting: Setting, target: Process, rounds: int) -> list[str]:
    """Returns the target's last answer."""
    output = setting.scratch / "rss.folded"
    with profiler(setting, "-e", "rss", "-p", target.pid, "-o", output) as process:
        answers = [ask(target) for _ in range(rounds)]
        stop_profiler(setting, process)
    return answers[-1].split()


def _error(setting: Setting, function: str, size: int) -> float:
    lines = (setting.scratch / "rss.folded").read_text().splitlines()
    found = sum(int(line.rpartition(" ")[2]) for line in lines if function in line)
    return 100 * abs(found / size - 1)


def _server_errors(setting: Setting) -> tuple[float, float]:
    with started(PROGRAMS / "server") as target:
        _, sessions, mappings = _profile(setting, target, ROUNDS)
    return (
        _error(setting, ";leak_session", int(sessions)),
        _error(setting, ";leak_mapping", int(mappings)),
    )


def _buffers_error(setting: Setting, function: str, *command: Word) -> float:
    with started(*command) as target:
        _profile(setting, target, 1)
    return _error(setting, function, BUFFER_BYTES)


def _leak_rows(setting: Setting) -> Iterator[Row]:
    gopher = setting.scratch / "buffers"
    source = SOURCES / "go/buffers/main.go"
    run(RUNTIMES / "go/bin/go", "build", "-o", gopher, source, env=os.environ | {"GOROOT": ""})
    programs: dict[str, list[Word]] = {
        "Python": ["/usr/bin/python3", SOURCES / "python/buffers.py"],
        "Go": [gopher],
        "Java": [RUNTIMES / "jdk-21/bin/java", SOURCES / "hotspot/Buffers.java"],
    }
    functions = {"Python": ";leak_[j]", "Go": ";main.leak", "Java": "Buffers.leak"}
    (pairs,) = setting.alternate(partial(_server_errors, setting))
    errors = {
        "a server's leak by `malloc`": [pair[0] for pair in pairs],
        "its leak by `mmap`": [pair[1] for pair in pairs],
    }
    for name, command in programs.items():
        side = partial(_buffers_error, setting, functions[name], *command)
        (errors[f"a leak of buffers in {name}"],) = setting.alternate(side, most=3)
    for what, values in errors.items():
        yield Row(f"error of `-e rss` in {what}", Figure(values, "%"), limit=ERROR_LIMIT)


def _fault_cost(setting: Setting, target: Process, *options: Word) -> float:
    with profiler(setting, *options, "-o", setting.scratch / "faults.pb.gz") as process:
        cost = _fault_cost_alone(target)
        stop_profiler(setting, process)
    return cost


def _fault_cost_alone(target: Process) -> float:
    return statistics.median(_nanoseconds(target) for _ in range(9))


def _fault_rows(setting: Setting) -> Iterator[Row]:
    with started(PROGRAMS / "server", "faults") as target, running("sleep", "1h") as other:
        cases = {
            "a target's page fault, with `-e rss`": ("rss", target.pid),
            "any other task's page fault, with `-e rss`": ("rss", other.pid),
            "a target's page fault, with `-e faults`": ("faults", target.pid),
        }
        sides = [partial(_fault_cost, setting, target, "-e", e, "-p", p) for e, p in cases.values()]
        alone, *watched = setting.alternate(partial(_fault_cost_alone, target), *sides, most=3)
    for what, values in zip(cases, watched, strict=True):
        yield Row(
            what, Figure(values, "ns"), Figure(alone, "ns"), "no profiler", section=Section.OTHER
        )


def measure(setting: Setting) -> Iterator[Row]:
    (percents,) = setting.alternate(partial(_slowdown, setting))
    yield Row("a leaking server's slowdown, with `-e rss`", Figure(percents, "%"), limit=2)
    yield from _leak_rows(setting)
    yield from _fault_rows(setting)
