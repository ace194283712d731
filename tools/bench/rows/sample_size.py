"""Bytes that leave the kernel for a sample, beside perf's copy of the stack."""

import struct
from collections.abc import Iterator

from .. import perf
from ..figures import Figure, Row
from ..processes import run
from ..samplers import FREQUENCY, profiler, wait_for_profiler
from ..setting import PROGRAMS, Setting, Word

DEPTH = 30
COMMAND: list[Word] = [PROGRAMS / "depth", DEPTH, 0, 300]
RING_HEADER = 8
PERF_DATA_SECTION = 40  # where the file's header has its offset and size
PERF_RECORD_SAMPLE = 9


def _ours(setting: Setting) -> float:
    options: list[Word] = [
        "-F",
        FREQUENCY,
        "--user",
        "root",
        "-o",
        setting.scratch / "stacks.folded",
    ]
    with profiler(setting, *options, "--", *COMMAND) as process:
        stats = wait_for_profiler(setting, process)
    return float(stats["sample_bytes"] / stats["samples"]) + RING_HEADER


def _perf(setting: Setting) -> float:
    run(*perf.record_dwarf(setting, FREQUENCY, *COMMAND))
    data = perf.data_file(setting).read_bytes()
    start, length = struct.unpack_from("QQ", data, PERF_DATA_SECTION)
    sizes, position = [], start
    while position < start + length:
        kind, _, size = struct.unpack_from("IHH", data, position)
        position += size
        if kind == PERF_RECORD_SAMPLE:
            sizes.append(size)
    return float(sum(sizes) / len(sizes))


def measure(setting: Setting) -> Iterator[Row]:
    mine, theirs = setting.alternate(lambda: _ours(setting), lambda: _perf(setting), most=3)
    what = f"bytes that leave the kernel a sample, depth {DEPTH}"
    yield Row(
        what, Figure(mine, "B"), Figure(theirs, "B"), "`perf`", 1 / 20, plot_label="bytes a sample"
    )
