"""`ebpfprof -- true`, beside `perf record -- true`."""

from collections.abc import Iterator

from .. import perf
from ..figures import Figure, Row
from ..processes import run
from ..setting import EBPFPROF, Setting

CPU_LIMIT = 1 / 4


def measure(setting: Setting) -> Iterator[Row]:
    sides = setting.alternate(
        lambda: run(EBPFPROF, "-o", setting.scratch / "true.html", "--", "true"),
        lambda: run(*perf.record(setting, "--", "true")),
    )
    wall = [Figure((1000 * usage.wall_seconds for usage in side), "ms") for side in sides]
    cpu = [Figure((1000 * usage.cpu_seconds for usage in side), "ms") for side in sides]
    yield Row("`ebpfprof -- true`", wall[0], wall[1], "`perf record`", 1)
    yield Row("CPU time of `ebpfprof -- true`", cpu[0], cpu[1], "`perf record`", CPU_LIMIT)
