"""What the offcpu and alloc events add to each operation that they watch."""

from collections.abc import Iterator
from functools import partial

from ..figures import Figure, Row, Section
from ..processes import Process, ask, running, started
from ..samplers import profiler, stop_profiler
from ..setting import PROGRAMS, Setting, Word

PIECES = 3


def _nanoseconds(setting: Setting, workload: Process, options: list[Word]) -> float:
    with profiler(setting, *options, "-o", setting.scratch / "events.pb.gz") as process:
        answer = ask(workload)
        stop_profiler(setting, process)
    return float(answer)


def _fastest(workload: Process) -> float:
    """What else the machine does only ever adds time."""
    return min(float(ask(workload)) for _ in range(PIECES))


def _fastest_watched(setting: Setting, workload: Process, *options: Word) -> float:
    with profiler(setting, *options, "-o", setting.scratch / "events.pb.gz") as process:
        nanoseconds = _fastest(workload)
        stop_profiler(setting, process)
    return nanoseconds


def measure_switch(setting: Setting) -> Iterator[Row]:
    with started(PROGRAMS / "operations", "switch") as workload, running("sleep", "1h") as other:
        watched = partial(_fastest_watched, setting, workload, "-e", "offcpu")
        alone, target, with_wakers, bystander = (
            Figure(values, "ns")
            for values in setting.alternate(
                partial(_fastest, workload),
                partial(watched, "-p", workload.pid),
                partial(watched, "--wakers", "-p", workload.pid),
                partial(watched, "-p", other.pid),
            )
        )
    row = partial(Row, beside=alone, beside_name="no profiler")
    yield row("a target's context switch, with `-e offcpu`", target, limit=1.1)
    yield row("a target's context switch, with `--wakers`", with_wakers, section=Section.OTHER)
    yield row("any other task's switch, with `-e offcpu`", bystander, section=Section.OTHER)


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
