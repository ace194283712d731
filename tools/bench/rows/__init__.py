"""The kinds of row, in the order of the table."""

from collections.abc import Callable, Iterator
from functools import partial

from ..figures import Row
from ..setting import Setting
from . import (
    agent,
    bystander,
    depth,
    diff,
    end_to_end,
    events,
    growth,
    idle,
    interpreters,
    large_host,
    pods,
    programs,
    report,
    resident,
    runtimes,
    sample_size,
    services,
    slowdown,
    startup,
    tables,
    times,
    top,
)

# ROWS takes a name, or what comes before its hyphen.
KINDS: dict[str, Callable[[Setting], Iterator[Row]]] = {
    **{f"depth-{frames}": partial(depth.measure_at, frames) for frames in depth.LIMITS},
    "depth-cold": depth.measure_cold,
    "node": programs.measure_node,
    "go": programs.measure_go,
    **{name: partial(interpreters.measure, name) for name in interpreters.INTERPRETERS},
    **{name: partial(runtimes.measure, name) for name in runtimes.PROGRAMS},
    "pyspy": interpreters.measure_beside_py_spy,
    "g++": end_to_end.measure,
    "bytes": sample_size.measure,
    "times": times.measure,
    "tables": tables.measure,
    "report": report.measure,
    "diff": diff.measure,
    "bystander": bystander.measure,
    "agent": agent.measure,
    "services": services.measure,
    "host": large_host.measure,
    "idle": idle.measure,
    "pods": pods.measure,
    "top": top.measure,
    "startup": startup.measure,
    "slowdown": slowdown.measure,
    "offcpu": events.measure_switch,
    "alloc": events.measure_allocation,
    "rss": resident.measure,
    **{f"growth-{name}": partial(growth.measure, name) for name in growth.JOBS},
}
