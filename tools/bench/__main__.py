"""Measures what ebpfprof costs. A whole run also rewrites the manual's tables and plot."""

import argparse
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

from . import plot, table
from .figures import Row
from .processes import fields, run
from .rows import KINDS
from .setting import CHECKOUT, BenchError, Setting


def parse_arguments() -> tuple[list[str], int]:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"of {', '.join(KINDS)}")
    parser.add_argument("--repeats", type=int, default=5, help="measurements of each figure")
    arguments = parser.parse_args()
    words = {word for given in arguments.rows for word in given.split(",")}
    spellings = {name: {name, name.partition("-")[0]} for name in KINDS}
    if unknown := words.difference(*spellings.values()):
        parser.error(f"there is no row {min(unknown)}; there are {', '.join(KINDS)}")
    if arguments.repeats < 1:
        parser.error("REPEATS must be at least 1")
    if os.geteuid():
        parser.error("it loads BPF programs: run it with sudo")
    return [name for name in KINDS if not words or words & spellings[name]], arguments.repeats


def measure(names: list[str], setting: Setting) -> tuple[list[Row], bool]:
    """One kind's failure does not keep the others from being measured."""
    rows: list[Row] = []
    whole = True
    for name in names:
        start = time.monotonic()
        try:
            rows += KINDS[name](setting)
            print(f"bench: {name} took {time.monotonic() - start:.0f} s", file=sys.stderr)
        except (BenchError, OSError) as error:
            print(f"bench: {name} was not measured: {error}", file=sys.stderr)
            whole = False
    return rows, whole


def describe_machine() -> str:
    cpu = fields(Path("/proc/cpuinfo"))
    kind = "virtual CPUs" if "hypervisor" in cpu.get("flags", "") else "CPUs"
    system = os.uname()
    model = cpu.get("model name", system.machine)
    return (
        f"Measured on {os.cpu_count()} {kind} ({model}), with Linux "
        f"{system.release.partition('-')[0]} and {run('perf', '--version').output.strip()}."
    )


def main() -> int:
    names, repeats = parse_arguments()
    # So that workloads are ended and the kernel's settings restored.
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    with tempfile.TemporaryDirectory(prefix="ebpfprof-bench-") as scratch:
        rows, whole = measure(names, Setting(Path(scratch), repeats))
    print(table.render(rows, padded=True))
    if whole and len(names) == len(KINDS):
        table.rewrite(
            CHECKOUT / "docs/performance.md", f"{describe_machine()}\n\n{table.render(rows)}"
        )
        (CHECKOUT / "docs/images/benchmark.svg").write_text(plot.draw(rows))
    return 0 if whole else 1


sys.exit(main())
