"""The time to compile a large binary's table, beside readelf's to decode it; and its size."""

import re
from collections.abc import Iterator
from pathlib import Path

from ..figures import Figure, Row
from ..processes import run
from ..setting import EBPFPROF, BenchError, Setting


def _binaries() -> dict[str, Path]:
    llvm = sorted(Path("/usr/lib").glob("*/libLLVM-*.so*"))
    if not llvm:
        raise BenchError("there is no libLLVM under /usr/lib")
    compiler = run("g++", "-print-prog-name=cc1plus").output.strip()
    return {"libLLVM": llvm[-1], "`cc1plus`": Path(compiler)}


def _measure(setting: Setting, name: str, path: Path) -> Iterator[Row]:
    mine, theirs = setting.alternate(
        lambda: run(EBPFPROF, "table", "--summary", path),
        lambda: run("readelf", "--debug-dump=frames-interp", path, keep=False),
    )
    times = [Figure((1000 * usage.cpu_seconds for usage in side), "ms") for side in (mine, theirs)]
    yield Row(f"CPU time to compile the table of {name}", times[0], times[1], "`readelf`", 1 / 20)
    summary = {key: int(n) for key, n in re.findall(r"^# (\w+): (\d+)$", mine[0].output, re.M)}
    size = Figure([summary["bytes"] / summary["rows"]], "B")
    yield Row(f"its size a row, with index and rules ({summary['rows']:,} rows)", size, limit=6)


def measure(setting: Setting) -> Iterator[Row]:
    for name, path in _binaries().items():
        yield from _measure(setting, name, path)
