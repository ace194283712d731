"""What the offcpu and alloc events add to each operation that they watch."""

from collections.abc import Iterator
from functools import partial

from ..figures import Figure, Row, Section
from ..processes import Process, ask, running, started
from ..samplers import profiler, stop_profiler
from ..setting import PROGRAMS, Setting, Word


def _nanoseconds(setting: Setting, workload: Process, options: list[Word]) -> float:
    with profiler(setting, *options, "-o", setting.scratch / "events.pb.gz") as process:
        answer = ask(workload)
        stop_profiler(setting, process)
    return float(answer)


def _rows(setting: Setting, workload: Process, cases: dict[str, list[Word]]) -> Iterator[Row]:
    sides = [partial(_nanoseconds, setting, workload, options) for options in cases.values()]
    alone, *watched = setting.alternate(lambda: float(ask(workload)), *sides, most=3)
    for what, values in zip(cases, watched, strict=True):
        yield Row(
            what, Figure(values, "ns"), Figure(alone, "ns"), "no profiler", section=Section.OTHER
        )


def measure_switch(setting: Setting) -> Iterator[Row]:
    with started(PROGRAMS / "operations", "switch") as workload, running("sleep", "1h") as other:
        cases: dict[str, list[Word]] = {
            "a target's context switch, with `-e offcpu`": ["-e", "offcpu", "-p", workload.pid],
            "the same, with `--wakers`": ["-e", "offcpu", "--wakers", "-p", workload.pid],
            "any other task's switch, with `-e offcpu`": ["-e", "offcpu", "-p", other.pid],
        }
        yield from _rows(setting, workload, cases)


def _allocation_rows(
    setting: Setting, what: str, workload: Process, trap: Process
) -> Iterator[Row]:
    options: list[Word] = ["-e", "alloc", "-p", workload.pid]
    alone, one_trap, sampled, followed = setting.alternate(
        lambda: float(ask(workload)),
        lambda: float(ask(trap)),
        partial(_nanoseconds, setting, workload, options),
        partial(_nanoseconds, setting, workload, [*options, "--inuse"]),
        most=3,
    )
    for name, values, limit in ("-e alloc", sampled, 1.5), ("-e alloc --inuse", followed, 4):
        ours = Figure(values, "ns")
        yield Row(f"{what}, with `{name}`", ours, Figure(one_trap, "ns"), "one cheap trap", limit)
    yield Row(f"{what}, with no profiler", Figure(alone, "ns"), section=Section.OTHER)


def measure_allocation(setting: Setting) -> Iterator[Row]:
    with started(PROGRAMS / "trap") as trap:
        with started(PROGRAMS / "operations", "malloc") as workload:
            yield from _allocation_rows(setting, "`malloc` and `free`", workload, trap)
        with started(PROGRAMS / "objects") as workload:
            yield from _allocation_rows(setting, "`new[]` and `delete[]`", workload, trap)
        (alone,) = setting.alternate(lambda: float(ask(trap)), most=3)
    what = "one cheap trap: a uprobe on a jump, with an empty program"
    yield Row(what, Figure(alone, "ns"), section=Section.OTHER)
